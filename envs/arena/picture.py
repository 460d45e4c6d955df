"""An area seen from above, with +x to the right and +z at the top."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from rcgvf_envs.arena.bodies import Body

LONG_SIDE = 320  # In pixels.
FLOOR, AGENT = "#f2f0ea", "#1565c0"
ARROW = np.array([[0, 7], [5, -5], [0, -2], [-5, -5]])  # The agent, as pixels (right, ahead).


class TopView(NamedTuple):
    width: float  # In metres along x, centred on the origin.
    depth: float  # Along z.
    colours: Mapping[int, str]  # By tag.

    def locate(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Points of the floor as (right, down) in 0..1, on a new last axis."""
        return np.stack([0.5 + x / self.width, 0.5 - z / self.depth], axis=-1)

    def draw(self, agent: Body, scene: np.ndarray) -> np.ndarray:
        scale = LONG_SIDE / max(self.width, self.depth)
        size = round(self.width * scale), round(self.depth * scale)
        image = Image.new("RGB", size, FLOOR)
        pen = ImageDraw.Draw(image)
        boxes = scene[scene["present"]]
        x, z, half_x, half_z = (boxes[field] for field in ("x", "z", "half_x", "half_z"))
        corners = [self.locate(x + side * half_x, z - side * half_z) * size for side in (-1, 1)]
        for rectangle, tag in zip(np.hstack(corners).tolist(), boxes["tag"]):
            pen.rectangle(rectangle, self.colours[tag])
        yaw = np.radians(agent["yaw"])
        turned = ARROW @ [[np.cos(yaw), np.sin(yaw)], [np.sin(yaw), -np.cos(yaw)]]
        pen.polygon((self.locate(agent["x"], agent["z"]) * size + turned).ravel().tolist(), AGENT)
        return np.array(image)
