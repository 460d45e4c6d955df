# Pyramids with ML-Agents' own curiosity.
# The trainer keeps plainer settings than in pyramids_rcgvf.yaml, with which this signal does badly.
env_settings:
  env_path: builtin:pyramids # Not Unity. For Unity, pass --env editor or --env PATH.
  num_areas: 32
behaviors:
  Pyramids:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 512
      buffer_size: 2000
      num_epoch: 6
      learning_rate: 0.0015
      learning_rate_schedule: constant
      beta: 0.02
      epsilon: 0.2
      lambd: 0.9
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.995
        strength: 1.0
      curiosity: # As in Unity's Pyramids.yaml.
        strength: 0.02
        learning_rate: 0.0003
        network_settings:
          hidden_units: 256
    time_horizon: 64
    max_steps: 1000000
    summary_freq: 30000
