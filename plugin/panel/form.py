"""The Detect tab's inputs, and the algorithm parameters that they stand for."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsMapLayerProxyModel, QgsReferencedRectangle
from qgis.gui import QgsCollapsibleGroupBox, QgsDoubleSpinBox, QgsFileWidget, QgsMapCanvas
from qgis.PyQt.QtCore import QModelIndex, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from ...engine.cards import bundled_models
from ...engine.protocol import DEVICES
from ..algorithms.searching import DEFAULT_RESOLUTION_M
from ..branding import tr
from ..profile import user_models
from ..sources import is_file_layer
from .area_tool import AreaTool
from .widgets import button, layer_box, narrow, remember

WHOLE, VIEW, DRAWN, POLYGONS = range(4)


class DetectForm(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas, self.area_tool = canvas, AreaTool(canvas)
        self._view_forced = False  # by a web layer, which has no whole
        self.imagery = layer_box(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.area = QComboBox()
        self.area.addItems([tr("Whole layer"), tr("Current view"), tr("Drawn area"), tr("Inside polygons")])
        tip = tr("Click the corners, and right-click to end")
        self.draw = button(tr("Draw on the map"), "/mActionCapturePolygon.svg", self.area_tool.begin, tip)
        self.aoi = layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.resolution = QgsDoubleSpinBox(minimum=0.05, maximum=100, singleStep=0.05, suffix=" m")
        self.resolution.setClearValue(DEFAULT_RESOLUTION_M)
        self.resolution.clear()

        self.model = narrow(QComboBox())
        self.list_models()
        self.pixel_size = QgsDoubleSpinBox(maximum=200, singleStep=0.05, suffix=" m")
        self.pixel_size.setClearValue(0, tr("From the raster"))
        self.pixel_size.setToolTip(tr("Gives lengths in metres for a raster with no georeferencing"))
        self.bands = QLineEdit(placeholderText=tr("Automatic, or such as 3,2,1"))
        self.stretch = QLineEdit(placeholderText=tr("Automatic, or such as 200,1800"))
        self.land = layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.land.setToolTip(tr("Drops boxes that lie inland of these polygons"))
        self.land.setAllowEmptyLayer(True, tr("None"))
        self.land.setLayer(None)
        self.device = QComboBox()
        self.device.addItems([tr("Automatic"), "CPU", "CUDA"])
        self.folder = QgsFileWidget(storageMode=QgsFileWidget.StorageMode.GetDirectory)
        self.folder.lineEdit().setPlaceholderText(tr("The project's folder"))
        self.folder.setToolTip(tr("Results of an unsaved project go in the QGIS profile's folder"))
        self._lay_out()
        self._connect()
        self._show_what_applies()

    def values(self) -> dict[str, Any]:
        area = self.area.currentIndex()
        view = QgsReferencedRectangle(self._canvas.extent(), self._canvas.mapSettings().destinationCrs())
        return {
            "INPUT": self.imagery.currentLayer(),
            "EXTENT": view if area == VIEW else None,
            "AOI": {DRAWN: self.area_tool.layer, POLYGONS: self.aoi.currentLayer()}.get(area),
            "LAND": self.land.currentLayer(),
            "RESOLUTION": self.resolution.value(),
            "PIXEL_SIZE": self.pixel_size.value() or None,
            "BANDS": self.bands.text(),
            "STRETCH": self.stretch.text(),
            "MODEL": self.model.currentData(),
            "DEVICE": DEVICES[self.device.currentIndex()],
        }

    def missing(self) -> str:
        """What the analyst has yet to give, if anything."""
        if self.imagery.currentLayer() is None:
            return tr("Open a raster first.")
        if self.area.currentIndex() == DRAWN and self.area_tool.layer is None:
            return tr("Draw the area on the map: click its corners, and right-click to end.")
        if self.area.currentIndex() == POLYGONS and self.aoi.currentLayer() is None:
            return tr("Add a polygon layer to search in, or choose another area.")
        return ""

    def list_models(self) -> None:
        chosen = self.model.currentData()
        self.model.blockSignals(True)
        self.model.clear()
        self.model.addItem(tr("Automatic"), "")
        for name in (*bundled_models(), *user_models().names()):
            self.model.addItem(name, name)
        self.choose_model(chosen)
        self.model.blockSignals(False)
        self.changed.emit()

    def choose_model(self, name: str | None) -> None:
        self.model.setCurrentIndex(max(self.model.findData(name), 0))

    def _lay_out(self) -> None:
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.addRow(tr("Imagery"), self.imagery)
        self._rows.addRow(tr("Area"), self.area)
        self._rows.addRow(tr("Outline"), self.draw)
        self._rows.addRow(tr("Polygons"), self.aoi)
        self._rows.addRow(tr("Resolution"), self.resolution)
        self.advanced = QgsCollapsibleGroupBox(tr("Advanced"))
        self.advanced.setObjectName("ShipDetectorAdvanced")
        rows = QFormLayout(self.advanced)
        rows.addRow(tr("Model"), self.model)
        rows.addRow(tr("Pixel size"), self.pixel_size)
        rows.addRow(tr("Bands"), self.bands)
        rows.addRow(tr("Stretch"), self.stretch)
        rows.addRow(tr("Land"), self.land)
        rows.addRow(tr("Device"), self.device)
        rows.addRow(tr("Save in"), self.folder)
        self.advanced.setCollapsed(True)

    def _connect(self) -> None:
        remember("area", self.area.activated[int], self.area.setCurrentIndex, int)
        remember("resolution", self.resolution.valueChanged[float], self.resolution.setValue, float)
        remember("model", self.model.currentTextChanged, self.choose_model, str)
        remember("device", self.device.activated[int], self.device.setCurrentIndex, int)
        remember("folder", self.folder.fileChanged, self.folder.setFilePath, str)
        # These describe one raster, and would be wrong for the next.
        for field in (self.pixel_size, self.bands, self.stretch):
            self.imagery.layerChanged.connect(field.clear)
        self.land.model().rowsAboutToBeRemoved.connect(self._forget_land)
        self.area.activated.connect(self._draw_if_needed)
        self._canvas.extentsChanged.connect(self._view_moved)
        for signal in (
            *(box.layerChanged for box in (self.imagery, self.aoi, self.land)),
            *(box.currentIndexChanged for box in (self.area, self.model, self.device)),
            *(field.textChanged for field in (self.bands, self.stretch)),
            self.pixel_size.valueChanged,
            self.area_tool.drawn,
        ):
            signal.connect(self._show_what_applies)

    def _view_moved(self) -> None:
        if self.area.currentIndex() == VIEW:
            self.changed.emit()

    def _forget_land(self, _: QModelIndex, first: int, last: int) -> None:
        """Or Qt would choose the next layer in the list, out of sight."""
        if first <= self.land.currentIndex() <= last:
            self.land.setCurrentIndex(0)

    def _draw_if_needed(self) -> None:
        self._view_forced = False
        if self.area.currentIndex() != DRAWN:
            self.area_tool.end()
        elif self.area_tool.layer is None:
            self.area_tool.begin()
        self._show_what_applies()

    def _show_what_applies(self) -> None:
        layer = self.imagery.currentLayer()
        web = layer is not None and not is_file_layer(layer)
        self.area.model().item(WHOLE).setEnabled(not web)
        if web and self.area.currentIndex() == WHOLE:
            self._view_forced = True
            self.area.setCurrentIndex(VIEW)
        elif self._view_forced and not web:
            self._view_forced = False
            self.area.setCurrentIndex(WHOLE)
        area = self.area.currentIndex()
        for field, applies in ((self.draw, area == DRAWN), (self.aoi, area == POLYGONS), (self.resolution, web)):
            field.setVisible(applies)
            self._rows.labelForField(field).setVisible(applies)
        self.area_tool.band.setOpacity(float(area == DRAWN))
        self.changed.emit()
