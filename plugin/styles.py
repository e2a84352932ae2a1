"""How a `ships` layer looks: outlines only, so that the hull stays visible; its aliases, map tip and form."""

from __future__ import annotations

from qgis.core import (
    QgsDefaultValue,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from .branding import tr

# Magenta, because neither water nor boats are.
COLOURS = {"unreviewed": "#ff40c8", "accepted": "#3dff6e", "rejected": "#9a9a9a", "added": "#ffe14d"}
_LENGTH = "coalesce(round(length_m) || ' × ' || round(width_m) || ' m', round(length_px) || ' px', '')"  # noqa: RUF001


def status_names() -> dict[str, str]:
    return dict(zip(COLOURS, (tr("Unreviewed"), tr("Accepted"), tr("Rejected"), tr("Added"))))


def style_ships(layer: QgsVectorLayer) -> None:
    rules, names = QgsRuleBasedRenderer.Rule(None), status_names()
    for status, label, condition, line in (
        ("unreviewed", "", "status = 'unreviewed' AND NOT coalesce(truncated, 0)", "solid"),
        ("unreviewed", tr("Unreviewed, cut by the edge"), "status = 'unreviewed' AND truncated", "dash"),
        ("accepted", "", "status = 'accepted'", "solid"),
        ("rejected", "", "status = 'rejected'", "dot"),
        ("added", "", "ELSE", "solid"),
    ):
        look = {"color": "0,0,0,0", "outline_color": COLOURS[status], "outline_style": line, "outline_width": "0.45"}
        symbol = QgsFillSymbol.createSimple(look)
        rules.appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, condition, label or names[status]))
    layer.setRenderer(QgsRuleBasedRenderer(rules))
    layer.setDisplayExpression(f"concat(class, ', ', {_LENGTH}, ', ' || round(confidence, 2))")
    # A map tip is HTML, and these fields hold what people type.
    kind, status = (f"replace(replace({field}, '&', '&amp;'), '<', '&lt;')" for field in ("class", "status"))
    layer.setMapTipTemplate(
        f"<b>[% {kind} %]</b> [% {_LENGTH} %]<br>[% concat({status}, ', ' || round(confidence, 2)) %]"
    )
    _set_up_form(layer)
    layer.triggerRepaint()


def _set_up_form(layer: QgsVectorLayer) -> None:
    aliases = {
        "fid": tr("Number"),
        "confidence": tr("Confidence"),
        "class": tr("Class"),
        "length_m": tr("Length (m)"),
        "width_m": tr("Width (m)"),
        "axis_deg": tr("Axis (° from north)"),
        "length_px": tr("Length (pixels)"),
        "lon": tr("Longitude"),
        "lat": tr("Latitude"),
        "truncated": tr("Cut by the edge"),
        "status": tr("Status"),
        "source": tr("Imagery"),
        "model": tr("Model"),
        "acquired": tr("Acquired"),
    }
    choices = [{label: status} for status, label in status_names().items()]
    editors = {"status": ("ValueMap", {"map": choices}), "class": ("UniqueValues", {"Editable": True})}
    form = layer.editFormConfig()
    for name, alias in aliases.items():
        if (index := layer.fields().lookupField(name)) >= 0:
            layer.setFieldAlias(index, alias)
            form.setReadOnly(index, name not in editors)
            if name in editors:
                layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup(*editors[name]))
    layer.setEditFormConfig(form)
    layer.setDefaultValueDefinition(layer.fields().lookupField("status"), QgsDefaultValue("'added'"))


class ShipStyler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        style_ships(layer)
