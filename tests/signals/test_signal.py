import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mlagents_envs.base_env import ActionSpec, BehaviorSpec
from scripted_game import SENSORS, behavior_spec
from signal_data import PUBLISHED, VECTOR, cut, episode, make_signal, observe, observe_all, predict
from training import are_tensors_equal

from mlagents_rcgvf.errors import UserError
from mlagents_rcgvf.rollouts.segments import Episode, split_by_episode_order
from mlagents_rcgvf.settings.signals import SignalType
from mlagents_rcgvf.signals.lifelong import compute_predictor_loss
from mlagents_rcgvf.signals.signal import MIN_SCALED_BONUS


def create_trained_signal(spec=VECTOR, scale=1, **block):
    signal = make_signal(spec, ignore_noise=False, **block)  # These episodes are all noise.
    for seed in range(3):
        segment = episode(100, seed, spec)
        segment.obs = [scale * obs for obs in segment.obs]
        observe(signal, [segment])
        signal.optimize_predictor()
    return signal


@pytest.fixture(scope="module", params=[False, True])
def frozen(request):
    return create_trained_signal(separate_heads=request.param)


@given(st.lists(st.sets(st.integers(1, 39), max_size=5), min_size=1, max_size=3), st.randoms())
def test_cuts_and_interleaved_agents_leave_predictions_unchanged(frozen, cuts, random):
    wholes = [episode(40, seed, done_reached=True) for seed in range(len(cuts))]
    agents = [cut(whole, points) for whole, points in zip(wholes, cuts)]
    turns = [iter(segments) for segments in agents]
    order = [agent for agent, segments in enumerate(agents) for _ in segments]
    random.shuffle(order)
    values = {}
    for batch in split_by_episode_order([next(turns[agent]) for agent in order]):
        values |= zip(map(id, batch), predict(frozen, batch)[1].split([len(p) for p in batch]))
    for whole, segments in zip(wholes, agents):
        joined = torch.cat([values[id(segment)] for segment in segments])
        np.testing.assert_allclose(joined, predict(frozen, [whole])[1], atol=1e-5)


def test_memory_matters_and_a_new_episode_starts_without_it(frozen):
    first, second = cut(episode(20), [10])
    predict(frozen, [first])
    fresh = copy.copy(second)
    fresh.episode = Episode()
    assert not predict(frozen, [second])[1][0].allclose(predict(frozen, [fresh])[1][0], atol=1e-4)


def test_zero_discount_and_a_feed_forward_predictor_give_the_bonus_of_rnd():
    rnd = make_signal(kind=SignalType.RC_RND, **PUBLISHED)
    as_rnd = {"gvf_gamma": 0, "recurrent": False, "num_heads": 1, "head_units": 0}
    as_rnd |= {"use_previous_action": False, "use_previous_features": False}
    gvf = make_signal(bonus="error_norm", **as_rnd, **PUBLISHED)
    obs = [torch.tensor(episode(9).obs[0][:-1])]
    tower = rnd.net.predictor.towers[0]
    expected = (rnd.net.features(obs) - tower.heads[0](tower.encoder(obs))).norm(dim=1).detach()
    np.testing.assert_allclose(observe(rnd, [episode(9)]), expected, rtol=1e-5)
    np.testing.assert_allclose(observe(gvf, [episode(9)]), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "ending, bootstrap, bootstraps",
    [
        ({}, True, True),
        ({"done_reached": True}, True, False),
        ({"done_reached": True, "interrupted": True}, True, True),
        ({"done_reached": True, "interrupted": True}, False, False),
    ],
)
def test_only_termination_stops_bootstrapping(ending, bootstrap, bootstraps):
    signal = make_signal(**PUBLISHED | {"bootstrap_interrupted": bootstrap}, gvf_gamma=0.5)
    longer = episode(6)
    segment = cut(longer, [5])[0]
    vars(segment).update(ending)
    z = signal.net.features([torch.tensor(longer.obs[0])])[4]
    expected = z + 0.5 * bootstraps * predict(signal, [longer])[1][5]
    np.testing.assert_allclose(predict(signal, [segment])[0][-1], expected, atol=1e-6)


def test_the_loss_is_the_error_of_real_steps_alone():
    signal = create_trained_signal()
    segments = [episode(n, n) for n in (1, 5, 37)]
    g, v = predict(signal, [cut(segment, [])[0] for segment in segments])
    observe(signal, segments[:2])
    observe(signal, segments[2:])
    samples = signal.buffer.pop_samples()
    assert not samples.padding_mask.all()
    loss = compute_predictor_loss(signal.net, samples, np.arange(len(samples.windows)))
    assert loss.item() == pytest.approx((g - v).square().mean().item(), rel=1e-5)


def test_the_papers_networks_have_the_papers_sizes():
    view = behavior_spec(["camera"]).observation_specs[0]._replace(shape=(3, 7, 7))
    sizes = {"hidden_units": 128, "num_layers": 1, "memory": {"memory_size": 256}}
    spec = BehaviorSpec([view], ActionSpec(0, (7,)))
    net = make_signal(
        spec, num_features=128, feature_layers=0, head_units=256, network_settings=sizes
    ).net
    counts = [sum(p.numel() for p in part.parameters()) for part in (net.features, net.predictor)]
    assert counts == [41_568, 318_144]


@pytest.mark.parametrize("kind", SignalType)
def test_trained_inputs_have_a_lower_bonus_than_novel_ones(kind):
    signal = make_signal(kind=kind, episodic=False, learning_rate=0.003, ignore_noise=False)
    for _ in range(60):
        observe(signal, [episode(16)])
        signal.optimize_predictor()
    familiar, new = (signal.score_episode(episode(16, seed)).mean() for seed in (0, 1))
    assert new - MIN_SCALED_BONUS > 1.5 * (familiar - MIN_SCALED_BONUS)


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_unit_of_the_observations_does_not_matter(sensor):
    spec = behavior_spec([sensor])
    bonuses = []
    for scale in (1, 100):
        segment = episode(200, 9, spec)
        segment.obs = [scale * segment.obs[0]]
        bonuses.append(observe(create_trained_signal(spec, scale), [segment]))
    assert bonuses[0].std() > 0.04
    np.testing.assert_allclose(*bonuses, atol=0.008)


def test_a_list_of_entities_has_no_order_and_its_padding_is_no_entity():
    spec = behavior_spec(["buffer"])
    signal, segment = create_trained_signal(spec), episode(10, spec=spec)
    segment.obs[0][:, 2:] = segment.obs[0][3] = 0
    bonuses = [
        signal.score_episode(episode(10, spec=spec, obs=[segment.obs[0][:, rows]]))
        for rows in ([0, 1, 2, 3], [3, 1, 2, 0], [0, 1])
    ]
    assert np.isfinite(bonuses[0]).all() and bonuses[0].any()
    np.testing.assert_allclose(bonuses[1:], [bonuses[0]] * 2, atol=1e-4)


@pytest.mark.parametrize("value", [0, 7.1, 1e20, -3e38, np.inf, np.nan])
@pytest.mark.parametrize("first", [True, False])
def test_no_observation_gives_nan(value, first):
    spec = behavior_spec(["vector", "camera", "buffer"])
    signal = make_signal(spec)
    for turn in range(4):
        segment = episode(5, turn, spec)
        if turn % 2 != first:
            segment.obs = [np.full_like(obs, value) for obs in segment.obs]
        assert np.isfinite(observe(signal, [segment])).all()
        assert np.isfinite(signal.optimize_predictor())


def test_only_first_visits_have_an_episodic_bonus_even_across_cuts():
    positions = np.eye(12, dtype=np.float32)
    walk = episode(7, obs=[positions[[0, 1, 0, 1, 2, 2, 3, 0]]])
    signal = create_trained_signal()
    bonus = np.concatenate([observe(signal, [segment]) for segment in cut(walk, [3])])
    assert (bonus > 0.999 * MIN_SCALED_BONUS).tolist() == [
        True,
        False,
        False,
        True,
        False,
        True,
        False,
    ]


def test_revisited_states_have_little_bonus_after_a_mid_episode_update():
    spec = behavior_spec(["vector"])
    there = np.linspace(0, 1, 21, dtype=np.float32)[:, None] * np.float32([1, 2, 0])
    whole = episode(40, spec=spec, obs=[np.concatenate([there, there[-2::-1]])])
    signal = make_signal(spec, bonus_exponent=0)
    for _ in range(20):
        for segment in cut(whole, [20]):
            bonus = 1 - observe(signal, [segment]) / MIN_SCALED_BONUS
            signal.optimize_predictor()
    assert bonus.max() < 0.25  # The way out averages 2.


@pytest.mark.parametrize("ignored", [True, False])
@pytest.mark.parametrize("levels", [2, 1000])
def test_noise_makes_a_step_a_first_visit_only_if_it_is_not_ignored(levels, ignored):
    rng, signal = np.random.default_rng(0), make_signal(ignore_noise=ignored)

    def observe_path(positions):
        noise = rng.integers(levels, size=(len(positions), 9))
        obs = np.hstack([np.eye(3)[positions], noise]).astype(np.float32)
        return observe(signal, [episode(len(positions) - 1, obs=[obs])])

    for _ in range(100):
        observe_path(np.repeat(rng.permutation(3), 5))
    bonus = np.flatnonzero(observe_path([0, 0, 1, 1, 0, 2, 1]) > 0.9 * MIN_SCALED_BONUS).tolist()
    assert bonus == ([1, 4] if ignored else list(range(6)))


@pytest.mark.parametrize(
    "block, limited", [({}, True), ({"max_contrast": 0.5}, True), ({"max_contrast": 0}, False)]
)
def test_max_contrast_caps_image_bonus(block, limited):
    spec = behavior_spec(["camera"])
    rng, signal = np.random.default_rng(0), make_signal(spec, ignore_noise=False, **block)

    def create_episode(contrast):
        pixels = 0.5 + contrast * rng.uniform(-0.5, 0.5, (51, 3, 20, 20)).astype(np.float32)
        return episode(50, spec=spec, obs=[pixels])

    for _ in range(10):
        observe(signal, [create_episode(0.2)])
        signal.optimize_predictor()
    high, typical, low = (
        signal.score_episode(create_episode(x)).mean() - MIN_SCALED_BONUS for x in (1, 0.2, 0.01)
    )
    assert high == pytest.approx(typical, rel=0.1) if limited else high > 3 * typical
    assert low < 0.2 * typical


def test_scaled_bonus_has_zero_mean():
    signal = create_trained_signal()
    bonus = np.concatenate([observe(signal, [episode(500, seed)]) for seed in range(20)])
    assert abs(bonus[-2000:].mean()) < 0.2 * bonus[-2000:].std()


def test_no_float64_moves_to_the_training_device():
    state = create_trained_signal().net.to("meta").state_dict().values()
    assert {x.device.type for x in state if x.dtype == torch.float64} == {"cpu"}
    assert {x.device.type for x in state if x.dtype == torch.float32} == {"meta"}


def test_learning_rate_decays_linearly():
    signal = make_signal(learning_rate_decay_steps=50, learning_rate=0.01)
    observe(signal, [episode(25)])
    signal.optimize_predictor()
    assert signal.model.optimizer.param_groups[0]["lr"] == 0.005


@given(st.sets(st.integers(1, 39), max_size=4), st.randoms(), st.booleans())
def test_replay_reproduces_the_original_bonus_in_any_batch(cuts, random, is_recurrent):
    signal, stored = create_trained_signal(recurrent=is_recurrent, scale_bonus=False), []
    for pair in zip(*(cut(episode(40, seed, done_reached=True), cuts) for seed in (5, 6))):
        output = observe_all(signal, pair)
        stored += zip(pair, output.records, np.split(output.bonus, 2))
    before = copy.deepcopy(signal.model.state_dict())
    segments, records, expected = zip(*random.choices(stored, k=random.randint(1, 8)))
    actual = signal.compute_bonus(segments, records)
    np.testing.assert_allclose(actual, np.concatenate(expected), rtol=1e-3)
    assert actual.min() > 0 and are_tensors_equal(before, signal.model.state_dict())


def test_replay_uses_the_current_predictor():
    signal, segment = create_trained_signal(scale_bonus=False), episode(16, 9)
    output = observe_all(signal, [segment])
    for _ in range(30):
        observe(signal, [episode(16, 9)])
        signal.optimize_predictor()
    assert signal.compute_bonus([segment], output.records).mean() < 0.7 * output.bonus.mean()


def test_score_episode_has_no_side_effects(frozen):
    before = copy.deepcopy(frozen.model.state_dict())
    frozen.score_episode(episode(30, done_reached=True))
    assert frozen.optimize_predictor() is None and are_tensors_equal(
        before, frozen.model.state_dict()
    )


def test_building_a_signal_preserves_the_global_generator_state():
    before = torch.get_rng_state()
    create_trained_signal()
    assert torch.get_rng_state().equal(before)


def test_loaded_signal_scores_and_trains_like_the_saved_one():
    saved, loaded = create_trained_signal(), make_signal(seed=5, ignore_noise=False)
    loaded.model.load_state_dict(copy.deepcopy(saved.model.state_dict()))
    assert (observe(saved, [episode(16, 7)]) == observe(loaded, [episode(16, 7)])).all()
    assert saved.optimize_predictor() == loaded.optimize_predictor()
    assert are_tensors_equal(saved.model.state_dict(), loaded.model.state_dict())


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: make_signal(sensors=["ray"]), "Did you mean 'rays'"),
        (lambda: make_signal(num_heads=32, head_units=4096, num_features=4096), "the limit is"),
        (
            lambda: make_signal().model.load_state_dict({"format_version": 4, "networks": {}}),
            "Upgrade",
        ),
        (
            lambda: make_signal().model.load_state_dict(
                make_signal(head_units=8).model.state_dict()
            ),
            "other network sizes",
        ),
    ],
)
def test_invalid_settings_and_checkpoints_are_refused(build, message):
    with pytest.raises(UserError, match=message):
        build()
