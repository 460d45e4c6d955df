"""The `rcgvf` command. A subcommand's module is imported only when it is called."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.metrics.targets import Target, parse_target

INTERRUPTED_EXIT_CODE = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return resolve_name(arguments.pop("function"))(**arguments) or 0
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_CODE
    except (UserError, OSError) as error:
        print("Error:", " ".join(str(error).split()), file=sys.stderr)
        return 1


def parse_arguments(argv: Sequence[str] | None) -> dict[str, Any]:
    """Return the name of the subcommand's `function`, and the keyword arguments for it."""
    parser = argparse.ArgumentParser(
        "rcgvf", description="Find out whether an exploration bonus helps your game."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, module: str, summary: str) -> Callable:
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(function=f"mlagents_rcgvf.cli.{module}:{name}")
        return subparser.add_argument

    add_command("init", "init", "copy the shipped configs to ./config, overwriting nothing")
    _add_doctor_arguments(
        add_command("doctor", "doctor", "say why a run is stuck, or check the installation")
    )
    _add_compare_arguments(
        add_command("compare", "compare.command", "train configs over several seeds, and report")
    )
    _add_report_arguments(
        add_command("report", "report.command", "write a page, plots and a CSV for some runs")
    )
    _add_play_arguments(
        add_command("play", "play.command", "play a run's model, and draw its bonus in a GIF")
    )
    _add_evaluation_arguments(
        add_command("select", "play.selection", "say which model to import, and in which mode")
    )
    return vars(parser.parse_args(argv))


def _add_doctor_arguments(add: Callable) -> None:
    description = "a run's directory to diagnose, or a trainer file to check as well"
    add("path", nargs="?", type=Path, metavar="RUN|CONFIG", help=description)


def _add_compare_arguments(add: Callable) -> None:
    add("configs", nargs="+", type=Path, metavar="CONFIG", help="trainer files")
    add("--out", required=True, type=Path, metavar="DIR", help="where runs and the report go")
    add(
        "--seeds",
        type=_create_integer_parser(1, 1000),
        default=5,
        metavar="N",
        help="runs per variant (5)",
    )
    add(
        "--first-seed",
        type=_create_integer_parser(0, 10**6),
        default=0,
        metavar="N",
        help="the first seed (0)",
    )
    add(
        "--jobs",
        type=_create_integer_parser(1, 1000),
        metavar="N",
        help="runs at a time (as the cores allow)",
    )
    add("--signals", metavar="A,B", help="a variant for each of none, curiosity, rnd, rc_gvf, ...")
    repeatable = {"action": "append", "default": []}
    add("--grid", **repeatable, metavar="KEY=V1,V2", help="a variant for each value; repeatable")
    add(
        "--set",
        **repeatable,
        dest="settings",
        metavar="KEY=V",
        help="set in every variant; repeatable",
    )
    add(
        "--max-steps",
        type=_create_integer_parser(1, 10**12),
        metavar="N",
        help="steps per run (the config's)",
    )
    add(
        "--until",
        type=_parse_target,
        metavar="TARGET",
        help="stop a run at a win rate such as 80%%, or a mean return such as 1.5",
    )
    add(
        "--target",
        type=_parse_target,
        metavar="TARGET",
        help="the report's target (that of --until)",
    )
    add("--ray", metavar="ADDRESS", help="train on the Ray cluster at HOST:PORT, or 'auto'")
    _add_environment_arguments(add)


def _add_report_arguments(add: Callable) -> None:
    add(
        "directory",
        type=Path,
        metavar="DIR",
        help="a directory with ML-Agents runs anywhere below it",
    )
    add(
        "--target",
        type=_parse_target,
        metavar="TARGET",
        help="the win rate (80%%) or mean return (1.5) that counts as solved",
    )


def _add_evaluation_arguments(add: Callable) -> None:
    add("run", type=Path, metavar="RUN", help="a run's directory, such as results/ppo")
    add(
        "--episodes",
        type=_create_integer_parser(1, 10**6),
        default=100,
        metavar="N",
        help="how many (100)",
    )
    limit = "steps after which an episode is truncated (20,000)"
    add(
        "--episode-limit",
        type=_create_integer_parser(1, 10**9),
        default=20_000,
        metavar="N",
        help=limit,
    )
    add(
        "--seed",
        type=_create_integer_parser(0, 10**6),
        metavar="N",
        help="of environment and actions (the run's)",
    )
    _add_environment_arguments(add)


def _add_play_arguments(add: Callable) -> None:
    _add_evaluation_arguments(add)
    add("--best", action="store_true", help="play BEHAVIOR-best.onnx, not the last model")
    add("--explorer", action="store_true", help="play the explorer of a replay_ac run")
    add("--deterministic", action="store_true", help="take the likeliest action, not a sample")
    add("--gif", type=Path, metavar="FILE", help="where the GIF goes (RUN/play.gif)")
    add("--no-gif", action="store_true", help="only print the scores")


def _add_environment_arguments(add: Callable) -> None:
    add("--env", help="builtin:NAME, gym:ID, editor or a Unity build (the config's)")
    add(
        "--num-areas",
        type=_create_integer_parser(1, 4096),
        metavar="N",
        help="as in mlagents-learn",
    )
    add("--env-args", nargs=argparse.REMAINDER, help="as in mlagents-learn; must come last")


def _create_integer_parser(low: int, high: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        value = float(text)  # Steps are often written as 2e6.
        if not low <= value <= high or value != int(value):
            raise argparse.ArgumentTypeError(f"must be an integer from {low} to {high:,}")
        return int(value)

    return parse_integer


def _parse_target(text: str) -> Target:
    try:
        return parse_target(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"must be a finite mean return, or a win rate above 0% and up to 100%, not '{text}'"
        ) from None
