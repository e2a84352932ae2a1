"""A batch on a Dask cluster of its own, on loopback."""

import os
import shutil
import signal
import socket

import distributed
import pytest

from ship_detector.engine import cluster as engine_cluster
from ship_detector.engine.pipeline import run_job
from ship_detector.engine.protocol import Failure, Job, Progress, Written
from support import Outcome, layer_metadata, read_layer


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    scratch = str(tmp_path_factory.mktemp("dask"))
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=scratch, **options) as running:
        yield running


def test_a_cluster_that_loses_a_worker_gives_the_same_results(cluster, harbour, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere
    rasters = [shutil.copy(harbour, f"{index}.tif") for index in range(6)]
    (tmp_path / "bad.tif").write_text("no raster")
    victims, events = [next(iter(cluster.workers.values())).pid], []

    def kill_a_worker_once(event):
        events.append(event)
        if isinstance(event, Progress) and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    job = Job([*rasters, "bad.tif"], "results/", device="cpu", resume=True, scheduler=cluster.scheduler_address)
    assert not run_job(job, kill_a_worker_once) and not victims
    assert [event.text[:31] for event in events if isinstance(event, Failure)] == ["bad.tif: Cannot read the raster"]
    for raster in (rasters[0], rasters[-1]):
        local, result = Outcome(raster, tmp_path / f"{raster}.gpkg"), tmp_path / "results" / f"{raster[0]}.gpkg"
        assert read_layer(result) == local.ships and layer_metadata(result) == layer_metadata(local.output)
    assert sorted(path.name for path in (tmp_path / "results").iterdir()) == [f"{index}.gpkg" for index in range(6)]

    (tmp_path / "results" / "3.gpkg").unlink()
    run_job(job, (events := []).append)
    assert [event.path[-6:] for event in events if isinstance(event, Written) and event.ships] == ["3.gpkg"]


def test_a_scheduler_that_does_not_answer(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_cluster, "WAIT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        job = Job([str(harbour)], str(tmp_path / "a.gpkg"), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
        assert not run_job(job, (events := []).append)
    assert "Cannot use the Dask cluster" in events[-1].text
