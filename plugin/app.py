"""The plugin's life in QGIS. `unload` undoes `initGui`."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction

from .branding import icon, tr
from .panel.dock import ShipDock
from .provider import ShipDetectorProvider
from .workers import stop_workers


class ShipDetectorPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface  # None under qgis_process
        self.provider: ShipDetectorProvider | None = None
        self.dock: ShipDock | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = ShipDetectorProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.dock = ShipDock(self.iface)
        # As a tab, since under another panel it would get half of a laptop's height.
        self.iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()
        self.action = QAction(icon(), tr("Detect Ships"), self.iface.mainWindow())
        self.action.setObjectName("ShipDetectorDetect")
        self.action.triggered.connect(self._detect_ships)
        self.iface.addToolBarIcon(self.action)
        self.iface.addPluginToRasterMenu(tr("Ship Detector"), self.action)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.shut_down()
            self.iface.removeDockWidget(self.dock)
            self.iface.removeToolBarIcon(self.action)
            self.iface.removePluginRasterMenu(tr("Ship Detector"), self.action)
            self.dock.deleteLater()
            self.action.deleteLater()
            self.dock = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
        stop_workers()

    def _detect_ships(self) -> None:
        if self.dock is not None:
            self.dock.setUserVisible(True)
            self.dock.open_on_active_layer()
