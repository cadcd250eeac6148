"""What every kind of intent comes down to."""

import math
from typing import NamedTuple

import numpy as np

PASSED_M = 0.7  # a place this near has as good as been reached
STRETCH_M = np.arange(0, 2.8, 0.1)


class Wish(NamedTuple):
    """An intent at one moment: the next stretch of line to fly, as x + iy in the body's frame, and an altitude."""

    line: np.ndarray
    altitude_m: float
    left_m: float = math.inf  # to where it is to stop
    sloping: bool = False  # whether the altitude only stands for a steady climb or descent
    vertical: bool = False  # whether the line is to be flown only to get clear of what is above or below
