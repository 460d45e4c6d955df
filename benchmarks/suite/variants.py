"""The configs that the suite compares."""

from collections.abc import Sequence
from pathlib import Path

from mlagents_rcgvf.cli.compare.variants import create_variants
from mlagents_rcgvf.cli.configs import Config
from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.errors import UserError

CONFIG_DIRECTORY = Path(__file__).resolve().parents[2] / "config"
STARTER_CONFIG = str(CONFIG_DIRECTORY / "any_game_rcgvf.yaml")
PPO_CONFIG = str(CONFIG_DIRECTORY / "any_game_fast_ppo.yaml")
SIGNALS_PREFIX = "signals="
EPISODIC_RND = ("episodic=true", "learning_rate=3.0e-3")


def _replace_signal(name: str, *settings: str) -> list[str]:
    """The explorer's discount stays that of the starter config."""
    overrides = [f"reward_signals.{name}.{setting}" for setting in ("gamma=0.9", *settings)]
    return [STARTER_CONFIG, SIGNALS_PREFIX + name, *overrides]


# A trainer file and its overrides, as --variant takes them.
VARIANTS = {
    "fast_ppo": [PPO_CONFIG],
    "replay_ac": [STARTER_CONFIG],
    "rc_rnd": _replace_signal("rc_rnd", *EPISODIC_RND),
    # An exponent of 0 removes the lifelong term, and rc_rnd has the cheaper predictor.
    "episodic": _replace_signal("rc_rnd", *EPISODIC_RND, "bonus_exponent=0"),
    "curiosity": _replace_signal("curiosity"),
    "no-explorer": [STARTER_CONFIG, "signals=none"],
    "no-correlation": [STARTER_CONFIG, "hyperparameters.noise_correlation=0"],
    "ratio-4": [STARTER_CONFIG, "hyperparameters.replay_ratio=4"],
    "ratio-16": [STARTER_CONFIG, "hyperparameters.replay_ratio=16"],
    "ppo-no-correlation": [PPO_CONFIG, "hyperparameters.noise_correlation=0"],
    "ppo-no-gain": [PPO_CONFIG, "hyperparameters.layer_gain=0"],
    "ppo-no-centering": [PPO_CONFIG, "hyperparameters.center_inputs=false"],
    "ppo-no-initial-std": [PPO_CONFIG, "hyperparameters.initial_std=1"],
}
DEFAULT_VARIANTS = ("fast_ppo", "replay_ac")


def create_config(path: str, *overrides: str) -> Config:
    """An override is KEY=VALUE, as for `rcgvf compare --set`, or signals=NAME."""
    signals = [x.removeprefix(SIGNALS_PREFIX) for x in overrides if x.startswith(SIGNALS_PREFIX)]
    settings = [x for x in overrides if not x.startswith(SIGNALS_PREFIX)]
    config, *others = create_variants(
        [Path(path)], ",".join(signals) or None, [], settings
    ).values()
    if others:
        raise UserError("A variant takes one value for signals=, such as rc_gvf or rnd+rc_gvf.")
    parse_options(config)
    return config


def select_variants(names: Sequence[str], custom: Sequence[Sequence[str]]) -> dict[str, Config]:
    if unknown := set(names) - VARIANTS.keys():
        raise UserError(f"There is no variant '{min(unknown)}'. Choose from {', '.join(VARIANTS)}.")
    definitions = {
        name: VARIANTS[name] for name in (names if names or custom else DEFAULT_VARIANTS)
    }
    for name, *definition in custom:
        if not definition or name in VARIANTS or name in definitions:
            raise UserError(f"--variant takes a new name and a trainer file, not '{name}'.")
        definitions[name] = definition
    return {name: create_config(*definition) for name, definition in definitions.items()}
