import pytest
import yaml

from mlagents_rcgvf.cli.compare.variants import create_variants
from mlagents_rcgvf.cli.options import parse_options
from mlagents_rcgvf.cli.ports import free_ports
from mlagents_rcgvf.errors import UserError

GAME = """
behaviors:
  A: &same
    trainer_type: ppo
    reward_signals:
      extrinsic: {gamma: 0.9}
      rc_gvf: {strength: 0.5}
  B: *same
"""


@pytest.fixture
def expand_variants(tmp_path):
    def expand(text=GAME, signals=None, grid=(), settings=()):
        (tmp_path / "game.yaml").write_text(text)
        return create_variants([tmp_path / "game.yaml"], signals, grid, settings)

    return expand


def get_strengths(config, behavior="A"):
    signals = parse_options(config).behaviors[behavior].reward_signals
    return {kind.value: signal.strength for kind, signal in signals.items()}


def test_signals_keep_existing_settings(expand_variants):
    configs = expand_variants(signals="none,rc_gvf,rnd+rc_gvf")
    assert {name: get_strengths(config) for name, config in configs.items()} == {
        "none": {"extrinsic": 1},
        "rc_gvf": {"extrinsic": 1, "rc_gvf": 0.5},
        "rnd+rc_gvf": {"extrinsic": 1, "rc_gvf": 0.5, "rnd": 0.01},
    }


@pytest.mark.parametrize(("signal", "file"), [("curiosity", "Pyramids"), ("rnd", "PyramidsRND")])
def test_stock_signals_get_unitys_values(expand_variants, shared, signal, file):
    unity = yaml.safe_load((shared / "configs" / f"{file}.yaml").read_text())
    config = expand_variants("behaviors: {Pyramids: }", signals=signal)[signal]
    blocks = [source["behaviors"]["Pyramids"]["reward_signals"] for source in (config, unity)]
    assert blocks[0] == blocks[1]


def test_a_behavior_still_inherits_default_settings(expand_variants):
    text = "default_settings: {reward_signals: {extrinsic: {}, rnd: {strength: 0.3}}}\n"
    configs = expand_variants(text + "behaviors: {A: {max_steps: 5}}", signals="none,rnd")
    assert get_strengths(configs["rnd"]) == {"extrinsic": 1, "rnd": 0.3}
    assert get_strengths(configs["none"]) == {"extrinsic": 1}


def test_grid_on_a_signal_does_not_change_the_baseline(expand_variants):
    configs = expand_variants(
        signals="none,rc_gvf", grid=["reward_signals.rc_gvf.strength=0.1,2e-2"]
    )
    assert {name: get_strengths(config, "B").get("rc_gvf") for name, config in configs.items()} == {
        "none": None,
        "rc_gvf rc_gvf.strength=0.1": 0.1,
        "rc_gvf rc_gvf.strength=2e-2": 0.02,
    }


def test_grids_multiply_and_a_full_path_reaches_one_behavior(expand_variants):
    grid = ["hyperparameters.beta=0.1,0.2", "threaded=true,false"]
    configs = expand_variants(grid=grid, settings=["behaviors.B.time_horizon=7"])
    assert len(configs) == 4
    a, b = parse_options(configs["beta=0.2 threaded=true"]).behaviors.values()
    assert (a.hyperparameters.beta, a.threaded, a.time_horizon) == (0.2, True, 64)
    assert (b.hyperparameters.beta, b.time_horizon) == (0.2, 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"signals": "rcgvf"}, "--signals takes none, "),
        ({"grid": ["beta"]}, "KEY=V1,V2"),
        ({"grid": ["a=[1"]}, "not valid YAML"),
        ({"grid": [f"k{i}=1,2" for i in range(40)]}, "the limit is 1,000"),
        ({"settings": ["reward_signals.rnd.strength=1"]}, "no variant has that signal"),
        ({"settings": ["trainer_type.x=1"]}, "'trainer_type' must hold"),
        ({"text": "- 1"}, "not a trainer file"),
        ({"text": "debug: true"}, "neither"),
    ],
)
def test_invalid_arguments_are_rejected(expand_variants, arguments, message):
    with pytest.raises(UserError, match=message):
        expand_variants(**arguments)


def test_ports_are_not_allocated_twice():
    with free_ports(3) as first, free_ports(3) as second:
        assert abs(first - second) >= 3
