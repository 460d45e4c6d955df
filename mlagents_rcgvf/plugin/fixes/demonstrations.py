"""One unusable `.demo` file ends a run with a traceback that does not name the file.

`demo_loader.load_demonstration` parses the metadata at the end of an empty recording as a step, and
`demo_to_buffer` compares only the first file with the behavior. For valid files, the replacement
returns the same buffer as the original.
"""

from collections.abc import Callable

from mlagents.trainers.buffer import AgentBuffer
from mlagents.trainers.demo_loader import make_demo_buffer
from mlagents.trainers.torch_entities.components.bc import module as behavioral_cloning
from mlagents.trainers.torch_entities.components.reward_providers import gail_reward_provider
from mlagents_envs.base_env import BehaviorSpec

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.rollouts.demonstrations import read_recordings

PARAMETERS = "file_path sequence_length expected_behavior_spec"


def install() -> None:
    for module in (behavioral_cloning, gail_reward_provider):  # Each imports the function by name.
        wrap(module, "demo_to_buffer", PARAMETERS, _load_buffer)


def _load_buffer(
    original: Callable, file_path: str, sequence_length: int, expected_behavior_spec: BehaviorSpec
) -> tuple[BehaviorSpec, AgentBuffer]:
    spec = expected_behavior_spec
    records = [record for file in read_recordings(file_path, spec) for record in file.records]
    return spec, make_demo_buffer(records, spec, sequence_length)
