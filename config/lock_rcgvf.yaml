# The diabolical lock with RC-GVF. Watch Lock/Farthest Column.
env_settings:
  env_path: builtin:lock
  num_areas: 32
behaviors:
  Lock:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 256
      buffer_size: 3000
      num_epoch: 4
      learning_rate: 0.0007
      learning_rate_schedule: constant
      beta: 0.12 # Nine actions in ten are fatal, so the agent must keep trying all of them.
      beta_schedule: linear
      epsilon: 0.2
      lambd: 0.4 # One step settles whether an action was right.
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_gvf: # The defaults; docs/settings.md lists what can go here.
    time_horizon: 100
    max_steps: 40000000
    summary_freq: 50000
