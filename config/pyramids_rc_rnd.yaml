# Pyramids with RND, as the zero-discount case of RC-GVF.
env_settings:
  env_path: builtin:pyramids # Not Unity. For Unity, pass --env editor or --env PATH.
  num_areas: 32
behaviors:
  Pyramids:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 512
      buffer_size: 2000
      num_epoch: 6
      learning_rate: 0.0015
      learning_rate_schedule: linear
      beta: 0.012
      beta_schedule: constant
      epsilon: 0.2
      epsilon_schedule: constant
      lambd: 0.9
      target_entropy: 0.24 # Less random agents get stuck, and more random ones dawdle.
      noise_correlation: 0.7
      layer_gain: 2.0
      center_inputs: true
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.995
        strength: 1.0
      rc_rnd:
    time_horizon: 64
    max_steps: 1200000
    summary_freq: 30000
