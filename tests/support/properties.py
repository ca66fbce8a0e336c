"""Property tests, which run briefly by default and at full length among the `slow` tests."""

import inspect

import pytest
from hypothesis import given, settings


def for_all(*strategies, examples, **named):
    """Like Hypothesis's `given`. The slow run tries `examples` cases, and the default run a fifth of them."""

    def decorate(test):
        @pytest.mark.parametrize("count", [examples // 5, pytest.param(examples, marks=pytest.mark.slow)])
        def run(count, **fixtures):
            settings(max_examples=count)(given(*strategies, **named)(test))(**fixtures)

        # pytest reads the fixtures from the signature, and `given` has taken the drawn arguments out of it.
        wanted = ["count", *inspect.signature(given(*strategies, **named)(test)).parameters]
        run.__signature__ = inspect.Signature([inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY) for x in wanted])
        return run

    return decorate
