"""Ship Detector: oriented ship detection in optical imagery, for QGIS, the command line and Python."""

from importlib import import_module
from typing import Any

# Imported when first used, so that QGIS never loads a runtime and detection never loads torch.
_PUBLIC = {"detect": ".engine.api", "finetune": ".training.api", "ShipDetectorError": ".engine.errors"}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(_PUBLIC[name], __name__), name)


def classFactory(iface: object) -> object:  # noqa: N802 (QGIS calls it by this name)
    from .plugin.app import ShipDetectorPlugin

    return ShipDetectorPlugin(iface)
