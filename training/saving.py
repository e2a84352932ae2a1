"""Writing models, reports and plots where the user asked, and never over what they did not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..engine.cards import CARD_FILE, NETWORK_FILES
from ..engine.errors import OutputError
from ..engine.training_jobs import REPORT_FILE

MODEL_FILES = (*NETWORK_FILES, REPORT_FILE, CARD_FILE)  # the card last: it makes the folder a model
PAGES, PLOTS = (".html", ".htm"), (".png", ".svg", ".pdf")


def check_output(output: Path, overwrite: bool) -> None:
    if output.is_file():
        raise OutputError(f"{output} is a file. Name a folder for the model.")
    if not overwrite and (taken := [name for name in MODEL_FILES if (output / name).exists()]):
        raise OutputError(f"{output} already holds {taken[-1]}. Choose another folder, or allow overwriting.")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise OutputError(
            f"Cannot write in {folder}: {cause.strerror or cause}. Check that the disk has room and that you may "
            "write there, then run again."
        ) from cause


@contextmanager
def saving(name: str, suffixes: tuple[str, ...] = PLOTS) -> Iterator[Path]:
    check_suffix(name, suffixes)
    path = Path(name)
    with writing_in(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path


def check_suffix(name: str | None, suffixes: tuple[str, ...]) -> None:
    if name and Path(name).suffix.lower() not in suffixes:
        raise OutputError(f"Cannot write {name}. End its name in {' or '.join(suffixes)}.")
