# Any MiniGrid task with RND, as the zero-discount case of RC-GVF.
env_settings:
  env_path: gym:MiniGrid-KeyCorridorS3R3-v0 # Pass --env gym:ID for another task.
  num_areas: 32
behaviors:
  Gym:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 256
      buffer_size: 2000
      num_epoch: 4
      learning_rate: 0.0007
      learning_rate_schedule: constant
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_rnd:
    time_horizon: 64
    max_steps: 1000000
    summary_freq: 10000
