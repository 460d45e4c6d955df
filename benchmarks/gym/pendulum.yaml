# Stock PPO on gym:Pendulum-v1. Figures and commands: docs/gymnasium.md.
behaviors:
  Gym:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 3200
      learning_rate: 2.0e-3
      beta: 1.0e-4
      num_epoch: 8
    network_settings:
      normalize: true
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.95
        strength: 0.1
    time_horizon: 200
    max_steps: 160000
    summary_freq: 16000
