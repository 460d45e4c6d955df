env_settings:
  env_path: builtin:pyramids
behaviors:
  Pyramids:
    trainer_type: fast_ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2000
      learning_rate: 0.0005
      learning_rate_schedule: constant
      beta: 0.02
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 6
    network_settings:
      hidden_units: 256
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_gvf:
    max_steps: 60000
    time_horizon: 128
    summary_freq: 30000
