# The PPO values of Unity's Pyramids configs, where they differ from ML-Agents' defaults.
# `rcgvf compare --signals rnd` makes it Unity's PyramidsRND.yaml.
env_settings:
  env_path: builtin:pyramids
default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 128, buffer_size: 2048, beta: 0.01}
  network_settings: {hidden_units: 512}
  time_horizon: 128
  max_steps: 3000000
  summary_freq: 30000
