# Hallway with RC-GVF. The policy needs memory, which learns best from large batches.
env_settings:
  env_path: builtin:hallway # Not Unity. For Unity, pass --env editor or --env PATH.
behaviors:
  Hallway:
    trainer_type: fast_ppo # Change to ppo for ML-Agents' own trainer; checkpoints work with both.
    hyperparameters:
      batch_size: 1024 # 16 sequences.
      buffer_size: 4096
      num_epoch: 8
      learning_rate: 0.003
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.9
      noise_correlation: 0.7
      center_inputs: true
    network_settings:
      hidden_units: 128
      num_layers: 2
      normalize: true
      memory:
        sequence_length: 64
        memory_size: 128
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
      rc_gvf: # docs/settings.md lists what can go here.
        strength: 0.01
    time_horizon: 64
    max_steps: 1000000
    summary_freq: 10000
