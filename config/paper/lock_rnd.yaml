# The 2022 paper's RND baseline on the diabolical lock.
# The repository's config/paper/README.md lists what ML-Agents cannot express, and which values are guesses.
env_settings:
  env_path: builtin:lock
behaviors:
  Lock:
    trainer_type: fast_ppo
    hyperparameters:
      batch_size: 200
      buffer_size: 1599 # An update comes when the buffer is exceeded: at 16 x 100 steps.
      num_epoch: 5
      learning_rate: 0.0005
      learning_rate_schedule: constant
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
      shared_critic: true
      beta_schedule: constant
      epsilon_schedule: constant
      policy_lag: 0
      max_grad_norm: 2.5
      value_clip: 0.2
      normalize_advantages: false
    network_settings:
      hidden_units: 256
      num_layers: 3
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_rnd:
        gamma: 0.99
        strength: 0.5
        learning_rate: 0.000125
        network_settings:
          hidden_units: 128
          num_layers: 1
        num_features: 128
        feature_layers: 1
        feature_units: 128
        learning_rate_decay_steps: 100000000
        batch_size: 200
        num_epoch: 5
        max_grad_norm: 2.5
        # Everything that this plugin adds, turned off:
        scale_inputs: false
        scale_bonus: false
        bonus_exponent: 1
        episodic: false
        fade: false
        ignore_done: false
        bootstrap_interrupted: false
    time_horizon: 100
    max_steps: 20000000
    summary_freq: 10000
