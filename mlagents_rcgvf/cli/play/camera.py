"""Extracts a displayable image from an agent's visual observations."""

import math
import re
from collections.abc import Sequence

import numpy as np
from mlagents_envs.base_env import ObservationSpec

STACKED_SENSOR_NAME = re.compile(r"StackingSensor_size(\d+)_")  # As Unity names it.
GRAY_CHANNELS, RGB_CHANNELS = 1, 3


def extract_camera_image(
    specs: Sequence[ObservationSpec], obs: Sequence[np.ndarray]
) -> np.ndarray | None:
    """Return the newest frame of the largest gray or RGB sensor, as uint8 [height, width, 3]."""
    frames = []
    for spec, values in zip(specs, obs):
        stacked = STACKED_SENSOR_NAME.match(spec.name or "")
        channels = len(values) // int(stacked[1]) if stacked else len(values)
        if values.ndim == 3 and channels in (GRAY_CHANNELS, RGB_CHANNELS):
            frames.append(values[-channels:])
    if not frames:
        return None
    frame = max(frames, key=lambda frame: math.prod(frame.shape[1:]))
    pixels = np.rint(frame.clip(0, 1) * 255).astype(np.uint8)
    return np.repeat(pixels, RGB_CHANNELS // len(frame), 0).transpose(1, 2, 0)
