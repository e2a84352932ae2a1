"""Ship Detector: oriented ship detection in optical imagery, for QGIS and the command line."""


def classFactory(iface: object) -> object:  # noqa: N802 (QGIS calls it by this name)
    from .plugin.app import ShipDetectorPlugin

    return ShipDetectorPlugin(iface)
