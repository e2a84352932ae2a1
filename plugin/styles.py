"""How a `ships` layer looks: outlines only, so that the hull stays visible; its aliases, map tip and form."""

from __future__ import annotations

from qgis.core import (
    QgsDefaultValue,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from ..engine.protocol import AIS_STATUS, AIS_STATUSES
from .branding import tr

# Magenta, because neither water nor boats are.
COLOURS = {"unreviewed": "#ff40c8", "accepted": "#3dff6e", "rejected": "#9a9a9a", "added": "#ffe14d"}
AIS_COLOURS = ("#35d07f", "#ffc233", "#ff3b30", "#b9bec5")
_LENGTH = "coalesce(round(length_m) || ' × ' || round(width_m) || ' m', round(length_px) || ' px', '')"  # noqa: RUF001


def status_names() -> dict[str, str]:
    return dict(zip(COLOURS, (tr("Unreviewed"), tr("Accepted"), tr("Rejected"), tr("Added"))))


def ais_status_names() -> dict[str, str]:
    return dict(zip(AIS_STATUSES, (tr("Matched"), tr("Ambiguous"), tr("Not on AIS"), tr("No AIS coverage"))))


def _rules(layer: QgsVectorLayer) -> list[tuple[str, str, str, str]]:
    """Label, condition, colour and line."""
    if layer.fields().lookupField(AIS_STATUS) >= 0:
        names = ais_status_names()
        return [(names[key], f"{AIS_STATUS} = '{key}'", colour, "solid") for key, colour in zip(names, AIS_COLOURS)]
    names = status_names()
    return [
        (label or names[status], condition, COLOURS[status], line)
        for status, label, condition, line in (
            ("unreviewed", "", "status = 'unreviewed' AND NOT coalesce(truncated, 0)", "solid"),
            ("unreviewed", tr("Unreviewed, cut by the edge"), "status = 'unreviewed' AND truncated", "dash"),
            ("accepted", "", "status = 'accepted'", "solid"),
            ("rejected", "", "status = 'rejected'", "dot"),
            ("added", "", "ELSE", "solid"),
        )
    ]


def style_undetected(layer: QgsVectorLayer) -> None:
    look = {"name": "square", "color": "0,0,0,0", "outline_color": "#38b6ff", "outline_width": "0.5", "size": "3"}
    layer.renderer().setSymbol(QgsMarkerSymbol.createSimple(look))
    layer.setMapTipTemplate(_VESSEL_TIP)


def _as_text(field: str) -> str:
    """A map tip is HTML, and fields hold what people type."""
    return f"[% replace(replace({field}, '&', '&amp;'), '<', '&lt;') %]"


_VESSEL_TIP = f"<b>{_as_text('ais_name')}</b> [% mmsi %]<br>{_as_text('ais_type')}"


def style_ships(layer: QgsVectorLayer) -> None:
    rules = QgsRuleBasedRenderer.Rule(None)
    for label, condition, colour, line in _rules(layer):
        look = {"color": "0,0,0,0", "outline_color": colour, "outline_style": line, "outline_width": "0.45"}
        rules.appendChild(QgsRuleBasedRenderer.Rule(QgsFillSymbol.createSimple(look), 0, 0, condition, label))
    layer.setRenderer(QgsRuleBasedRenderer(rules))
    if layer.fields().lookupField(AIS_STATUS) >= 0:
        layer.setDisplayExpression(f"coalesce(ais_name, mmsi, {AIS_STATUS})")
        layer.setMapTipTemplate(f"{_VESSEL_TIP} {_as_text(AIS_STATUS)}")
    else:
        layer.setDisplayExpression(f"concat(class, ', ', {_LENGTH}, ', ' || round(confidence, 2))")
        layer.setMapTipTemplate(
            f"<b>{_as_text('class')}</b> [% {_LENGTH} %]<br>{_as_text('status')}[% ', ' || round(confidence, 2) %]"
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
