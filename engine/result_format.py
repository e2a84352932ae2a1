"""The version of a result's layers. Needs only GDAL, so QGIS can import it."""

from __future__ import annotations

from osgeo import gdal

from .errors import OutputError
from .protocol import SEARCHED_LAYER

FORMAT_KEY, RESULT_FORMAT = "format_version", "1"


def check_format(dataset: gdal.Dataset) -> None:
    """A later release may store what this one would misread or drop."""
    searched = dataset.GetLayerByName(SEARCHED_LAYER)
    if searched is not None and searched.GetMetadataItem(FORMAT_KEY) not in (None, RESULT_FORMAT):
        raise OutputError(f"{dataset.GetDescription()} was made by a later Ship Detector. Upgrade to work on it.")
