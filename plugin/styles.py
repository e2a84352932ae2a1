"""How a `ships` layer looks: outlines only, so that the hull stays visible."""

from __future__ import annotations

from qgis.core import (
    QgsFillSymbol,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from .branding import tr


def style_ships(layer: QgsVectorLayer) -> None:
    rules = QgsRuleBasedRenderer.Rule(None)
    # Magenta, because neither water nor boats are.
    for label, condition, colour, line in (
        (tr("Unreviewed"), "status = 'unreviewed' AND NOT coalesce(truncated, 0)", "#ff40c8", "solid"),
        (tr("Unreviewed, cut by the edge"), "status = 'unreviewed' AND truncated", "#ff40c8", "dash"),
        (tr("Accepted"), "status = 'accepted'", "#3dff6e", "solid"),
        (tr("Rejected"), "status = 'rejected'", "#9a9a9a", "dot"),
        (tr("Added"), "ELSE", "#ffe14d", "solid"),
    ):
        look = {"color": "0,0,0,0", "outline_color": colour, "outline_style": line, "outline_width": "0.45"}
        rules.appendChild(QgsRuleBasedRenderer.Rule(QgsFillSymbol.createSimple(look), 0, 0, condition, label))
    layer.setRenderer(QgsRuleBasedRenderer(rules))
    layer.setDisplayExpression(
        "class || ', ' || coalesce(round(length_m) || ' m', round(length_px) || ' px') || ', ' || round(confidence, 2)"
    )
    layer.triggerRepaint()


class ShipStyler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        style_ships(layer)
