"""`export_policy_model` (torch_entities/model_serialization.py:164) takes torch's default exporter.

From torch 2.9 on, that one needs `onnxscript`, which cannot be installed beside ML-Agents.
"""

import inspect
import warnings
from typing import Any

import torch


def export(model: Any, inputs: Any, path: str, **options: Any) -> None:
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        options.setdefault("dynamo", False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # About the exporter that we ask for.
        warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size other")
        torch.onnx.export(model, inputs, path, **options)
