# Any MiniGrid task with RC-GVF.
env_settings:
  env_path: gym:MiniGrid-KeyCorridorS3R3-v0 # Pass --env gym:ID for another task.
  num_areas: 32
behaviors:
  Gym:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 256
      buffer_size: 1000
      num_epoch: 4
      learning_rate: 0.0012
      learning_rate_schedule: constant
      beta: 0.015
      epsilon: 0.2
      lambd: 0.9
      noise_correlation: 0.6
      layer_gain: 1.0
      center_inputs: true
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.98
        strength: 1.0
      rc_gvf: # docs/settings.md lists what can go here.
        strength: 0.03
        bonus_exponent: 0.25
    time_horizon: 32
    max_steps: 1000000
    summary_freq: 10000
