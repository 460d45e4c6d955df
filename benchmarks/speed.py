"""Training speed and peak memory of our trainers, beside stock ML-Agents.

    ./run python -m benchmarks.speed [WORD ...]     # only the rows whose names contain a word

Run it with nothing else running. Over gRPC, the player replays recorded messages, and the stock
trainers use ML-Agents' own workers. Each row's trainers take turns, three times. The runs replace
that row in results/speed/runs.csv.
"""

import csv
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from benchmarks.timed_training import ROOT, Game, measure_training

RESULTS_PATH = ROOT / "benchmarks/results/speed/runs.csv"
COLUMNS = ("row", "trainer", "steps_per_second", "peak_megabytes")
RUN_COUNT = 3
SLOW_SECONDS = 0.01

STARTER = yaml.safe_load((ROOT / "config/any_game_rcgvf.yaml").read_bytes())["default_settings"]
UNITY_PPO = {  # Unity's config/ppo/Pyramids.yaml.
    "hyperparameters": {"batch_size": 128, "buffer_size": 2048, "beta": 0.01},
    "network_settings": {"hidden_units": 512},
    "time_horizon": 128,
}
SAC = {
    "trainer_type": "sac",
    "hyperparameters": {"batch_size": 128, "buffer_init_steps": 1000, "steps_per_update": 10},
    "network_settings": {"hidden_units": 512},
    "time_horizon": 128,
}
CURIOSITY = {"strength": 0.02, "network_settings": {"hidden_units": 256}}
SMALL = {"network_settings": STARTER["network_settings"]}


def set_signals(settings: dict[str, Any], **signals: Any) -> dict[str, Any]:
    return settings | {"reward_signals": {"extrinsic": {}, **signals}}


TRAINERS = {
    "ppo": set_signals(UNITY_PPO, curiosity=CURIOSITY),
    "fast_ppo": set_signals(UNITY_PPO | {"trainer_type": "fast_ppo"}, rc_gvf={}),
    "replay_ac": STARTER,
    "sac": SAC,
}
TRAINERS |= {f"{name}, 128 units": TRAINERS[name] | SMALL for name in ("ppo", "sac")}
TRAINERS |= {f"{name}, no signal": set_signals(TRAINERS[name]) for name in TRAINERS}
BASELINE = "ppo"
MAIN_TRAINERS = (BASELINE, "fast_ppo", "replay_ac")

GRPC_ROW, IN_PROCESS_ROW, SLOW_ROW = "Free player", "No gRPC", "10 ms player"
ROWS: dict[str, tuple[Game, Sequence[str]]] = {
    GRPC_ROW: (Game(), (*MAIN_TRAINERS, "sac", "ppo, 128 units", "sac, 128 units")),
    SLOW_ROW: (Game(message_seconds=SLOW_SECONDS), MAIN_TRAINERS),
    "84x84 PNG camera": (Game("gym:benchmarks.tasks:Camera-v0"), MAIN_TRAINERS),
    "256 agents": (Game(agent_count=256), MAIN_TRAINERS),
    "Four players": (Game(player_count=4), MAIN_TRAINERS),
    "One agent": (Game(agent_count=1), MAIN_TRAINERS),
    IN_PROCESS_ROW: (
        Game(message_seconds=None),
        (*MAIN_TRAINERS, *(f"{name}, no signal" for name in MAIN_TRAINERS)),
    ),
}


def read_runs() -> list[dict[str, str]]:
    with RESULTS_PATH.open(newline="") as file:
        return list(csv.DictReader(file))


def measure_row(name: str) -> None:
    game, trainers = ROWS[name]
    runs = [run for run in read_runs() if run["row"] != name]
    for trainer in [*trainers] * RUN_COUNT:
        values = (f"{value:.0f}" for value in measure_training(TRAINERS[trainer], game))
        runs.append(dict(zip(COLUMNS, (name, trainer, *values))))
        print(*runs[-1].values(), sep=", ", file=sys.stderr)
    with RESULTS_PATH.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(runs)


def generate_summary(runs: Sequence[dict[str, str]]) -> Iterator[str]:
    """Yield lines of Markdown, with the median of each trainer's runs."""
    samples = defaultdict(list)
    for run in runs:
        samples[run["row"], run["trainer"]].append([float(run[key]) for key in COLUMNS[2:]])
    rates, memory = (
        {key: statistics.median(run[i] for run in values) for key, values in samples.items()}
        for i in (0, 1)
    )
    yield f"| Row | Trainer | Steps a second | Range | Ratio to {BASELINE} | Ratio of peak memory |"
    yield "|---|---|---:|---|---:|---:|"
    for key, values in samples.items():
        baseline = key[0], BASELINE
        yield (
            f"| {' | '.join(key)} | {rates[key]:,.0f} | {min(values)[0]:,.0f} to "
            f"{max(values)[0]:,.0f} | {rates[key] / rates[baseline]:.1f} "
            f"| {memory[key] / memory[baseline]:.1f} |"
        )
    if {GRPC_ROW, IN_PROCESS_ROW, SLOW_ROW} <= {row for row, _ in rates}:
        yield from _generate_breakdown(rates)


def _generate_breakdown(rates: dict[tuple[str, str], float]) -> Iterator[str]:
    slow_game = ROWS[SLOW_ROW][0]
    yield ""
    yield "| Milliseconds a step | Trainer | Signal | Transport | The 10 ms player is busy |"
    yield "|---|---:|---:|---:|---:|"
    for name in MAIN_TRAINERS:
        keys = (IN_PROCESS_ROW, f"{name}, no signal"), (IN_PROCESS_ROW, name), (GRPC_ROW, name)
        trainer, with_signal, total = (1000 / rates[key] for key in keys)
        utilization = rates[SLOW_ROW, name] / slow_game.agent_count * SLOW_SECONDS
        yield (
            f"| {name} | {trainer:.2f} | {with_signal - trainer:.2f} "
            f"| {total - with_signal:.2f} | {utilization:.0%} |"
        )


if __name__ == "__main__":
    for row_name in ROWS:
        if len(sys.argv) == 1 or any(word in row_name for word in sys.argv[1:]):
            measure_row(row_name)
    print(*generate_summary(read_runs()), sep="\n")
