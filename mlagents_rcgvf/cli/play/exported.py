"""Runs an exported ONNX model with the inputs and outputs that Unity uses."""

from pathlib import Path
from typing import Any

import torch  # noqa: F401 - Under conda, torch may fail to load once onnxruntime has.

# isort: split
import numpy as np
import onnxruntime
from mlagents_envs.base_env import ActionTuple, BehaviorSpec, DecisionSteps

from mlagents_rcgvf.errors import UserError


class ExportedPolicy:
    def __init__(self, path: Path, spec: BehaviorSpec, seed: int, deterministic: bool = False):
        onnxruntime.set_seed(seed)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3  # ML-Agents declares a batch of 1 for some outputs.
        try:
            self._session = onnxruntime.InferenceSession(str(path), options)
        except Exception as error:  # onnxruntime's errors have no common base of their own.
            raise UserError(f"Could not load {path}: {error}") from None
        self._spec = spec
        self._prefix = "deterministic_" * deterministic
        self._input_shapes = {node.name: node.shape[1:] for node in self._session.get_inputs()}
        self._output_names = [node.name for node in self._session.get_outputs()]
        self._memories: dict[int, np.ndarray] = {}
        self._require_matching_spec(path)

    def act(self, steps: DecisionSteps) -> ActionTuple:
        ids = steps.agent_id.tolist()
        feed = {f"obs_{i}": obs for i, obs in enumerate(steps.obs)}
        feed["action_masks"] = np.ones((len(ids), sum(self._spec.action_spec.discrete_branches)))
        if steps.action_mask:
            feed["action_masks"] = ~np.concatenate(steps.action_mask, axis=1)
        if "recurrent_in" in self._input_shapes:
            zero_memory = np.zeros(self._input_shapes["recurrent_in"])
            feed["recurrent_in"] = np.stack(
                [self._memories.get(agent_id, zero_memory) for agent_id in ids]
            )
        outputs = self._run_model({name: feed[name] for name in self._input_shapes})
        if "recurrent_in" in self._input_shapes:
            self._memories.update(zip(ids, outputs["recurrent_out"].reshape(len(ids), 1, -1)))
        kinds = ("continuous", "discrete")
        no_actions = np.empty((len(ids), 0))
        return ActionTuple(
            *(outputs.get(f"{self._prefix}{kind}_actions", no_actions) for kind in kinds)
        )

    def forget(self, agent: int) -> None:
        self._memories.pop(agent, None)

    def _run_model(self, feed: dict[str, Any]) -> dict[str, np.ndarray]:
        floats = {name: np.asarray(value, np.float32) for name, value in feed.items()}
        return dict(zip(self._output_names, self._session.run(None, floats)))

    def _require_matching_spec(self, path: Path) -> None:
        outputs = self._run_model(
            {name: np.ones([1, *shape]) for name, shape in self._input_shapes.items()}
        )
        model_spec = (
            [tuple(shape) for name, shape in self._input_shapes.items() if name.startswith("obs_")],
            int(np.sum(outputs.get("continuous_action_output_shape", 0))),
            tuple(np.ravel(outputs.get("discrete_action_output_shape", ())).astype(int).tolist()),
        )
        sensors, actions = self._spec
        env_spec = (
            [tuple(map(int, sensor.shape)) for sensor in sensors],
            actions.continuous_size,
            tuple(map(int, actions.discrete_branches)),
        )
        if model_spec != env_spec:
            raise UserError(
                f"{path} does not fit this environment. Its sensors, continuous actions and "
                f"branches are {model_spec}, and the environment's are {env_spec}. Check --env."
            )
