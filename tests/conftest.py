import pytest
from hypothesis import Phase, settings

from ship_detector.engine.boxes import polygons
from ship_detector.engine.detectors import loaded
from ship_detector.engine.gdal_session import configure_gdal
from ship_detector.training.synthetic import CRS, ORIGIN, PIXEL_SIZE_M, draw_harbour, write_harbour
from support import BrightnessDetector, on_map, write_layer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, phases=[Phase.generate]
)
settings.load_profile("seeded")
configure_gdal()


@pytest.fixture
def exact_detector(monkeypatch):
    """Puts a detector with known answers in the pipeline, to test what surrounds the network."""
    monkeypatch.setattr(loaded, "OnnxDetector", BrightnessDetector)


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    path = tmp_path_factory.mktemp("harbour") / "harbour.tif"
    write_harbour(str(path))
    return path


@pytest.fixture(scope="session")
def harbour_labels(harbour):
    place = (CRS, (ORIGIN[0], PIXEL_SIZE_M, 0, ORIGIN[1], 0, -PIXEL_SIZE_M))
    return write_layer(harbour.with_name("labels.gpkg"), on_map(polygons(draw_harbour()[1]), place), CRS)
