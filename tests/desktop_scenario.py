"""Runs inside QGIS Desktop (`qgis --code`), uses the plugin as an analyst would, and reports what it saw."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

from qgis import utils
from qgis.core import QgsApplication, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QDockWidget

iface = utils.iface
folder = Path(os.environ["SCENARIO_FOLDER"])
seen = {}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        QTest.qWait(10)


def press_toolbar_button():
    iface.pluginToolBar().widgetForAction(iface.mainWindow().findChild(QAction, "ShipDetectorDetect")).click()


def outcome(dock, name):
    wait_until(lambda: dock.run is None)
    iface.mapCanvas().waitWhileRendering()
    QTest.qWait(400)
    iface.mapCanvas().waitWhileRendering()
    iface.mainWindow().grab().save(str(folder / f"{name}.png"))
    top = QgsProject.instance().layerTreeRoot().layerOrder()[:1]
    seen[name] = {"status": dock.status.text(), "alert": dock.alert.text(), "details": dock.details.text()}
    seen[name].update({"source": top[0].source(), "renderer": top[0].renderer().type()} if top else {})


def scenario():
    iface.mainWindow().resize(1366, 768)
    dock = utils.plugins["ship_detector"].dock
    press_toolbar_button()
    outcome(dock, "no_raster")

    raster = iface.addRasterLayer(os.environ["SCENARIO_RASTER"], Path(os.environ["SCENARIO_RASTER"]).stem)
    QTest.qWait(200)
    iface.zoomToActiveLayer()
    press_toolbar_button()
    outcome(dock, "toolbar")

    whole = raster.extent()
    iface.mapCanvas().setExtent(
        QgsRectangle(whole.xMinimum(), whole.center().y(), whole.center().x(), whole.yMaximum())
    )
    dock.form.area.setCurrentIndex(1)
    dock.form.advanced.setCollapsed(False)
    dock.form.confidence.setValue(0.6)
    dock.detect_button.click()
    outcome(dock, "view")

    dock.form.area.setCurrentIndex(0)
    for name, bands in (("missing_band", "9"), ("bad_bands", "<b>red</b>")):
        dock.form.bands.setText(bands)
        dock.detect_button.click()
        outcome(dock, name)
    dock.form.bands.clear()

    dock.detect_button.click()
    wait_until(lambda: dock.details.text())
    dock.cancel_button.click()
    outcome(dock, "cancelled")

    import processing

    values = {"INPUT": raster, "OUTPUT": "TEMPORARY_OUTPUT"}
    result = processing.runAndLoadResults("shipdetector:detect", values)["OUTPUT"]
    layers = QgsProject.instance().mapLayers().values()
    seen["toolbox"] = [layer.renderer().type() for layer in layers if layer.source().startswith(result)]
    seen["runtimes_loaded"] = sorted({"torch", "onnxruntime", "engine"} & set(sys.modules))

    dock.detect_button.click()  # unloading must survive a run in progress
    utils.unloadPlugin("ship_detector")
    QTest.qWait(200)
    seen["left_after_unload"] = [
        iface.mainWindow().findChild(QDockWidget, "ShipDetectorDock") is not None,
        iface.mainWindow().findChild(QAction, "ShipDetectorDetect") is not None,
        QgsApplication.processingRegistry().providerById("shipdetector") is not None,
    ]
    seen["reloaded"] = utils.loadPlugin("ship_detector") and utils.startPlugin("ship_detector")


def main():
    sys.excepthook = lambda *error: seen.setdefault("exception", "".join(traceback.format_exception(*error)))
    try:
        scenario()
    except Exception:
        seen["exception"] = traceback.format_exc()
    (folder / "seen.json").write_text(json.dumps(seen, indent=1))
    QgsProject.instance().clear()
    iface.actionExit().trigger()


QTimer.singleShot(0, main)
