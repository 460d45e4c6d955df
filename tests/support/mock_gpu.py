"""Makes CPU tensors obey CUDA's rules about devices, for a machine with no GPU.

A tensor is "on the GPU" when its storage is marked. As under CUDA, it cannot meet a CPU tensor in
one operation or become a numpy array, and a move between the devices is a copy.
"""

import threading

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._device import DeviceContext, _device_constructors

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
PROPERTIES = {
    Tensor.device.__get__: (CPU, GPU),
    Tensor.is_cpu.__get__: (True, False),
    Tensor.is_cuda.__get__: (False, True),
}
TAKES_BOTH = {"copy_", "view_as", "expand_as", "__deepcopy__", "_has_compatible_shallow_copy_type"}


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def tensors(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors(*value)
    return found


def placed(tensor, gpu, source):
    """`tensor` on a device. It is copied if it would share the memory of `source` elsewhere."""
    if isinstance(source, Tensor) and on_gpu(source) == gpu and on_gpu(tensor) == gpu:
        return tensor
    if source is not None and (gpu or on_gpu(tensor)):
        tensor = tensor.clone()
    if gpu:
        tensor.untyped_storage().on_gpu = True
    return tensor


def default_device():
    modes = [m for m in _get_current_function_mode_stack() if isinstance(m, DeviceContext)]
    return modes[-1].device if modes else None


def move(name, tensor, *args, **kwargs):
    gpu = on_gpu(tensor) and name != "cpu"
    kept = []
    for value in (*args, kwargs.pop("device", None)):
        if isinstance(value, Tensor):
            gpu = on_gpu(value)
            kept.append(value.dtype)
        elif isinstance(value, str | torch.device):
            gpu = torch.device(value).type == "cuda"
        elif isinstance(value, torch.dtype):
            kept.append(value)
    kwargs.setdefault("dtype", kept[0] if kept else tensor.dtype)
    return placed(tensor.to(**kwargs), gpu, tensor)


def call(function, args, kwargs):
    name = getattr(function, "__name__", "")
    if function in PROPERTIES:
        return PROPERTIES[function][on_gpu(args[0])]
    if name in ("to", "cpu"):
        return move(name, *args, **kwargs)
    if name in ("numpy", "__array__") and on_gpu(args[0]):
        raise TypeError("A GPU tensor cannot become a numpy array.")
    if name in ("_parse_to", "__set__", "backward"):
        return function(*args, **kwargs)
    if function in _device_constructors() and kwargs.get("device") is None:
        kwargs["device"] = default_device()
    if kwargs.get("device") is not None:
        gpu = torch.device(kwargs["device"]).type == "cuda"
        source = args[0] if name == "as_tensor" else None
        return placed(function(*args, **kwargs | {"device": CPU}), gpu, source)

    inputs = tensors(*args, *kwargs.values())
    if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):  # An index may be on the CPU.
        inputs = tensors(args[0], args[2:])
    elif name in TAKES_BOTH:
        inputs = inputs[:1]
    gpu = any(map(on_gpu, inputs))
    writes = name.endswith("_") and not name.endswith("__")
    if gpu and any(not on_gpu(x) and (x.dim() or (writes and x is args[0])) for x in inputs):
        raise RuntimeError(f"{name} got tensors on both the CPU and the GPU.")
    result = function(*args, **kwargs)
    for tensor in tensors(result) if gpu else ():
        tensor.untyped_storage().on_gpu = True
    return result


class MockGPU(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return call(func, args, dict(kwargs or {}))


def install():
    """For the rest of the process and its new threads. Train with `--torch-device cuda`."""
    start = threading.Thread._bootstrap_inner

    def start_mocked(thread):
        MockGPU().__enter__()
        start(thread)

    threading.Thread._bootstrap_inner = start_mocked
    MockGPU().__enter__()
    torch.cuda.get_rng_state = lambda device: None
    torch.cuda.set_rng_state = lambda state, device: None
