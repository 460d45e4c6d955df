# The studies that benchmarks/study runs. Each has its results in results/NAME/.
#
# Both tables hold options of `rcgvf compare`. A study calls it once for each of its `comparisons`,
# after the options of its `task`, into one directory. `charts` keeps the means of some TensorBoard
# curves too, over spans of so many steps. `program` names the module in this directory that trains
# each run: `etd` puts ETD's bonus in place of ours, and `paper_policy` gives the papers' network.
tasks:
  # Runs on seeds 100 to 119 informed the configs for Pyramids, Hallway, the lock and ViZDoom.
  pyramids: config/pyramids_rcgvf.yaml --target 1.5 --first-seed 120
  # The plainer settings, which suit the stock signals better.
  pyramids-plain: config/pyramids_curiosity.yaml --max-steps 1200000 --target 1.5
  unity: benchmarks/unity_pyramids.yaml --until 1.5
  hallway: config/hallway_rcgvf.yaml --set summary_freq=50000 --first-seed 120
  lock: config/lock_rcgvf.yaml --first-seed 120
  lock-paper: config/paper/lock_2022.yaml --until 0.5 # A positive return takes the last column.
  lock-rnd: config/paper/lock_rnd.yaml --max-steps 5000000
  etd: config/minigrid_rcgvf.yaml --set reward_signals.rc_gvf.strength=0.01 # From etd-strength.
  minigrid: config/minigrid_rcgvf.yaml
  keycorridor: config/minigrid_rcgvf.yaml --env gym:MiniGrid-KeyCorridorS3R3-v0 --target 0.8
    --max-steps 600000
  # Runs on seed 100 informed the strength of the workshop config.
  paper: config/paper/minigrid_workshop.yaml config/paper/minigrid_rnd.yaml --first-seed 101
    --seeds 3 --until 0.8 --max-steps 3000000
  paper-rc-gvf: config/paper/minigrid_workshop.yaml --first-seed 101 --seeds 3 --until 0.8
    --max-steps 3000000
  paper-rnd: config/paper/minigrid_rnd.yaml --first-seed 1 --seeds 1 --max-steps 1000000
  vizdoom: config/vizdoom_rcgvf.yaml --first-seed 120
  pointmaze: config/pointmaze_rcgvf.yaml
  sac: benchmarks/sac.yaml

studies:
  pyramids:
    task: pyramids
    comparisons:
      - --seeds 10 --until 1.5
  pyramids-curiosity:
    task: pyramids-plain
    comparisons:
      - --until 1.5
  hallway:
    task: hallway
    comparisons:
      - --until 0.9
  lock:
    task: lock
    comparisons:
      - --seeds 3 --until 5
    charts: &lock {span: 200000, tags: [Lock/Farthest Column, Environment/Cumulative Reward]}
  lock-paper:
    task: lock-paper
    comparisons:
      - --seeds 2
    charts: *lock
  lock-rnd:
    task: lock-rnd
    comparisons:
      - --seeds 1
    charts: *lock
  unity-rnd:
    task: unity
    comparisons:
      - --signals rnd
  keycorridor-s3r3:
    task: keycorridor
    comparisons:
      - --until 0.8
  keycorridor-s4r3:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-KeyCorridorS4R3-v0 --until 0.8
    charts: &long {span: 50000, tags: [Environment/Cumulative Reward]}
  keycorridor-s6r3:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-KeyCorridorS6R3-v0 --until 0.5 --max-steps 5000000 --seeds 3
    charts: *long
  doorkey-8x8:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-DoorKey-8x8-v0 --until 0.91 --seeds 3
    charts: &short {span: 10000, tags: [Environment/Cumulative Reward]}
  doorkey-16x16:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-DoorKey-16x16-v0 --until 0.9 --seeds 3
    charts: *short
  etd-strength:
    task: keycorridor
    program: etd
    comparisons:
      - --first-seed 1 --seeds 1 --until 0.8 --grid reward_signals.rc_gvf.strength=0.01,0.03,0.1
  etd-doorkey-8x8:
    task: etd
    program: etd
    comparisons:
      - --env gym:MiniGrid-DoorKey-8x8-v0 --until 0.91 --seeds 3
    charts: *short
  etd-doorkey-16x16:
    task: etd
    program: etd
    comparisons:
      - --env gym:MiniGrid-DoorKey-16x16-v0 --until 0.9 --seeds 3
    charts: *short
  etd-keycorridor-s4r3:
    task: etd
    program: etd
    comparisons:
      - --env gym:MiniGrid-KeyCorridorS4R3-v0 --until 0.8 --max-steps 1200000 --seeds 3
    charts: *long
  obstructedmaze-2dl:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-ObstructedMaze-2Dl-v0 --until 0.8
  obstructedmaze-full:
    task: minigrid
    comparisons:
      - --env gym:MiniGrid-ObstructedMaze-Full-v0 --until 0.8 --max-steps 10000000 --seeds 1
        --set summary_freq=50000
    charts: {span: 250000, tags: [Environment/Cumulative Reward, RC-GVF/Coverage]}
  mywayhome:
    task: vizdoom
    comparisons:
      - --seeds 3 --until 0.76 # A return of 0.76 takes at least 80% wins.
    charts: {span: 50000, tags: [Environment/Cumulative Reward, Environment/Episode Length]}
  pointmaze:
    task: pointmaze
    comparisons:
      - --seeds 3 --until 0.9 --max-steps 500000
    charts: *long
  paper-strength:
    task: paper
    program: paper_policy
    comparisons:
      - --first-seed 1 --seeds 1 --max-steps 1000000
        --grid reward_signals.rc_gvf.strength=0.0002,0.001,0.005,0.025
        --grid reward_signals.rc_rnd.strength=0.0005,0.0025,0.0125,0.0625
    charts: {span: 100000, tags: [Gym/Success, Environment/Cumulative Reward]}
  paper-rnd-strength:
    task: paper-rnd
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-MultiRoom-N10-S4-v0 --until 0.6
        --grid reward_signals.rc_rnd.strength=0.0005,0.0025,0.0125
    charts: &paper {span: 200000, tags: [Gym/Success, Environment/Cumulative Reward]}
  paper-KeyCorridorS3R3:
    task: paper
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-KeyCorridorS3R3-v0 --max-steps 3500000
    charts: *paper
  paper-ObstructedMaze-2Dl:
    task: paper
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-ObstructedMaze-2Dl-v0 --seeds 1 --max-steps 14000000
    charts: *paper
  paper-MultiRoom-N7-S8:
    task: paper
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-MultiRoom-N7-S8-v0 --seeds 1 --until 0.6
    charts: *paper
  paper-MultiRoom-N10-S4:
    task: paper
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-MultiRoom-N10-S4-v0 --seeds 2 --until 0.6 --max-steps 1500000
    charts: *paper
  paper-bonus-only-S3R3:
    task: paper
    program: paper_policy
    comparisons:
      - --seeds 1 --set reward_signals.extrinsic.strength=0
    charts: *paper
  paper-bonus-only-N10-S4:
    task: paper
    program: paper_policy
    comparisons:
      - --env gym:MiniGrid-MultiRoom-N10-S4-v0 --seeds 1 --until 0.6 --max-steps 1500000
        --set reward_signals.extrinsic.strength=0
    charts: *paper
  paper-entropy:
    task: paper
    program: paper_policy
    comparisons:
      - --seeds 2 --set hyperparameters.beta=0.0001 # Small, as the advantages are not normalised.
    charts: *paper
  paper-discount: # The strength is in proportion to 1 - gvf_gamma. paper-KeyCorridorS3R3 has 0.6.
    task: paper-rc-gvf
    program: paper_policy
    comparisons:
      - --grid reward_signals.rc_gvf.gvf_gamma=0.007 --set reward_signals.rc_gvf.strength=0.0025
    charts: *paper
  sac:
    task: sac
    comparisons:
      - --signals curiosity,rc_gvf --until 0.9 --seeds 3
