"""Runs inside QGIS Desktop (`qgis --code`), and gives a scenario the hands and eyes of an analyst."""

import faulthandler
import json
import os
import subprocess
import sys
import time
import traceback
from pathlib import Path

from qgis import utils
from qgis.core import QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, QMetaObject, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QFileDialog, QLineEdit, QMessageBox

iface, canvas = utils.iface, utils.iface.mapCanvas()
folder, pictures = Path(os.environ["SCENARIO_FOLDER"]), os.environ["SCENARIO_PICTURES"]
seen = {}
LEFT, RIGHT, NO_KEY = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.KeyboardModifier.NoModifier


def wait_until(condition, seconds=60, settle_ms=0):
    # A frozen QGIS says where it is stuck, and ends.
    faulthandler.dump_traceback_later(seconds + 10, exit=True, file=sys.__stderr__)
    QTest.qWait(settle_ms)
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline and "exception" not in seen, "timed out"
        QTest.qWait(5)


def current_dock():
    return utils.plugins["ship_detector"].dock


def press_toolbar_button():
    click(iface.pluginToolBar().widgetForAction(iface.mainWindow().findChild(QAction, "ShipDetectorDetect")))


def click(widget):
    assert widget.isVisible() and widget.isEnabled(), f"{widget.text()} cannot be clicked"
    QTest.mouseClick(widget, LEFT)


def choose(box, index):
    box.setCurrentIndex(index)
    box.activated.emit(index)


def open_tab(index):
    tabs = current_dock().tabs.tabBar()
    QTest.mouseClick(tabs, LEFT, pos=tabs.tabRect(index).center())
    QTest.qWait(30)


def press(*keys, modifier=NO_KEY):
    """To whatever has the focus, past QGIS's own shortcuts."""
    iface.mainWindow().activateWindow()  # there is no window manager to do it after a dialog
    wait_until(QApplication.focusWidget)
    for key in keys:
        QTest.keyClick(QApplication.focusWidget(), getattr(Qt.Key, f"Key_{key}"), modifier)
        QTest.qWait(1)


def on_screen(point):
    return canvas.getCoordinateTransform().transform(QgsPointXY(*point)).toQPointF().toPoint()


def move_to(point, buttons=Qt.MouseButton.NoButton):
    event = QMouseEvent(QEvent.Type.MouseMove, QPointF(on_screen(point)), Qt.MouseButton.NoButton, buttons, NO_KEY)
    QApplication.sendEvent(canvas.viewport(), event)


def click_map(*points, button=LEFT):
    for point in points:
        move_to(point)
        QTest.mouseClick(canvas.viewport(), button, pos=on_screen(point))


def drag_map(start, end):
    target = on_screen(end)
    QTest.mousePress(canvas.viewport(), LEFT, pos=on_screen(start))
    move_to(end, LEFT)
    QTest.mouseRelease(canvas.viewport(), LEFT, pos=target)


def answer_dialog(path=None):
    """The next dialog gets this file, or Yes."""

    def answer():
        dialog = QApplication.activeModalWidget()
        if isinstance(dialog, QFileDialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            QMetaObject.invokeMethod(dialog, "accept")  # protected, in a dialog that Qt made
        elif isinstance(dialog, QMessageBox):
            dialog.button(QMessageBox.StandardButton.Yes).click()
        else:
            QTimer.singleShot(50, answer)

    QTimer.singleShot(50, answer)


def make_harbour(path, side_px=None):
    words = [os.environ["SCENARIO_PYTHON"], "-m", "training.synthetic", path, *["--side", str(side_px)] * bool(side_px)]
    subprocess.run(words, cwd=Path(__file__).parents[2], check=True)
    return path


def open_raster(path):
    layer = iface.addRasterLayer(str(path), Path(path).stem)
    QTest.qWait(100)
    iface.zoomToActiveLayer()
    return layer


def detected():
    """Wait for the search, and return its status."""
    tab = current_dock().detect
    wait_until(lambda: not tab.busy)
    return tab.status.text()


def photograph(name):
    if pictures:
        dock = current_dock()
        iface.messageBar().clearWidgets()
        canvas.refresh()
        for _ in range(2):
            QTest.qWait(400)
            chips = dock.review.gallery.chips
            wait_until(
                lambda chips=chips: not (canvas.isDrawing() or dock.detect.preview.run or (chips and chips.busy))
            )
        iface.mainWindow().grab().save(f"{pictures}/{name}.png")


def run(scenario):
    def main():
        wait_until(lambda: True)
        sys.excepthook = lambda *error: seen.setdefault("exception", "".join(traceback.format_exception(*error)))
        try:
            iface.mainWindow().setGeometry(0, 0, 1366, 730)
            iface.mainWindow().activateWindow()
            QTest.qWait(100)
            scenario()
            seen["finished"] = True
        except Exception:
            seen.setdefault("exception", traceback.format_exc())
            if pictures:
                iface.mainWindow().grab().save(f"{pictures}/failure.png")
        (folder / "seen.json").write_text(json.dumps(seen, indent=1))
        QgsProject.instance().clear()
        utils.unloadPlugin("ship_detector")
        iface.actionExit().trigger()

    QTimer.singleShot(0, main)
