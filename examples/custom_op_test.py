"""Property-test an op of your own, and watch a wrong rule shrink to a minimal example.

Run it with python to see both, or with pytest for the first. It needs Hypothesis.
"""

import numpy as np
from hypothesis import given, settings

import tinygrad_slp as tg
from tinygrad_slp.testing import gradcheck, strategies

# a·sin(b), with one rule for each input.
wave = tg.Op(
    "wave",
    lambda a, b: a * np.sin(b),
    lambda g, out, a, b: g * np.sin(b),
    lambda g, out, a, b: g * a * np.cos(b),
)


@settings(deadline=None, derandomize=True)
@given(strategies.broadcastable(2, max_side=3))
def test_wave(inputs):
    assert gradcheck(wave, inputs)


# The same op, but its second rule forgets the factor a.
careless = tg.Op("careless", wave.forward, wave.rules[0], lambda g, out, a, b: g * np.cos(b))


@settings(deadline=None, derandomize=True)
@given(strategies.broadcastable(2, max_side=3))
def check_careless(inputs):
    assert gradcheck(careless, inputs)


if __name__ == "__main__":
    test_wave()
    print("wave passes.")
    try:
        check_careless()
    except AssertionError as error:
        print("careless fails.", error, *error.__notes__, sep="\n")
