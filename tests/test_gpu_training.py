"""What a long training on a GPU adds: a teacher, drawing in processes, and whole-batch geometry. All on the CPU."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ship_detector.engine.boxes import iou
from ship_detector.engine.cards import DEFAULT_MODEL
from ship_detector.engine.errors import ModelError
from ship_detector.training.base import Base
from ship_detector.training.batch import Batch
from ship_detector.training.crops import Crop
from ship_detector.training.feeding import Feeder, drawing_processes
from ship_detector.training.look_loss import sampled_iou
from ship_detector.training.loss import network_loss
from ship_detector.training.networks.registry import build_network
from ship_detector.training.networks.second_look import cut_chips, cut_chips_of_batch
from ship_detector.training.recipes import SCRATCH
from ship_detector.training.sampling import CropSampler
from ship_detector.training.synthetic import draw_harbour
from support import scene_of, working

SHIPS = np.array([[150, 150, 60, 16, 0.5], [450, 300, 30, 10, 2]], float)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux draws in processes")
boxes = st.tuples(*(st.floats(*span) for span in [(-15, 15), (-15, 15), (20, 80), (5, 20), (0, 3.14)]))


@given(boxes, boxes)
def test_the_sampled_overlap_is_close_to_the_true_one(first, second):
    sampled = sampled_iou(torch.tensor([first]), torch.tensor([second]))
    assert sampled.item() == pytest.approx(iou(np.array([first]), np.array([second]))[0], abs=0.04)


def test_chips_of_a_batch_are_those_of_each_image():
    torch.manual_seed(0)
    images, owners = torch.rand(3, 3, 64, 96), torch.tensor([2, 0, 1, 2])
    places = torch.tensor([[40, 30, 30, 9, 0.4], [90, 60, 50, 20, 2], [5, 5, 12, 4, 1], [50, 20, 20, 8, 3]])
    expected = torch.cat([cut_chips(images[owner][None], box[None]) for owner, box in zip(owners, places)])
    torch.testing.assert_close(cut_chips_of_batch(images, owners, places), expected, atol=1e-4, rtol=0)


@on_linux
def test_processes_draw_what_threads_draw_and_learn_of_mistakes():
    def first_batches(processes):
        sampler = CropSampler([working(scene_of(SHIPS))], replace(SCRATCH, batch=8, crop_px=64), 0)
        sampler.remember_mistakes(np.array([[0, 700, 500, 1, 12, 30]]))
        with ThreadPoolExecutor(1) as readers, closing(Feeder(sampler).batches(5, readers, processes)) as batches:
            return [next(batches) for _ in range(3)]

    torch.testing.assert_close(first_batches(2), first_batches(0))


@on_linux
def test_processes_draw_only_for_a_gpu_and_from_pixels_in_memory(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    held, streamed = ([working(scene_of(SHIPS), room=room)] for room in (1e8, 1e5))
    gpu, cpu = torch.device("cuda"), torch.device("cpu")
    assert [drawing_processes(*case) for case in [(held, gpu), (held, cpu), (streamed, gpu)]] == [7, 0, 0]


def test_a_teacher_teaches_a_boat_that_has_no_label():
    pixels, truth = draw_harbour()
    left, top = truth[-5, :2].astype(int) - 96
    crop = replace(Crop.empty(192), pixels=pixels[top : top + 192, left : left + 192])
    crop.labelled_from_px[:], crop.owners[:] = np.inf, 0
    torch.manual_seed(0)
    student = build_network(DEFAULT_MODEL)

    def push_on_scores(teacher):
        total, _ = network_loss(student, teacher, Batch.of([crop]), SCRATCH, [1])
        gradients = torch.autograd.grad(total, [branch[-1].bias for branch in student.head.branches])
        return -sum(gradient[-1] for gradient in gradients)

    assert push_on_scores(None) == 0
    assert push_on_scores(Base(DEFAULT_MODEL).teacher(DEFAULT_MODEL).trained_network()) > 0


@pytest.mark.parametrize(
    ("student", "teacher", "cause"), [("yolo11n", DEFAULT_MODEL, "strides"), (DEFAULT_MODEL, "yolo11s", "no weights")]
)
def test_a_teacher_that_cannot_teach_is_refused(student, teacher, cause):
    with pytest.raises(ModelError, match=cause):
        Base(student).teacher(teacher)
