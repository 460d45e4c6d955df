# The papers' RND baseline on MiniGrid, with no entropy bonus.
# The repository's config/paper/README.md lists what ML-Agents cannot express, and which values are guesses.
env_settings:
  env_path: gym:MiniGrid-KeyCorridorS3R3-v0 # --env picks another task
  env_args: [view=raw]
behaviors:
  Gym:
    trainer_type: fast_ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2047 # An update comes when the buffer is exceeded: at 16 x 128 steps.
      num_epoch: 4
      learning_rate: 0.0002
      learning_rate_schedule: constant
      beta: 0
      epsilon: 0.2
      lambd: 0.95
      shared_critic: true
      beta_schedule: constant
      epsilon_schedule: constant
      policy_lag: 0
      max_grad_norm: 0.5
      value_clip: 0.2
      normalize_advantages: false
    network_settings:
      vis_encode_type: match3
      hidden_units: 64
      num_layers: 1
      memory:
        memory_size: 128
        sequence_length: 4
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_rnd:
        gamma: 0.99
        strength: 0.0125
        network_settings:
          num_layers: 0
        num_features: 128
        feature_layers: 0
        learning_rate: 0.00015
        learning_rate_decay_steps: 30000000
        batch_size: 256
        num_epoch: 4
        max_grad_norm: 0.5
        # Everything that this plugin adds, turned off:
        scale_inputs: false
        scale_bonus: false
        bonus_exponent: 1
        episodic: false
        fade: false
        ignore_done: false
        bootstrap_interrupted: false
    time_horizon: 128
    max_steps: 30000000
    summary_freq: 10000
