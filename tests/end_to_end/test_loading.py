"""`--resume`, `--initialize-from` and `init_path`."""

import shutil

import h5py
import numpy as np
import onnx
import pytest
import torch
import yaml
from signal_data import episode, make_signal, observe
from training import (
    LOCK,
    TESTS,
    Run,
    are_tensors_equal,
    assert_loads,
    collect_tensors,
    create_behavior_config,
    create_player_arguments,
    train,
)

from rcgvf_envs import catalog

both = pytest.mark.parametrize("trainer", ["ppo", "fast_ppo"])
one = pytest.mark.parametrize("trainer", ["fast_ppo"])  # Where the trainer makes no difference.


def get_bonus(saved, **block):
    spec = catalog.make("builtin:lock", 1, 0, LOCK[-2:]).spec
    loaded = make_signal(spec, **block)
    loaded.model.load_state_dict(saved["Module:RC-GVF"])
    return loaded.score_episode(episode(6, spec=spec))


@both
def test_a_resume_restores_everything(tmp_path, trainer, old):
    before = old.load_checkpoint()
    after = train(tmp_path, create_behavior_config(trainer), "--resume", *LOCK).load_checkpoint()
    assert are_tensors_equal(before, after)
    assert get_bonus(before).any() and (get_bonus(before) == get_bonus(after)).all()


@both
def test_schedules_go_on_and_an_edited_rate_takes_effect(tmp_path, trainer, old):
    before = old.load_checkpoint()["Module:RC-GVF"]["networks"]
    signals = {
        "extrinsic": {},
        "rc_gvf": {"learning_rate": 0, "strength_decay_steps": 800, "fade": False},
    }
    run = train(
        tmp_path, create_behavior_config(trainer, signals, max_steps=600), "--resume", *LOCK
    )
    after = run.load_checkpoint()["Module:RC-GVF"]["networks"]
    assert after["updates"] > before["updates"]
    assert all(after[key].equal(before[key]) for key in before if key.startswith("predictor"))
    assert after["steps"] > 450  # Not counted from the resume.
    assert 0.25 <= run.read_curves()["RC-GVF/Weight"][-1] < 1 - 450 / 800


@both
def test_checkpoints_cross_between_ppo_and_fast_ppo(tmp_path, trainer, old):
    other = {"ppo": "fast_ppo", "fast_ppo": "ppo"}[trainer]
    before, model = old.load_checkpoint(), (old.directory / "Lock.onnx").read_bytes()
    run = train(tmp_path, create_behavior_config(other), "--resume", *LOCK)
    assert (
        are_tensors_equal(before, run.load_checkpoint())
        and (run.directory / "Lock.onnx").read_bytes() == model
    )
    run = train(tmp_path, create_behavior_config(other, max_steps=600), "--resume", *LOCK)
    was, now = (x["Optimizer:value_optimizer"]["state"] for x in (before, run.load_checkpoint()))
    assert was.keys() == now.keys() and "WARNING" not in run.output
    assert all(now[i]["step"] > 1.5 * was[i]["step"] for i in was)


@both
def test_turning_the_signal_off_and_on_keeps_the_policy(tmp_path, trainer, old):
    policy = old.load_checkpoint()["Policy"]
    for signals in (["extrinsic"], ["extrinsic", "rc_gvf"]):
        run = train(tmp_path, create_behavior_config(trainer, signals), "--resume", *LOCK)
        assert are_tensors_equal(run.load_checkpoint()["Policy"], policy)


@pytest.mark.parametrize("features", [64, 8])
@both
def test_initialize_from_keeps_the_policy_and_a_signal_that_fits(tmp_path, trainer, old, features):
    signals = {"extrinsic": {}, "rc_gvf": {"num_features": features}}
    config = create_behavior_config(trainer, signals, max_steps=1)
    new = train(tmp_path, config, "--initialize-from", "run", *LOCK, name="new").load_checkpoint()
    assert are_tensors_equal(new["Policy"], old.load_checkpoint()["Policy"])
    networks = new["Module:RC-GVF"]["networks"]
    assert (networks["updates"] > 0) == (features == 64) and networks["steps"] < 50


def test_sac_replays_its_buffer_with_the_signal_turned_on_and_off(tmp_path):
    for turn, signals in enumerate([["extrinsic"], ["extrinsic", "rc_gvf"], ["extrinsic"]]):
        config = create_behavior_config(
            "sac", signals, hyperparameters={"save_replay_buffer": True}
        )
        config["max_steps"] = 150 * (turn + 1)
        run = train(tmp_path, config, *["--resume"][:turn], *LOCK)
        with h5py.File(run.directory / "Lock/last_replay_buffer.hdf5") as file:
            (rows,) = {len(column) for column in file.values()}
            assert rows > run.get_step() - 50
            assert any("rc_gvf" in name for name in file) == ("rc_gvf" in signals)


def test_the_released_checkpoint_format_still_opens():
    """The file is as release 0.1.0 wrote it. Never write it again: add a migration."""
    fixture = torch.load(TESTS / "data/signal_format_1.pt", weights_only=True)
    loaded = make_signal(**fixture["settings"])
    loaded.model.load_state_dict(fixture["saved"])
    assert_migrated(fixture["saved"], loaded.model.state_dict())
    assert np.ptp(observe(loaded, [episode(12, seed=99)])) > 0 and loaded.optimize_predictor() > 0


def assert_migrated(old, new):
    """The features, the predictor, its optimizer and the counts of steps are as they were."""
    assert (old["format_version"], new["format_version"]) == (1, 3)
    assert are_tensors_equal(old["optimizer"], new["optimizer"])
    kept = [key for key in new["networks"] if key.startswith(("features", "predictor"))]
    assert len(kept) > 4
    assert all(new["networks"][key].equal(old["networks"][key]) for key in [*kept, "steps"])


@both
def test_a_run_of_format_1_resumes_whole_and_trains_on(tmp_path, trainer):
    """The directory is as release 0.1.0 wrote it, less its timers. Never write it again."""
    directory = tmp_path / "results/run"
    shutil.unpack_archive(TESTS / "data/run_format_1.zip", directory)
    config = yaml.safe_load((directory / "configuration.yaml").read_text())
    walker = config["behaviors"]["Walker"]
    walker["trainer_type"] = trainer
    before = torch.load(directory / "Walker/checkpoint.pt", weights_only=True)
    weights = onnx.load(directory / "Walker.onnx").graph.initializer

    run = train(tmp_path, config, "--resume", *create_player_arguments(tmp_path))
    after = run.load_checkpoint()
    assert after.keys() >= before.keys() and "afresh" not in run.output
    assert run.output.count("those parts start again") == 2
    for name in before:
        if name.startswith("Module:"):
            assert_migrated(before[name], after[name])
        else:
            assert are_tensors_equal(after[name], before[name])
    for old, new in zip(
        weights, onnx.load(directory / "Walker.onnx").graph.initializer, strict=True
    ):
        # The export takes a square root, whose last bit depends on the CPU.
        assert onnx.numpy_helper.to_array(new) == pytest.approx(onnx.numpy_helper.to_array(old))

    step, walker["max_steps"] = run.get_step(), 400
    run = train(tmp_path, config, "--resume", *create_player_arguments(tmp_path))
    assert f"from step {step}." in run.output and run.get_step() > 400
    assert "lesson 'hard'" in run.output and "lesson 'easy'" not in run.output
    was, now = collect_tensors(before), collect_tensors(run.load_checkpoint())
    counters = [key for key in was if key.endswith(("/step/", "/updates/"))]
    assert len({key.split("/")[0] for key in counters}) == 3  # The trainer and both signals.
    assert all(now[key] > 1.5 * was[key] for key in counters)
    assert len(run.read_curves()["Policy/Entropy"]) == 4
    assert [path.name for path in directory.glob("Walker/*-*.pt")] == [
        f"Walker-{run.get_step()}.pt"
    ]


@one
@pytest.mark.parametrize(
    "changes, message",
    [
        ({"signals": {"extrinsic": {}, "rc_gvf": {"num_features": 8}}}, "other network sizes"),
        ({"network_settings": {"hidden_units": 8}}, "hidden_units was 16 and is now 8"),
        ({"signals": {"extrinsic": {}, "rc_gvf": {"sensors": ["eye"]}}}, "sensors names 'eye'"),
        ({"trainer_type": "poca"}, "in Optimizer:critic"),
    ],
)
def test_a_refused_resume_changes_no_file(tmp_path, trainer, old, changes, message):
    before = old.read_files()
    run = Run(
        tmp_path, create_behavior_config(trainer, **changes), "--resume", *LOCK
    ).assert_refused(message)
    assert run.read_files() == before


@one
@pytest.mark.parametrize("numbered", [True, False])
def test_a_damaged_checkpoint_points_only_to_files_that_exist(tmp_path, trainer, old, numbered):
    (spare,) = old.directory.glob("Lock/Lock-*.pt")
    if not numbered:
        spare.unlink()
    old.get_checkpoint_path().write_bytes(old.get_checkpoint_path().read_bytes()[:999])
    before = old.read_files()
    run = Run(tmp_path, create_behavior_config(trainer), "--resume", *LOCK).assert_refused(
        "it is damaged"
    )
    assert ("Copy" in run.output) == (spare.name in run.output) == numbered
    assert run.read_files() == before


@one
@pytest.mark.parametrize("way", ["--initialize-from", "init_path"])
def test_other_sizes_are_refused_before_force_clears_anything(tmp_path, trainer, old, way):
    source, before = (
        shutil.copytree(old.directory, old.directory.with_name("source")),
        old.read_files(),
    )
    if way == "init_path":
        config = create_behavior_config(trainer, init_path=str(source / "Lock/checkpoint.pt"))
        Run(
            tmp_path,
            config,
            "--force",
            *create_player_arguments(tmp_path, behaviors=["Lock?team=0"]),
        ).assert_refused("was removed or renamed")
    else:
        config = create_behavior_config(trainer, network_settings={"hidden_units": 32})
        Run(tmp_path, config, "--force", way, "source", *LOCK).assert_refused(
            "was 16 and is now 32"
        )
    assert old.read_files() == before


@one
@pytest.mark.parametrize("fault", ["shape", "infinite"])
def test_moments_that_cannot_be_used_start_afresh(tmp_path, trainer, old, fault):
    saved = old.load_checkpoint()
    moments = next(iter(saved["Optimizer:value_optimizer"]["state"].values()))
    moments["exp_avg_sq"] = torch.ones(1) if fault == "shape" else moments["exp_avg_sq"] + torch.inf
    torch.save(saved, old.get_checkpoint_path())
    run = train(tmp_path, create_behavior_config(trainer, max_steps=450), "--resume", *LOCK)
    assert "start afresh: Optimizer:value_optimizer." in run.output and run.get_step() > 450
    assert_loads(run)


def test_a_new_run_takes_only_the_parts_that_fit(tmp_path):
    def config(units, trainer="sac"):
        signals = {"extrinsic": {}, "rnd": {"network_settings": {"hidden_units": units}}}
        return create_behavior_config(trainer, signals, max_steps=1)

    first = train(tmp_path, config(4) | {"max_steps": 100}, *LOCK).load_checkpoint()
    run = train(tmp_path, config(8), "--initialize-from", "run", *LOCK, name="new")
    assert "start afresh: Module:RND-pred, Module:RND-target." in run.output and run.get_step() < 50
    for part in ("Policy", "Optimizer:q_network", "Optimizer:policy_optimizer"):
        assert are_tensors_equal(run.load_checkpoint()[part], first[part])
    run = train(tmp_path, config(4, "poca"), "--initialize-from", "run", *LOCK, name="poca")
    assert are_tensors_equal(run.load_checkpoint()["Policy"], first["Policy"])


def test_a_game_that_gains_a_behavior(tmp_path):
    def game(*names):
        return create_player_arguments(tmp_path, behaviors=[f"{name}?team=0" for name in names])

    config = {"behaviors": {name: create_behavior_config("fast_ppo", max_steps=1) for name in "AB"}}
    first = train(tmp_path, config, *game("A"))
    policy, before = first.load_checkpoint()["Policy"], first.read_files()
    Run(tmp_path, config, "--resume", *game("B")).assert_refused("no checkpoint of B, only of A")
    assert first.read_files() == before
    for name, how in ("new", ["--initialize-from", "run", "--seed", 2]), ("run", ["--resume"]):
        run = train(tmp_path, config, *how, *game("A", "B"), name=name)
        assert "B starts afresh" in run.output and "A starts afresh" not in run.output
        assert (
            are_tensors_equal(run.load_checkpoint("A")["Policy"], policy) and run.get_step("B") > 0
        )


@one
def test_a_copy_of_a_run_deletes_only_its_own_checkpoints(tmp_path, trainer, old):
    config = create_behavior_config(trainer, keep_checkpoints=1)
    before = train(tmp_path, config, "--resume", *LOCK).read_files()
    assert [path for path in before if path.match("Lock-*.pt")]
    shutil.copytree(old.directory, old.directory.with_name("copy"))
    run = train(tmp_path, config | {"max_steps": 400}, "--resume", *LOCK, name="copy")
    assert old.read_files() == before and len(list(run.directory.glob("Lock/Lock-*.pt"))) == 1


@pytest.mark.parametrize("trainer", ["ppo", "fast_ppo", "replay_ac", "sac", "poca"])
def test_initialize_from_accepts_a_new_sensor_and_branch(tmp_path, trainer):
    config = create_behavior_config(trainer, network_settings={"normalize": True}, max_steps=700)
    before = train(tmp_path, config, *create_player_arguments(tmp_path)).load_checkpoint()["Policy"]
    game = create_player_arguments(tmp_path, sensors=["rays", "vector"], branches=[3, 2])
    Run(tmp_path, config, "--resume", *game).assert_refused(
        "other network sizes, sensors or actions"
    )
    run = train(tmp_path, config | {"max_steps": 1}, "--initialize-from", "run", *game, name="new")
    assert "Walker has gained 1 more branch(es), sensor 'rays'." in run.output
    key = "network_body._body_endoder.seq_layers.0.weight"
    new_columns, old_columns = run.load_checkpoint()["Policy"][key].split([12, 3], 1)
    assert old_columns.equal(before[key]) and not new_columns.any()
