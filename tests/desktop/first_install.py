"""From "Install from ZIP" in a clean profile to the first ships. With --zip, in a QGIS that lacks the packages."""

import os

import pyplugin_installer
from driver import (
    click,
    current_dock,
    detected,
    open_raster,
    open_tab,
    photograph,
    press_toolbar_button,
    run,
    seen,
    wait_until,
)
from qgis import utils
from qgis.core import QgsApplication


def set_up(page):
    click(page.setup_button)
    wait_until(lambda: page.task is None, seconds=900)
    return page.status.text(), page.alert.text()


def scenario():
    pyplugin_installer.instance().installFromZipFile(os.environ["SCENARIO_ZIP"])
    wait_until(lambda: "ship_detector" in utils.plugins)
    open_raster(f"{QgsApplication.qgisSettingsDirPath()}/python/plugins/ship_detector/resources/sample.tif")
    press_toolbar_button()
    page = current_dock().setup
    seen["offered"] = page.isVisible() and page.summary.text()
    if not page.isVisible():
        detected()
        open_tab(4)
        click(current_dock().models.setup_button)
    photograph("setup")
    page.wheels.setFilePath(os.environ.get("SCENARIO_WHEELS", ""))
    page.training.setChecked(bool(os.environ.get("SCENARIO_TRAINING")))

    click(page.setup_button)
    wait_until(lambda: page.task.status() == page.task.TaskStatus.Running)
    click(page.cancel_button)
    wait_until(lambda: page.task is None)
    seen["cancelled"] = page.status.text()

    seen["set up"] = set_up(page)
    click(page.diagnose_button)
    wait_until(lambda: page.task is None, seconds=150)
    seen["diagnostics"] = page.log.toPlainText()
    click(page.back_button)
    click(current_dock().detect.detect_button)
    seen["detected"] = detected(), current_dock().detect.alert.text()
    seen["ships"] = len(current_dock().bar.result.ships)


run(scenario)
