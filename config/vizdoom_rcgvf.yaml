# ViZDoom's MyWayHome: find a vest in a maze of rooms, from first-person pixels.
# The commented settings differ from any_game_fast_ppo.yaml. docs/gymnasium.md says what to install.
env_settings:
  env_path: gym:vizdoom.gymnasium_wrapper:VizdoomMyWayHome-v1
  env_args: [frame_skip=4, screen_resolution=RES_160X120, resize_images=40]
  num_areas: 16
default_settings:
  trainer_type: fast_ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 1024
    num_epoch: 4
    learning_rate: 0.0003 # Steadier with pixels.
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
      max_contrast: 0.5 # Some rooms have bold textures, which would hold the agent.
  time_horizon: 64
  max_steps: 1000000
  summary_freq: 10000
