"""Triton chooses its interpreter as it is first imported, so every test module imports it through here."""

import os

from support.upstream import require


def require_triton():
    if not require("torch").cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    return require("triton")
