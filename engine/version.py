"""The version, from the one place that QGIS requires it to be."""

import configparser
from pathlib import Path

_metadata = configparser.ConfigParser()
_metadata.read(Path(__file__).resolve().parents[1] / "metadata.txt", "utf-8")
VERSION = _metadata["general"]["version"]
