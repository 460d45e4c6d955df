# PointMaze Large: roll a ball to a goal that moves between episodes, for one reward at the end.
# The trainer's settings are those of any_game_fast_ppo.yaml. docs/gymnasium.md says what to install.
env_settings:
  env_path: gym:gymnasium_robotics:PointMaze_Large-v3
  env_args: [continuing_task=false]
  num_areas: 32
default_settings:
  trainer_type: fast_ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 1024
    num_epoch: 4
    learning_rate: 0.001
    learning_rate_schedule: constant
    beta: 0.02
    beta_schedule: linear
    lambd: 0.9
    noise_correlation: 0.7
    layer_gain: 2.0
    center_inputs: true
    initial_std: 2.0
  network_settings:
    hidden_units: 128
    num_layers: 2
    normalize: true
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0
    rc_gvf:
  time_horizon: 64
  max_steps: 1000000
  summary_freq: 10000
