import numpy as np
import pytest

from retrail.route.pacing import FREELY, Pacer


def test_skipped_moves_add_up_and_a_jolt_calls_for_a_look():
    pacer, grey, move = Pacer(), np.full((30, 40, 3), 100, np.uint8), np.array([0.05, 0, 0])
    dues = [pacer.due(grey, 0.1 * tick, move, move, FREELY) for tick in range(5)]
    assert [due is not None for due in dues] == [True, False, False, False, True]
    assert dues[-1][0][0] == pytest.approx(0.2)
    assert pacer.due(grey // 2, 0.5, move, move, FREELY)
