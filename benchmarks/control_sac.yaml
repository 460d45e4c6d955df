# ML-Agents' own SAC, with about as many replays of each step as replay_ac's default has.
default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 128
    buffer_size: 200000
    buffer_init_steps: 2048
    learning_rate: 0.001
    learning_rate_schedule: constant
    steps_per_update: 10
    tau: 0.02
    init_entcoef: 0.1
  network_settings:
    hidden_units: 128
    num_layers: 2
    normalize: true
  reward_signals:
    extrinsic: {}
  time_horizon: 32
  max_steps: 2000000
