# SAC on a room that random play does not cross in time.
env_settings:
  env_path: gym:benchmarks.tasks:Room-v0
  env_args: [side=16]
default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 128
    buffer_size: 10000
    learning_rate: 0.001
    steps_per_update: 10
    tau: 0.02
    init_entcoef: 0.01
  network_settings:
    hidden_units: 64
    num_layers: 2
  reward_signals:
    extrinsic: {}
    rc_gvf:
  time_horizon: 32
  max_steps: 30000
  summary_freq: 2000
