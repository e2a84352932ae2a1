import shutil
import zipfile

import pytest

from ship_detector.engine.cards import BUNDLED, locate_model
from ship_detector.engine.errors import ModelError
from ship_detector.plugin.library import Library

MODEL = BUNDLED / "lim-yolo-n"


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "models")


def test_a_model_goes_out_and_in_whole_but_for_its_report(library, tmp_path):
    name = library.add(MODEL / "card.json")
    (library.folder / name / "report.html").write_text("pictures of private imagery")
    library.export(name, tmp_path / "a.zip")
    twin = library.add(tmp_path / "a.zip")
    assert (name, twin, library.names()) == ("lim-yolo-n-2", "lim-yolo-n-3", [name, twin])
    files = {path.name: path.read_bytes() for path in (library.folder / twin).iterdir()}
    assert files == {path.name: path.read_bytes() for path in MODEL.iterdir()}


def test_a_bare_onnx_file_is_listed_by_its_name(library, tmp_path):
    name = library.add(shutil.copy(MODEL / "model.onnx", tmp_path / "their model.onnx"))
    assert locate_model(library.resolve(name)) == (library.folder / "their-model.onnx", None)
    library.remove(name)
    assert not library.names() and (tmp_path / "their model.onnx").exists()


def test_an_archive_decides_no_path(library, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../card.json", (MODEL / "card.json").read_text().replace('"lim-yolo-n"', '"../up"', 1))
        archive.writestr("../../model.onnx", b"weights")
        archive.writestr("../extra.py", "")
    assert library.add(tmp_path / "a.zip") == "up"
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    assert written == {"a.zip", "models/up/card.json", "models/up/model.onnx"}


@pytest.mark.parametrize("name", ["a.zip", "a.txt", "a.pt"])
def test_what_is_no_model_leaves_nothing_behind(name, library, tmp_path):
    (tmp_path / name).write_text("not a model")
    with pytest.raises(ModelError, match=name):
        library.add(tmp_path / name)
    assert not list(library.folder.iterdir())


@pytest.mark.parametrize("name", ["lim-yolo-n", "..", ""])
def test_only_the_analysts_own_models_can_be_removed(name, library):
    with pytest.raises(ModelError, match="not one of your models"):
        library.remove(name)
