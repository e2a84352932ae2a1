"""The parameters that give labelled imagery to an algorithm."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterLayer,
)

from ...engine.training_jobs import Labelled, Pair
from ..branding import tr
from ..review.links import result_path
from ..sources import file_of, raster_file
from .base import Algorithm, Inputs, imagery_options, is_as_on_disk, polygons, text

SHAPES = [QgsProcessing.SourceType.TypeVectorPolygon, QgsProcessing.SourceType.TypeVectorLine]


def add_labelled_parameters(algorithm: Algorithm) -> None:
    algorithm.add(
        QgsProcessingParameterRasterLayer("INPUT", tr("Imagery"), optional=True),
        QgsProcessingParameterFeatureSource("LABELS", tr("Labelled ships"), SHAPES, optional=True),
        polygons("AREA", tr("Area in which every ship is labelled")),
    )
    kinds, folder = QgsProcessing.SourceType, QgsProcessingParameterFile.Behavior.Folder
    algorithm.add(
        QgsProcessingParameterField("CLASS_FIELD", tr("Field with the class"), None, "LABELS", optional=True),
        text("UNKNOWN_CLASS", tr("A class that means: of no known kind")),
        QgsProcessingParameterBoolean("ONE_CLASS", tr("Take every label as a plain ship"), False),
        QgsProcessingParameterMultipleLayers("MORE_IMAGERY", tr("More imagery"), kinds.TypeRaster, optional=True),
        QgsProcessingParameterMultipleLayers(
            "MORE_LABELS",
            tr("Its labels, in the same order, if not those above"),
            kinds.TypeVectorAnyGeometry,
            optional=True,
        ),
        QgsProcessingParameterFile("DATASET", tr("A DOTA or YOLO-OBB folder"), folder, optional=True),
        *imagery_options(),
        advanced=True,
    )


def read_labelled(inputs: Inputs) -> Labelled:
    algorithm, values, context = inputs.algorithm, inputs.values, inputs.context
    raster = algorithm.parameterAsRasterLayer(values, "INPUT", context)
    if raster is None and values.get("INPUT"):
        raise QgsProcessingException(algorithm.invalidRasterError(values, "INPUT"))
    if (chosen := inputs.layer("LABELS")) is not None and chosen.subsetString() and result_path(chosen):
        message = tr("{0} is filtered, so its hidden ships would count as water. Clear the filter first.")
        raise QgsProcessingException(message.format(chosen.name()))
    labels, area = inputs.layer_file("LABELS"), inputs.layer_file("AREA")
    more_rasters, more_labels = (
        algorithm.parameterAsLayerList(values, n, context) for n in ("MORE_IMAGERY", "MORE_LABELS")
    )
    if not labels and (raster is not None or (more_rasters and not more_labels)):
        raise QgsProcessingException(tr("The imagery has no labels. Choose the layer of labelled ships."))
    if more_labels and len(more_labels) != len(more_rasters):
        raise QgsProcessingException(tr("Give one layer of labels for each layer of further imagery, or none."))

    pairs = []
    if labels:
        rasters = [layer for layer in (raster, *(() if more_labels else more_rasters)) if layer is not None]
        origin = file_of(inputs.layer("LABELS"))
        pairs += [Pair(raster_file(each, inputs.feedback), labels, area, origin) for each in rasters]
        pairs = pairs or [Pair(None, labels, area, origin)]
    for each, layer in zip(more_rasters, more_labels):
        if not (path := file_of(layer)) or not is_as_on_disk(layer) or layer.subsetString():
            message = tr("{0} differs from its file, or has none. Save it, or export it to a GeoPackage.")
            raise QgsProcessingException(message.format(layer.name()))
        pairs.append(Pair(raster_file(each, inputs.feedback), path, area))
    return Labelled(
        pairs,
        inputs.path("DATASET"),
        class_field=inputs.text("CLASS_FIELD") or None,
        unknown_class=inputs.text("UNKNOWN_CLASS") or None,
        one_class=inputs.flag("ONE_CLASS"),
        settings=inputs.imagery_settings(),
    )
