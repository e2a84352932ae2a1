import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ship_detector.engine.boxes import canonical, envelopes
from ship_detector.engine.metrics import Comparison, Ranking, at_least, score_by_class, score_by_size
from ship_detector.training.verdict import choose_confidence, judge

EVERY = at_least(0)


def at(*places, length=40):
    return np.array([[x, 0, length, 10, 0] for x in places], float).reshape(-1, 5)


def image_of(found, scores, truth, difficult=(), classes=None, true_classes=None):
    classes, true_classes = (
        np.array(classes or [""] * len(found), str),
        np.array(true_classes or [""] * len(truth), str),
    )
    return Comparison(found, np.array(scores), classes, truth, np.isin(range(len(truth)), difficult), true_classes)


def test_a_worked_example():
    # A hit, a duplicate, a difficult ship, a hit at IoU 0.63, and a ship that is missed.
    result = Ranking([image_of(at(0, 1, 300, 109), [0.9, 0.8, 0.7, 0.6], at(0, 100, 200, 300), [3])]).score(0.75)
    ap50, ap_first_only = (34 + 33 * 2 / 3) / 101, 34 / 101
    assert (result.ships, result.precision, result.false_alarms) == (3, 0.5, 1)
    assert [result.recall, result.ap50] == pytest.approx([1 / 3, ap50])
    assert result.ap50_95 == pytest.approx((3 * ap50 + 7 * ap_first_only) / 10)
    assert [result.best_f1, result.best_confidence] == pytest.approx([2 / 3, 0.6])


def test_length_and_axis_errors_know_that_a_box_has_no_bow():
    found, truth = np.array([[0, 0, 44, 10, np.radians(178)]]), np.array([[0, 0, 40, 10, np.radians(1)]])
    result = Ranking([image_of(found, [0.9], truth)]).score(0.5)
    assert [result.length_error, result.axis_error_deg] == pytest.approx([0.1, 3])


def test_short_boxes_can_be_left_out():
    image = image_of(np.vstack([at(500), at(0, length=120)]), [0.9, 0.8], np.vstack([at(0, length=120), at(900)]))
    assert Ranking([image], at_least(100)).score(0.5).ap50 == 1 > Ranking([image]).score(0.5).ap50


def test_nothing_found_scores_nothing():
    result = Ranking([image_of(at(), [], at(0))]).score(0.5)
    assert (result.ap50, result.length_error) == (0, None)


def test_a_ship_of_no_known_class_is_neither_right_nor_wrong():
    image = image_of(at(0, 100, 200), [0.9, 0.8, 0.7], at(0, 100, 200), (), ["tug", "tug", "tug"], ["", "tug", "ferry"])
    table = score_by_class([image], 0.5, EVERY)
    assert (table["tug"].ap50, table["tug"].false_alarms, table["ferry"].ap50, set(table)) == (
        1,
        1,
        0,
        {"tug", "ferry"},
    )


def upright_images(seed, names):
    rng = np.random.default_rng(seed)
    for count in rng.integers(0, 40, 8):
        sides = np.exp(rng.uniform(2, 5.3, (count, 1))) * rng.uniform(0.4, 1, (count, 2))
        truth = np.column_stack([rng.uniform(0, 500, (count, 2)), sides, np.zeros(count)])
        true_classes, picks = rng.choice(names, count), rng.integers(0, max(count, 1), 3 * count // 2)
        found = truth[picks] + rng.normal(0, 0.08, (len(picks), 5)) * truth[picks][:, [2, 3, 2, 3, 4]]
        classes = np.where(rng.random(len(picks)) < 0.8, true_classes[picks], rng.choice(names, len(picks)))
        yield Comparison(
            canonical(found), rng.random(len(picks)), classes, canonical(truth), np.zeros(count, bool), true_classes
        )


def coco_results(images, names):
    def annotations(image, boxes, classes):
        for (left, top, right, bottom), name in zip(envelopes(boxes).tolist(), classes):
            box = [left, top, right - left, bottom - top]
            yield {
                "image_id": image,
                "category_id": names.index(name),
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }

    labels = [
        each for index, image in enumerate(images) for each in annotations(index, image.truth, image.true_classes)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(images))],
        "categories": [{"id": index} for index in range(len(names))],
        "annotations": [{**each, "id": number} for number, each in enumerate(labels, 1)],
    }
    truth.createIndex()
    found = [
        {**each, "score": score}
        for index, image in enumerate(images)
        for each, score in zip(annotations(index, image.boxes, image.classes), image.scores)
    ]
    evaluation = COCOeval(truth, truth.loadRes(found), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., -1], evaluation.eval["recall"][..., -1]


def assert_same(scores, precision, recall):
    theirs = [precision[0].mean(), precision.mean(), recall.mean()]
    assert [scores.ap50, scores.ap50_95, scores.ar50_95] == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_upright_boxes_score_as_in_pycocotools(seed):
    images = list(upright_images(seed, ["ship"]))
    precision, recall = coco_results(images, ["ship"])
    tables = [Ranking(images).score(0.5), *score_by_size(images, 0.5, EVERY).values()]
    assert len(tables) == 4 and 0.1 < tables[0].ap50_95 < 0.6
    for size, scores in enumerate(tables):
        assert_same(scores, precision[..., 0, size], recall[..., 0, size])

    names = ["barge", "ferry", "tug"]
    images = list(upright_images(seed, names))
    precision, recall = coco_results(images, names)
    for index, name in enumerate(names):
        assert_same(score_by_class(images, 0.5, EVERY)[name], precision[..., index, 0], recall[..., index, 0])


def finding(found, ships):
    places = np.arange(ships) * 200
    return Ranking([image_of(at(*places[found]), np.linspace(0.9, 0.5, len(places[found])), at(*places))])


@pytest.mark.parametrize(
    ("before", "after", "ships", "kind", "words"),
    [
        (slice(50), slice(90), 100, "better", "is better"),
        (slice(90), slice(50), 100, "worse", "is worse"),
        (slice(51), slice(50, None), 100, "unclear", "scored worse"),
        (slice(3), slice(12), 12, "too-few", "too small to tell"),
        (slice(12), slice(3), 12, "too-few", "which is worse"),
    ],
)
def test_the_verdict_claims_no_more_than_the_ships_show(before, after, ships, kind, words):
    verdict = judge(finding(before, ships), finding(after, ships))
    assert verdict.kind == kind and words in verdict.text


def test_the_confidence_lies_between_the_false_alarms_and_the_ships():
    places = np.arange(40) * 200
    image = image_of(at(*places), [0.8] * 20 + [0.4] * 20, at(*places[:20]))
    assert choose_confidence([Ranking([image])], 0.11) == pytest.approx(0.6, abs=0.015)
    assert choose_confidence([finding(slice(3), 3)], 0.11) == choose_confidence([finding(slice(0), 30)], 0.11) == 0.11
