"""Compile Triton kernels ahead of time, for a device that need not be here."""

import inspect
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import torch

_TYPES = {torch.float16: "*fp16", torch.bfloat16: "*bf16", torch.float32: "*fp32", torch.int32: "*i32"}
_TYPES |= {int: "i32", float: "fp32"}


class Recorder:
    """Takes a kernel's place, and adds each launch to `launches` as (kernel, grid, arguments by name)."""

    def __init__(self, kernel, launches):
        self.kernel, self.launches = kernel, launches

    def __getitem__(self, grid):
        names = inspect.signature(self.kernel.fn).parameters
        return lambda *args, **named: self.launches.append(
            (self.kernel, grid, dict(zip(names, args, strict=False)) | named)
        )


def shared_memory(capability, cache, record, *calls):
    """The bytes of shared memory of each launch that `record(*call)` gives, for each of the calls.

    It runs in a process of its own, since Triton cannot compile where its interpreter is on.
    """
    with (
        patch.dict(os.environ, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(cache)),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(_compile_all, capability, record, calls).result()


def _compile_all(capability, record, calls):
    return [_compile(kernel, arguments, capability) for call in calls for kernel, _, arguments in record(*call)]


def _compile(kernel, arguments, capability):
    from triton import compile as compile_kernel
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    signature, constants, aligned = {}, {}, {}
    for parameter in kernel.params:
        value = arguments.pop(parameter.name)
        # Specialise as a real launch does. Only aligned loads are pipelined, and the pipeline takes memory.
        specialised = type(value) is int and not parameter.do_not_specialize
        if parameter.is_constexpr or value is None or (specialised and value == 1):
            signature[parameter.name], constants[parameter.name] = "constexpr", value
            continue
        signature[parameter.name] = _TYPES[getattr(value, "dtype", type(value))]
        if torch.is_tensor(value) or (specialised and value % 16 == 0):
            aligned[parameter.num,] = [["tt.divisibility", 16]]
    source = ASTSource(kernel, signature, constants, aligned)
    return compile_kernel(source, GPUTarget("cuda", capability, 32), arguments).metadata.shared
