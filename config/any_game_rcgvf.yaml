# A starting point for your own game. default_settings covers every behavior, whatever its name.
#
#   mlagents-learn config/any_game_rcgvf.yaml --run-id first                    # then press Play
#   mlagents-learn config/any_game_rcgvf.yaml --run-id first --env builds/Game  # a build
#
# docs/trainer.md lists the settings of replay_ac. For self-play, start from any_game_fast_ppo.yaml.
default_settings:
  trainer_type: replay_ac
  hyperparameters:
    explorer_share: 0.5 # The explorer plays this share of the episodes.
    replay_ratio: 8 # Each step is learned from this many times. More takes fewer steps, but longer.
  network_settings:
    hidden_units: 128
    num_layers: 2
    normalize: true
  reward_signals:
    extrinsic: # The game's own reward. Without this entry the agent ignores it.
      gamma: 0.99
    rc_gvf: # The explorer's reward.
      gamma: 0.9
      learning_rate: 3.0e-3
      # sensors: [RayPerceptionSensor] # Be curious about these sensors only.
  # stop_when: {win_rate: 0.95} # Save and end once the agent wins this often.
  max_steps: 2000000
  summary_freq: 10000
