"""Failures that a user can act on. Each message is one line: the cause, then the remedy."""


class ShipDetectorError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))


class OptionError(ShipDetectorError):
    """An option's value cannot be used."""


class RasterError(ShipDetectorError):
    """The imagery cannot be read or searched."""


class LayerError(ShipDetectorError):
    """A vector layer or a label file cannot be used."""


class OutsideAreaError(LayerError):
    """The area to search misses the raster."""


class AisError(ShipDetectorError):
    """An AIS file cannot be used."""


class ModelError(ShipDetectorError):
    """The model cannot be loaded or run."""


class OutputError(ShipDetectorError):
    """The result cannot be written."""


class SetupError(ShipDetectorError):
    """The packages could not be installed."""
