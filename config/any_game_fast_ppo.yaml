# A starting point with fast_ppo, for self-play and for games that produce steps very quickly.
# For other games, start from any_game_rcgvf.yaml. default_settings covers every behavior.
default_settings:
  trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
  hyperparameters:
    batch_size: 256 # With continuous actions, try 1024 and a buffer of 10240.
    buffer_size: 1024
    num_epoch: 4
    learning_rate: 0.001
    learning_rate_schedule: constant
    beta: 0.02
    beta_schedule: linear # So the last model is sure of its actions.
    lambd: 0.9
    noise_correlation: 0.7 # Random moves last for several steps, so they lead further.
    layer_gain: 2.0 # The networks start out able to tell similar situations apart.
    center_inputs: true # They learn from what changes, not from the background.
    initial_std: 2.0 # Continuous actions start out more random.
  network_settings:
    hidden_units: 128
    num_layers: 2
    normalize: true
  reward_signals:
    extrinsic: # The game's own reward. Without this entry the agent ignores it.
      gamma: 0.99
      strength: 1.0
    rc_gvf:
      # sensors: [RayPerceptionSensor] # Be curious about these sensors only.
  time_horizon: 64
  max_steps: 2000000 # The bonus fades to nothing by this step.
  summary_freq: 10000
