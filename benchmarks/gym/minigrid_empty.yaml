# Stock PPO on gym:MiniGrid-Empty-8x8-v0. Figures and commands: docs/gymnasium.md.
behaviors:
  Gym:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 1.0e-3
      beta: 1.0e-3
      num_epoch: 4
    network_settings:
      hidden_units: 64
    time_horizon: 64
    max_steps: 48000
    summary_freq: 8000
