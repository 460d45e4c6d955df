"""The game continues while the actor is trained."""

import threading

from scripted_game import Game
from trainers import as_steps, build, play

from mlagents_rcgvf.trainers.ppo.trainer import FastPPOTrainer


def test_a_copy_acts_during_the_update_for_a_fixed_number_of_decisions(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    game = Game(agents=4, length=99, limit=99)
    trainer, collector = build(FastPPOTrainer, game, 8, signals=["extrinsic"])
    for rollout in play(game, 30, collector)[0]:
        trainer._process_trajectory(rollout)
    policy, optimize, proceed = trainer.policy, trainer.optimizer._optimize, threading.Event()
    trainer.optimizer._optimize = lambda *arguments: proceed.wait(20) and optimize(*arguments)
    decisions, _ = as_steps(game, game.reset())

    def entropy():
        return policy.get_action(decisions).outputs["entropy"].tolist()

    assert trainer._is_ready_update()
    before = entropy()
    trainer._update_policy()
    during = [entropy() for _ in range(2)]
    assert not any(future.done() for future in trainer.updater._futures)
    proceed.set()
    trainer.wait_for_update()
    during += [entropy() for _ in range(2)]  # A quarter of the buffer's 64 steps in all.
    assert during == [before] * 4
    assert entropy() != before
