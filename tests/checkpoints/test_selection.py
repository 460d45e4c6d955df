import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlagents_envs.base_env import DecisionSteps, TerminalSteps

from mlagents_rcgvf.checkpoints.selection import Score, Selection


class FakeGame:
    """A win takes `short` steps and a loss `long`. A model is its win probability."""

    def __init__(self, agents=32, short=10, long=10, seed=0, group=False, loss_reward=None):
        self.loss_reward = loss_reward  # If it is set, the game reports its wins.
        self.short, self.long, self.group = short, long, group
        self.rng, self.candidates, self.win_probability = np.random.default_rng(seed), [], 0
        self.steps_left, self.won = np.full(agents, -1), np.zeros(agents)
        self.selection = Selection(
            lambda: self.win_probability, lambda *candidate: self.candidates.append(candidate)
        )

    def run(self, win_probability, steps):
        self.win_probability, ids = win_probability, np.arange(len(self.steps_left))
        for _ in range(steps // len(ids)):
            ended, new = self.steps_left == 0, self.steps_left <= 0
            rewards, zeros = self.won[ended], np.zeros(ended.sum())
            successes = [] if self.loss_reward is None else rewards.tolist()
            rewards = np.where(rewards, 1, self.loss_reward or 0)
            own, group = (zeros, rewards) if self.group else (rewards, zeros)
            terminals = TerminalSteps([], own, zeros, ids[ended], zeros, group)
            self.selection.add(
                0, DecisionSteps([], 0 * ids, ids, None, 0 * ids, 0 * ids), terminals, successes
            )
            self.won[new] = self.rng.random(new.sum()) < win_probability
            self.steps_left[new] = np.where(self.won[new], self.short, self.long)
            self.steps_left -= 1
        return self

    def select_best(self):
        self.selection.finish()
        best_model, best_score = self.candidates[0]
        for model, score in self.candidates:
            if score.is_at_least(best_score):
                best_model, best_score = model, score
        return best_model, best_score.mean_return


@pytest.mark.parametrize("group", [False, True])
def test_model_before_a_collapse_is_selected(group):
    assert FakeGame(group=group).run(0.2, 6000).run(1, 8000).run(0, 6000).select_best() == (1, 1)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 6000))
def test_collapsed_model_is_not_selected_before_long_losses_end(steps):
    assert FakeGame(long=200).run(1, 20_000).run(0, steps).select_best() == (1, 1)


def test_short_wins_do_not_bias_the_score():
    game = FakeGame(agents=400, short=2, long=60).run(0.5, 120_000)
    assert game.candidates and all(
        abs(score.mean_return - 0.5) < 0.1 for _, score in game.candidates
    )


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_select_a_worse_model(seed):
    game = FakeGame(short=20, long=20, seed=seed).run(0.8, 10_000).run(0.6, 100_000)
    assert game.select_best()[0] == 0.8


def test_the_last_model_is_best_while_the_return_rises():
    game = FakeGame()
    for win_probability in np.linspace(0, 1, 11):
        game.run(win_probability, 1500)
    assert game.select_best()[0] == 1


def test_too_few_episodes_select_nothing():
    game = FakeGame(agents=4, short=100).run(1, 9900)
    game.selection.finish()
    assert not game.candidates


def test_episodes_from_the_previous_lesson_are_skipped():
    game = FakeGame(agents=200, short=20, long=20).run(1, 2000)
    game.selection.restart(reset=False)
    game.run(0, 3000).selection.finish()
    assert not game.candidates
    assert game.run(0, 12_000).select_best()[1] == 0


def test_win_rate_takes_precedence_over_the_return():
    game = FakeGame(loss_reward=5).run(0, 8000).run(1, 8000).run(0, 8000)
    assert game.select_best() == (1, 1)


def test_return_breaks_ties_and_compares_scores_without_a_win_rate():
    assert Score(2, 1.0).is_at_least(Score(1, 1.0)) and not Score(1, 1.0).is_at_least(Score(2, 1.0))
    assert not Score(1, 0.5).is_at_least(Score(2))


def test_explorer_episodes_count_for_neither_the_return_nor_the_win_rate():
    submissions, ids = [], np.arange(8)
    selection = Selection(lambda: None, lambda _, score: submissions.append(score))
    zeros, won = np.zeros(8), (ids < 3).astype(float)
    decisions = DecisionSteps([], zeros, ids, None, 0 * ids, zeros)
    selection.add(0, decisions, TerminalSteps([], *[zeros[:0]] * 2, ids[:0], ids[:0], zeros[:0]))
    for _ in range(1100):
        terminals = TerminalSteps([], won, zeros, ids, 0 * ids, zeros)
        selection.add(0, decisions, terminals, won.tolist(), explorers=[0, 5, 6, 7])
    assert submissions == [(0.5, 0.5)]
