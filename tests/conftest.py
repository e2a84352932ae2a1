import pytest
from hypothesis import Phase, settings

from ship_detector.engine import pipeline
from ship_detector.engine.gdal_session import configure_gdal
from ship_detector.training.synthetic import write_harbour
from support import BrightnessDetector

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.generate]
)
settings.load_profile("seeded")
configure_gdal()


@pytest.fixture
def exact_detector(monkeypatch):
    """Puts a detector with known answers in the pipeline, to test what surrounds the network."""
    monkeypatch.setattr(pipeline, "OnnxDetector", BrightnessDetector)


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("harbour") / "harbour.tif"
    write_harbour(str(path))
    return path
