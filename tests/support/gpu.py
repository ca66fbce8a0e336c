"""PyTorch and Triton for the tests of the shipped series: on a GPU where there is one, else on the CPU.

Triton chooses its interpreter as it is first imported, so every test module imports it through here.
"""

import os

import pytest

from support.upstream import require

torch = require("torch")
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
os.environ.setdefault("TRITON_INTERPRET", "0" if GPU else "1")
triton = require("triton")

needs_gpu = pytest.mark.skipif(not GPU, reason="needs a GPU")


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))
