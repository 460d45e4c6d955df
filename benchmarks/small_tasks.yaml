# PPO for the tasks of tasks.py and other quick ones. Pass --env.
default_settings:
  trainer_type: fast_ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 1000
    num_epoch: 4
    learning_rate: 0.001
    learning_rate_schedule: constant
    beta: 0.01
  network_settings:
    hidden_units: 64
    num_layers: 2
  reward_signals:
    extrinsic: {}
  time_horizon: 32
  max_steps: 100000
  summary_freq: 2000
