"""An image that is too small for its encoder ends a run with a traceback that names no setting.

The check is `ModelUtils._check_resolution_for_encoder` in `torch_entities/utils.py`.
"""

from collections.abc import Callable

from mlagents.trainers.exception import UnityTrainerException
from mlagents.trainers.settings import EncoderType
from mlagents.trainers.torch_entities.utils import ModelUtils

from mlagents_rcgvf.compat import wrap
from mlagents_rcgvf.errors import UserError


def install() -> None:
    parameters = "height width vis_encoder_type"
    wrap(ModelUtils, "_check_resolution_for_encoder", parameters, _check_resolution)


def _check_resolution(
    original: Callable, height: int, width: int, vis_encoder_type: EncoderType
) -> None:
    try:
        original(height, width, vis_encoder_type)
    except UnityTrainerException:
        minimums = ModelUtils.MIN_RESOLUTION_FOR_ENCODER
        usable = [encoder.value for encoder, side in minimums.items() if side <= min(height, width)]
        raise UserError(
            f"An image of {width}x{height} pixels is too small for 'vis_encode_type: "
            f"{vis_encoder_type.value}', which needs {minimums[vis_encoder_type]} on each side. "
            f"Set vis_encode_type to {' or '.join(usable)} in the behavior's network_settings, and "
            "in those of any curiosity, rnd or gail signal."
        ) from None
