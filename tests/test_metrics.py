import numpy as np
import pytest

from ship_detector.engine.metrics import Comparison, score


def at(*places, length=40):
    return np.array([[x, 0, length, 10, 0] for x in places], float).reshape(-1, 5)


def test_a_worked_example():
    # A hit, a duplicate, a difficult ship, a hit at IoU 0.63, and a ship that is missed.
    image = Comparison(at(0, 1, 300, 109), np.array([0.9, 0.8, 0.7, 0.6]), at(0, 100, 200, 300), np.arange(4) == 3)
    result = score([image], 0.75)
    ap50, ap_first_only = (34 + 33 * 2 / 3) / 101, 34 / 101
    assert (result.ships, result.precision, result.false_alarms) == (3, 0.5, 1)
    assert [result.recall, result.ap50] == pytest.approx([1 / 3, ap50])
    assert result.ap50_95 == pytest.approx((3 * ap50 + 7 * ap_first_only) / 10)
    assert [result.best_f1, result.best_confidence] == pytest.approx([2 / 3, 0.6])


def test_short_boxes_can_be_left_out():
    found, truth = np.vstack([at(500), at(0, length=120)]), np.vstack([at(0, length=120), at(900)])
    image = Comparison(found, np.array([0.9, 0.8]), truth, np.zeros(2, bool))
    assert score([image], 0.5, shortest_px=100).ap50 == 1 > score([image], 0.5).ap50


def test_nothing_found_scores_nothing():
    assert score([Comparison(at(), np.zeros(0), at(0), np.zeros(1, bool))], 0.5).ap50 == 0
