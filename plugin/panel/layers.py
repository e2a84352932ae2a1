"""Putting ships on the map: as they are found, and as the saved result."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsFillSymbol, QgsProject, QgsVectorLayer
from qgis.PyQt import sip

from ...engine.protocol import SHIPS_LAYER, UNDETECTED_LAYER
from ..branding import tr
from ..review.links import result_path
from ..review.result import geometry_of
from ..styles import COLOURS, style_ships, style_undetected


class LiveLayer:
    def __init__(self, crs: QgsCoordinateReferenceSystem) -> None:
        self._crs = crs
        self._layer: QgsVectorLayer | None = None

    def add(self, outlines: list[str]) -> None:
        if self._layer is None:
            self._layer = QgsVectorLayer("Polygon?index=yes", tr("Ships found so far"), "memory")
            self._layer.setCrs(self._crs)
            self._layer.setCustomProperty("skipMemoryLayersCheck", 1)
            look = {"color": "0,0,0,0", "outline_color": COLOURS["unreviewed"], "outline_width": "0.45"}
            self._layer.renderer().setSymbol(QgsFillSymbol.createSimple(look))
            _put_on_top(self._layer)
        if not sip.isdeleted(self._layer):
            features = [QgsFeature() for _ in outlines]
            for feature, outline in zip(features, outlines):
                feature.setGeometry(geometry_of(bytes.fromhex(outline)))
            self._layer.dataProvider().addFeatures(features)
            self._layer.triggerRepaint()

    def remove(self) -> None:
        if self._layer is not None and not sip.isdeleted(self._layer):
            QgsProject.instance().removeMapLayer(self._layer.id())


def loaded_result(path: Path) -> QgsVectorLayer | None:
    return next((each for each in QgsProject.instance().mapLayers().values() if result_path(each) == str(path)), None)


def load_result(path: Path) -> QgsVectorLayer:
    layer = QgsVectorLayer(f"{path}|layername={SHIPS_LAYER}", path.stem, "ogr")
    if layer.renderer().type() == "singleSymbol":  # it has no style of its own yet
        style_ships(layer)
        layer.saveStyleToDatabase(SHIPS_LAYER, "", True, "")
    _put_on_top(layer)
    return layer


def load_match(path: Path) -> QgsVectorLayer:
    """Both layers of a match with AIS, in place of any earlier ones. Returns its ships."""
    project = QgsProject.instance()
    for name, label, style in (
        (UNDETECTED_LAYER, tr("{0}: not detected").format(path.stem), style_undetected),
        (SHIPS_LAYER, path.stem, style_ships),
    ):
        source = f"{path}|layername={name}"
        project.removeMapLayers([each.id() for each in project.mapLayers().values() if each.source() == source])
        layer = QgsVectorLayer(source, label, "ogr")
        style(layer)
        layer.setReadOnly()  # the next match replaces it
        _put_on_top(layer)
    return layer


def _put_on_top(layer: QgsVectorLayer) -> None:
    """The usual place, beside the selected layer, may be under the imagery."""
    QgsProject.instance().addMapLayer(layer, addToLegend=False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer).setExpanded(True)
