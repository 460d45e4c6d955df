import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mlagents_envs.base_env import DecisionSteps, TerminalSteps

from mlagents_rcgvf.metrics.episodes import EpisodeAccumulator, EpisodeTotals


def create_steps(decision_reward=None, terminal_reward=None):
    """Return the steps of agent 7, with each reward as its individual and its group reward."""
    decision, terminal = (
        np.array([x] * (x is not None)) for x in (decision_reward, terminal_reward)
    )
    return (
        DecisionSteps([], decision, np.full(len(decision), 7), None, None, decision),
        TerminalSteps([], terminal, None, np.full(len(terminal), 7), None, terminal),
    )


@given(st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=6), max_size=4))
def test_totals_match_the_rewards_of_each_episode(episodes):
    accumulator, ended = EpisodeAccumulator(lambda _: EpisodeTotals()), []
    accumulator.add_steps(*create_steps(100))  # The reward of a first decision is not earned.
    for *rewards, last_reward in episodes:
        for reward in rewards:
            assert not accumulator.add_steps(*create_steps(reward))
            assert not accumulator.add_steps(*create_steps())
        ended += accumulator.add_steps(*create_steps(100, last_reward)).values()
    assert ended == [EpisodeTotals(len(rewards), 2 * sum(rewards)) for rewards in episodes]
    assert accumulator.step_count == sum(map(len, episodes))
