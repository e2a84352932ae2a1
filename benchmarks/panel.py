"""How fast the panel answers, with 2,000 ships and with 20,000. It runs inside QGIS:

python tests/desktop/launch.py benchmarks/panel.py
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from driver import canvas, choose, click, current_dock, folder, make_harbour, open_raster, open_tab, press, run, seen
from driver import press_toolbar_button as detect_all
from driver import wait_until as wait
from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QApplication

SIDES_PX = (4200, 13300)
DETECT, REVIEW, WHOLE, VIEW = 0, 1, 0, 1


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median, each from a settled window until it is drawn again."""
    spans = []
    for _ in range(times):
        wait(lambda: not canvas.isDrawing() and not current_dock().detect.preview.run, settle_ms=400)
        started = time.perf_counter()
        action()
        QApplication.processEvents()
        spans.append(time.perf_counter() - started)
    return round(statistics.median(spans), 3)


def measure(dock: Any, side_px: int) -> dict[str, float]:
    def search(start: Callable[[], object]) -> None:
        start()
        wait(lambda: not dock.detect.busy, 300)

    def slide() -> None:
        dock.bar.slider.setValue(110 - dock.bar.slider.value())
        dock.bar.flush()

    open_tab(DETECT)
    choose(dock.detect.form.area, WHOLE)
    open_raster(make_harbour(folder / f"{side_px}.tif", side_px))
    figures = {"search": seconds(partial(search, detect_all)), "ships": len(dock.bar.result.ships)}
    figures["slider"] = seconds(slide, 4)
    width_m = 400 * (canvas.width() / canvas.height()) ** 0.5  # a view of 1 Mpx
    canvas.setExtent(QgsRectangle(400_100, 6_649_500, 400_100 + width_m, 6_649_500 + 400**2 / width_m))
    choose(dock.detect.form.area, VIEW)
    figures["search 1 Mpx again"] = seconds(partial(search, partial(click, dock.detect.detect_button)), 5)
    figures["open the gallery"] = seconds(partial(open_tab, REVIEW))
    for name, key in (("next", "N"), ("accept", "A"), ("undo", "Z"), ("reorder", "O")):
        figures[name] = seconds(partial(press, key), 6)
    press("A", modifier=Qt.KeyboardModifier.ControlModifier)
    figures["accept all"] = seconds(partial(press, "A"))
    return figures


def scenario() -> None:
    few, many = (measure(current_dock(), side_px) for side_px in SIDES_PX)
    seen.update({name: f"{few[name]:g}, {many[name]:g} ({many[name] / few[name]:.1f}x)" for name in few})


run(scenario)
