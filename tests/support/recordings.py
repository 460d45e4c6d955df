"""Writes `.demo` files with the layout and alignment of Unity's `DemonstrationWriter`."""

from mlagents.trainers.demo_loader import write_demo
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto
from player import encode
from scripted_game import Report


def write_recording(path, behavior_spec, episodes, closed=True):
    """Write `episodes`, which are `Segment`s with float observations, and return `path`.

    An episode may have an `action_mask`. Only the last one may have `done_reached` False.
    With `closed` False, the file is as Unity leaves it when it exits without closing the recorder.
    """
    assert all(episode.done_reached for episode in episodes[:-1])
    records = [record for episode in episodes for record in create_records(behavior_spec, episode)]
    metadata = DemonstrationMetaProto(api_version=1, demonstration_name="test")
    if closed:
        metadata.number_steps = len(records)
        metadata.number_episodes = 1 + sum(episode.done_reached for episode in episodes)
        total_reward = sum(episode.reward.sum() for episode in episodes)
        metadata.mean_reward = total_reward / metadata.number_episodes
    actions = behavior_spec.action_spec
    action_spec = {
        "num_continuous_actions": actions.continuous_size,
        "num_discrete_actions": actions.discrete_size,
        "discrete_branch_sizes": actions.discrete_branches,
    }
    brain_parameters = BrainParametersProto(brain_name="Test?team=0", action_spec=action_spec)
    write_demo(path, metadata, brain_parameters, records)
    if closed:
        with open(path, "ab") as file:
            file.write(metadata.SerializeToString())
    return path


def create_records(behavior_spec, episode):
    """Yield T + 1 records. Record t has observation t, and the action and reward of step t - 1."""
    masks = getattr(episode, "action_mask", None)
    for t in range(len(episode) + 1):
        done = episode.done_reached and t == len(episode)
        report = Report(
            id=0,
            obs=[obs[t] for obs in episode.obs],
            reward=episode.reward[t - 1] if t else 0.0,
            done=done,
            interrupted=done and episode.interrupted,
            # The record that ends an episode repeats the previous mask.
            blocked=() if masks is None else masks[min(t, len(episode) - 1)].tolist(),
        )
        record = AgentInfoActionPairProto()
        encode(report, behavior_spec, record.agent_info)
        for field, actions in [
            (record.action_info.continuous_actions, episode.continuous),
            (record.action_info.discrete_actions, episode.discrete),
        ]:
            field.extend(actions[t - 1].tolist() if t else [0] * actions.shape[1])
        yield record
