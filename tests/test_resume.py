import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from ship_detector.engine.pipeline import run_job
from ship_detector.engine.protocol import STOPPED, Job, Progress
from ship_detector.training.synthetic import draw_harbour
from support import ROOT, Outcome, command, layer_metadata, paint, read_layer, write_raster


@pytest.fixture
def fleet(tmp_path):
    boats = [[60 + 97 * column, 50 + 83 * row, 50, 14, row] for row in range(9) for column in range(11)]
    return write_raster(tmp_path / "fleet.tif", paint([*boats, [600, 950, 700, 90, 0.1]], (1150, 1150)))


def interrupt(raster, path, after, action=None):
    steps = []

    def report(event):
        steps.extend([event] if isinstance(event, Progress) else [])
        if len(steps) == after and isinstance(event, Progress):
            if not action:
                raise KeyboardInterrupt
            action()

    return run_job(Job([str(raster)], str(path)), report)


@pytest.mark.parametrize("after", [1, 3, 7, 9, 10])
def test_a_run_stopped_at_any_step_resumes_to_the_same_result(after, fleet, tmp_path, exact_detector, monkeypatch):
    monkeypatch.setattr("ship_detector.engine.resumable.SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        interrupt(fleet, tmp_path / "a.gpkg", after)
    (journal,) = (tmp_path / "a.gpkg.incomplete").iterdir()
    assert layer_metadata(journal, "ships")["complete"] == "no" and not (tmp_path / "a.gpkg").exists()
    assert "other imagery or settings" in Outcome(fleet, tmp_path / "a.gpkg", resume=True, confidence=0.6).errors
    resumed = Outcome(fleet, tmp_path / "a.gpkg", resume=True)
    assert "Carrying on" in resumed.log
    assert resumed.ships == Outcome(fleet, tmp_path / "b.gpkg").ships and len(resumed.ships) == 100
    assert read_layer(tmp_path / "a.gpkg", "ships_searched") == read_layer(tmp_path / "b.gpkg", "ships_searched")


def test_another_search_leaves_an_unfinished_one_alone(fleet, tmp_path, exact_detector):
    with pytest.raises(KeyboardInterrupt):
        interrupt(fleet, tmp_path / "a.gpkg", 7)
    assert Outcome(fleet, tmp_path / "a.gpkg", min_length_m=100).ok
    assert "Carrying on" in Outcome(fleet, tmp_path / "a.gpkg", overwrite=True).log
    assert not (tmp_path / "a.gpkg.incomplete").exists()


def test_two_runs_on_one_output_do_not_double_the_ships(fleet, tmp_path, exact_detector, monkeypatch):
    monkeypatch.setattr("ship_detector.engine.resumable.SAVE_SECONDS", 0)

    def rival():
        with pytest.raises(KeyboardInterrupt):
            interrupt(fleet, tmp_path / "a.gpkg", 4)

    assert not interrupt(fleet, tmp_path / "a.gpkg", 5, rival)
    assert len(Outcome(fleet, tmp_path / "a.gpkg", resume=True).ships) == 100


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    path = write_raster(tmp_path_factory.mktemp("tall") / "tall.tif", np.vstack([draw_harbour()[0][:, :500]] * 12))
    return path, Outcome(path, path.with_suffix(".gpkg")).ships


@pytest.mark.parametrize("stop", ["kill", "close"])
def test_a_killed_or_abandoned_worker_resumes(stop, tall, tmp_path):
    words, pipe = [sys.executable, "-m", "engine.worker"], subprocess.PIPE
    with subprocess.Popen(words, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as worker:
        print(Job([str(tall[0])], str(tmp_path / "a.gpkg")).to_json(), file=worker.stdin, flush=True)
        next(line for line in worker.stdout if json.loads(line).get("ships"))
        worker.kill() if stop == "kill" else worker.stdin.close()
        assert worker.wait() == (-signal.SIGKILL if stop == "kill" else STOPPED)
    resumed = command("detect", tall[0], "--output", tmp_path / "a.gpkg", "--resume")
    assert resumed.returncode == 0 and "Carrying on" in resumed.stdout
    assert read_layer(tmp_path / "a.gpkg") == tall[1]
