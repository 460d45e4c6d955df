# Stock PPO on gym:CartPole-v1. Figures and commands: docs/gymnasium.md.
behaviors:
  Gym:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 1.0e-3
      beta: 1.0e-3
      num_epoch: 6
    network_settings:
      normalize: true
      hidden_units: 64
    time_horizon: 64
    max_steps: 80000
    summary_freq: 16000
