"""The panel's inputs, and the algorithm parameters that they stand for."""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsMapLayerProxyModel, QgsProject, QgsRasterLayer, QgsReferencedRectangle
from qgis.gui import QgsCollapsibleGroupBox, QgsDoubleSpinBox, QgsFileWidget, QgsMapCanvas, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from ...engine.cards import DEFAULT_MODEL
from ...engine.protocol import DEVICES
from ..algorithms.detect import DEFAULT_RESOLUTION_M
from ..branding import tr
from ..sources import file_stem, is_file_layer

WHOLE, VIEW, POLYGONS = range(3)


class DetectForm(QWidget):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.imagery = _layer_box(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.area = QComboBox()
        self.area.addItems([tr("Whole layer"), tr("Current view"), tr("Inside polygons")])
        self.aoi = _layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.resolution = _number_box(100, " m", "")
        self.resolution.setMinimum(0.05)
        self.resolution.setClearValue(DEFAULT_RESOLUTION_M)
        self.resolution.clear()

        self.confidence = _number_box(1, "", tr("The model's own"))
        self.pixel_size = _number_box(200, " m", tr("From the raster"))
        self.pixel_size.setToolTip(tr("Gives lengths in metres for a raster with no georeferencing"))
        self.bands = QLineEdit(placeholderText=tr("Automatic, or such as 3,2,1"))
        self.land = _layer_box(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.land.setAllowEmptyLayer(True, tr("None"))
        self.land.setLayer(None)
        self.model = QgsFileWidget(filter=tr("Models (*.onnx)"))
        self.model.lineEdit().setPlaceholderText(DEFAULT_MODEL)
        self.device = QComboBox()
        self.device.addItems([tr("Automatic"), "CPU", "CUDA"])
        self.folder = QgsFileWidget(storageMode=QgsFileWidget.StorageMode.GetDirectory)
        self.folder.lineEdit().setPlaceholderText(tr("The project's folder"))
        self.folder.setToolTip(tr("Results of an unsaved project go in the QGIS profile's folder"))
        self._lay_out()
        self.imagery.layerChanged.connect(self._show_what_applies)
        self.area.currentIndexChanged.connect(self._show_what_applies)
        self._show_what_applies()

    def values(self) -> dict[str, Any]:
        layer = self.imagery.currentLayer()
        view = QgsReferencedRectangle(self._canvas.extent(), self._canvas.mapSettings().destinationCrs())
        return {
            "INPUT": layer,
            "EXTENT": view if self.area.currentIndex() == VIEW else None,
            "AOI": self.aoi.currentLayer() if self.area.currentIndex() == POLYGONS else None,
            "LAND": self.land.currentLayer(),
            "RESOLUTION": self.resolution.value(),
            "CONFIDENCE": self.confidence.value() or None,
            "PIXEL_SIZE": self.pixel_size.value() or None,
            "BANDS": self.bands.text(),
            "MODEL": self.model.filePath(),
            "DEVICE": DEVICES[self.device.currentIndex()],
            "OUTPUT": str(self._free_output(layer)),
        }

    def missing(self) -> str:
        """What the analyst has yet to give, if anything."""
        if self.imagery.currentLayer() is None:
            return tr("Open a raster first.")
        if self.area.currentIndex() == POLYGONS and self.aoi.currentLayer() is None:
            return tr("Add a polygon layer to search in, or choose another area.")
        return ""

    def _free_output(self, layer: QgsRasterLayer) -> Path:
        profile = Path(QgsApplication.qgisSettingsDirPath()) / "ship_detector" / "results"
        folder = Path(self.folder.filePath() or QgsProject.instance().homePath() or profile)
        # A look at the current view must not take the name that a cancelled whole run will carry on under.
        stem = file_stem(layer) + {WHOLE: "", VIEW: "_view", POLYGONS: "_area"}[self.area.currentIndex()]
        paths = (folder / f"{stem}_ships{f'_{n}' if n > 1 else ''}.gpkg" for n in count(1))
        return next(path for path in paths if not path.exists())

    def _lay_out(self) -> None:
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.addRow(tr("Imagery"), self.imagery)
        self._rows.addRow(tr("Area"), self.area)
        self._rows.addRow(tr("Polygons"), self.aoi)
        self._rows.addRow(tr("Resolution"), self.resolution)
        self.advanced = QgsCollapsibleGroupBox(tr("Advanced"))
        self.advanced.setObjectName("ShipDetectorAdvanced")
        rows = QFormLayout(self.advanced)
        rows.addRow(tr("Confidence"), self.confidence)
        rows.addRow(tr("Pixel size"), self.pixel_size)
        rows.addRow(tr("Bands"), self.bands)
        rows.addRow(tr("Land"), self.land)
        rows.addRow(tr("Model"), self.model)
        rows.addRow(tr("Device"), self.device)
        rows.addRow(tr("Save in"), self.folder)
        self.advanced.setCollapsed(True)
        self._rows.addRow(self.advanced)

    def _show_what_applies(self) -> None:
        layer = self.imagery.currentLayer()
        web = layer is not None and not is_file_layer(layer)
        self.area.model().item(WHOLE).setEnabled(not web)
        if web and self.area.currentIndex() == WHOLE:
            self.area.setCurrentIndex(VIEW)
        for field, applies in ((self.aoi, self.area.currentIndex() == POLYGONS), (self.resolution, web)):
            field.setVisible(applies)
            self._rows.labelForField(field).setVisible(applies)


def _layer_box(kind: Any) -> QgsMapLayerComboBox:
    box = QgsMapLayerComboBox()
    box.setFilters(kind)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    return box


def _number_box(maximum: float, suffix: str, when_unset: str) -> QgsDoubleSpinBox:
    box = QgsDoubleSpinBox(maximum=maximum, singleStep=0.05, suffix=suffix)
    box.setClearValue(0, when_unset)
    return box
