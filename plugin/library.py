"""The analyst's own models. They live in the QGIS profile, so that upgrading the plugin keeps them."""

from __future__ import annotations

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..engine.cards import CARD_FILE, NETWORK_FILES, ONNX_FILE, bundled_models, locate_model
from ..engine.errors import ModelError
from ..engine.identity import TRAINED_IMAGERY

SHARED_FILES = (CARD_FILE, *NETWORK_FILES)  # not the report, which shows the imagery
MOST_BYTES = 2 * 10**9


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        folders = (card.parent for card in self.folder.glob(f"[!.]*/{CARD_FILE}"))
        return sorted((path.name for path in (*folders, *self.folder.glob("*.onnx"))), key=str.casefold)

    def resolve(self, name: str) -> str:
        """What the engine takes for a model's name. Any other text is left as it is."""
        return str(self.folder / name) if name in self.names() and name not in bundled_models() else name

    def before_learning(self, name: str, imagery: set[str]) -> str:
        """The model that this one was tuned from, if it was on this imagery. A held-out part is new to that one."""
        names = self.names()
        with suppress(ModelError):  # the training will say what is wrong with it
            while name in names and (card := locate_model(self.resolve(name))[1]):
                names.remove(name)
                base, learnt = card.training.get("base"), card.training.get(TRAINED_IMAGERY, ())
                if imagery.intersection(learnt) and base in (*names, *bundled_models()):
                    name = str(base)
        return name

    def free_path(self, wanted: str, suffix: str = "") -> Path:
        stem = re.sub(r"[^\w\-]+", "-", wanted).strip("-")[:60] or "model"
        taken = {name.casefold() for name in (*self.names(), *bundled_models())}
        names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        return self.folder / next(name for name in names if name.casefold() not in taken)

    def add(self, source: Path) -> str:
        """From a zip file, a model folder or one of its files, or an ONNX file. Returns its name here."""
        with _explained("import", source):
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
                staged = Path(scratch) / "model"
                staged.mkdir()
                path, card = locate_model(str(_unzipped(source, staged) if source.suffix.lower() == ".zip" else source))
                if card is None:
                    if path.suffix.lower() != ".onnx":
                        raise ModelError(f"{source} is not a model. Choose a .zip, a {CARD_FILE} or an .onnx file.")
                    return Path(shutil.copy(path, staged)).rename(self.free_path(path.stem, ".onnx")).name
                for name in SHARED_FILES:
                    if path.parent != staged and path.with_name(name).exists():
                        shutil.copy(path.with_name(name), staged)
                target = self.free_path(card.name)
                while target.exists():  # an unfinished training
                    target = self.free_path(f"{target.name}-imported")
                return staged.rename(target).name

    def export(self, name: str, target: Path) -> None:
        path, card = locate_model(self.resolve(name))
        with _explained("export to", target):
            if card is None:
                shutil.copy(path, target)
                return
            with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
                for file in filter(Path.exists, map(path.with_name, SHARED_FILES)):
                    archive.write(file, f"{name}/{file.name}")

    def remove(self, name: str) -> None:
        if name not in self.names():
            raise ModelError(f"{name} is not one of your models, so it cannot be removed.")
        with _explained("remove", path := self.folder / name):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _unzipped(source: Path, folder: Path) -> Path:
    """Only the files of a model, and under our own names, so that the archive decides no path."""
    with zipfile.ZipFile(source) as archive:
        members = [(each.filename.rpartition("/")[2], each) for each in archive.infolist()]
        members = [(name, each) for name, each in members if name in SHARED_FILES]
        if len(members) != len(dict(members)) or not {CARD_FILE, ONNX_FILE} <= set(dict(members)):
            raise ModelError(f"{source} does not hold exactly one model. Choose a file that this list exported.")
        if sum(each.file_size for _, each in members) > MOST_BYTES:
            raise ModelError(f"{source} unpacks to over the limit of {MOST_BYTES // 10**9} GB. Choose another model.")
        for name, member in members:
            with archive.open(member) as packed, (folder / name).open("wb") as file:
                shutil.copyfileobj(packed, file)
    return folder


@contextmanager
def _explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as cause:
        raise ModelError(f"Cannot {action} {path}: {cause}. Check the file, and that the disk has room.") from cause
