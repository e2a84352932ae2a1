"""An analyst's whole loop, with every control of the panel. It runs inside QGIS."""

import csv
import shutil
import sys
import zipfile
from pathlib import Path

from driver import (
    RIGHT,
    answer_dialog,
    canvas,
    choose,
    click,
    click_map,
    current_dock,
    detected,
    drag_map,
    folder,
    iface,
    make_harbour,
    open_raster,
    open_tab,
    photograph,
    pictures,
    press,
    press_toolbar_button,
    run,
    seen,
    wait_until,
)
from osgeo import gdal
from qgis import utils
from qgis.core import QgsApplication, QgsFeature, QgsGeometry, QgsProject, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, Qt, QUrl, pyqtSlot
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget

DETECT, REVIEW, REPORT, TEACH, MODELS = range(5)
WHOLE, VIEW, DRAWN, POLYGONS = range(4)
WATER = (400_300, 6_649_740)
project = QgsProject.instance()


def on_disk():
    """Through a connection of its own, so only what has been saved."""
    dataset = gdal.OpenEx(current_dock().bar.result.path, gdal.OF_VECTOR)
    return {ship.GetFID(): ship.items() for ship in dataset.GetLayerByName("ships")}


def having(status):
    return {fid: ship for fid, ship in on_disk().items() if ship["status"] == status}


def decisions():
    return {fid: ship for fid, ship in on_disk().items() if ship["status"] != "unreviewed"}


def look_at(x, y, reach):
    canvas.setExtent(QgsRectangle(x - reach, y - reach, x + reach, y + reach))
    canvas.refresh()


def first_detection(dock):
    press_toolbar_button()
    wait_until(lambda: dock.detect.preview.facts.text() == "Open a raster first.")
    raster = open_raster(make_harbour(folder / "harbour.tif"))
    press_toolbar_button()
    assert detected() == "Saved as harbour_ships.gpkg", dock.detect.alert.text()
    layer = dock.bar.result.layer
    seen["toolbar"] = str(shutil.copy(dock.bar.result.path, folder / "first.gpkg"))
    assert dock.bar.counts.text().startswith(f"{len(on_disk())} ships") and layer.featureCount() == len(on_disk())
    assert "0.4 m pixels · lim-yolo-n · about" in dock.detect.preview.facts.text()
    assert dock.detect.preview.picture.pixmap().width() > 300
    saved = QgsVectorLayer(layer.source())
    assert saved.renderer().type() == "RuleRenderer" and saved.mapTipTemplate()
    assert "Length (m)" in saved.attributeAliases().values()
    assert iface.mainWindow().height() <= 730 and dock.width() <= 400
    photograph("panel")
    return raster


def slide(dock):
    bar, counts = dock.bar, []
    # The model is sure of every synthetic boat, which would leave the slider nothing to move.
    field = bar.result.layer.fields().indexOf("confidence")
    assert bar.result.layer.dataProvider().changeAttributeValues({fid: {field: 0.7} for fid in list(on_disk())[:3]})
    bar.result.reload()
    for percent in (bar.slider.minimum(), 99, 58):
        bar.slider.setValue(percent)
        counts.append(sum(bar.histogram.counts.values()))
        wait_until(lambda percent=percent: bar.result.confidence == percent / 100 or bar.alert.text(), 10)
        assert not bar.alert.text(), bar.alert.text()
        assert bar.counts.text().startswith(f"{counts[-1]} ship")
        assert bar.result.layer.featureCount() == len(on_disk()) == counts[-1]
    assert counts[0] >= counts[2] > counts[1] and bar.slider.minimum() == 15


def review_by_keys(dock):
    open_tab(REVIEW)
    tab, gallery = dock.review, dock.review.gallery
    ships = on_disk()
    scores = [ships[fid]["confidence"] for fid in gallery.list.fids]
    first, second, third, fourth, fifth = gallery.list.fids[:5]
    assert scores == sorted(scores) and gallery.current() == first
    press("N", "Right", "P", "Left")
    assert gallery.current() == first
    assert canvas.center().distance(tab.result.layer.getGeometry(first).boundingBox().center()) < 1
    press("R", "A", "A", "Z")
    assert (list(having("rejected")), list(having("accepted")), gallery.current()) == ([first], [second], third)
    press("C")
    QTest.keyClicks(QApplication.focusWidget(), "<b>Tug")
    press("Return", "2")
    assert [on_disk()[fid]["class"] for fid in (third, fourth)] == ["<b>Tug"] * 2 and gallery.current() == fifth
    press("Z", "Z")
    press("Right", "Right", modifier=Qt.KeyboardModifier.ShiftModifier)
    click(tab.accept)
    assert len(having("accepted")) == 4
    click(tab.reject)
    click(tab.undo)
    press("O")
    lengths = [ships[fid]["length_m"] for fid in gallery.list.fids]
    assert lengths == sorted(lengths, reverse=True)
    press("O", "U", "O")
    wait_until(lambda: gallery.chips.get(gallery.current()))
    chip = gallery.chips.get(gallery.current())[0]
    middle, corner = chip.pixelColor(chip.width() * 2 // 7, chip.height() // 2), chip.pixelColor(chip.width() // 2, 2)
    assert middle != corner and middle.lightness() > 0
    press("A", "A", "A")
    photograph("review")


def draw_and_reshape(dock):
    tab, (x, y) = dock.review, WATER
    look_at(x, y, 50)
    press("D")
    click_map((x, y))
    press("Escape")
    assert not tab.draw.isChecked()
    click(tab.draw)
    click_map((x - 20, y), (x + 20, y), (x, y + 5))
    ((fid, ship),) = having("added").items()

    def measures(length, width, axis):
        ship = on_disk()[fid]
        turn = (ship["axis_deg"] - axis + 90) % 180 - 90
        assert abs(ship["length_m"] - length) < 0.6 and abs(ship["width_m"] - width) < 0.6 and abs(turn) < 1, ship
        assert abs(ship["length_px"] - ship["length_m"] / 0.4) < 0.2

    measures(40, 10, 88.45)  # grid north is 1.55 degrees west of true north here
    assert (ship["source"], ship["confidence"], round(ship["lon"], 4)) == ("harbour.tif", None, 1.2139), ship
    drag_map((x + 20, y), (x + 10, y + 30))
    measures(42.4, 10, 43.45)
    press("Z")
    drag_map((x, y + 5), (x, y + 8))
    measures(40, 16, 88.45)
    drag_map((x + 5, y), (x + 5, y - 10))
    measures(40, 16, 88.45)
    assert abs(tab.result.layer.getGeometry(fid).centroid().asPoint().y() - (y - 10)) < 0.5
    press("Z", "Z")
    drag_map((x, y + 30), (x + 10, y + 30))
    assert abs(canvas.center().x() - (x - 10)) < 0.5 and on_disk()[fid] == ship
    other = next(iter(having("unreviewed")))
    centre = tab.result.layer.getGeometry(other).centroid().asPoint()
    look_at(*centre, 40)
    click_map(centre)
    assert tab.gallery.current() == other


def review_in_bulk(dock, raster):
    tab, before = dock.review, len(having("accepted"))
    press("V")
    assert before < len(having("accepted")) and having("unreviewed")
    tab.gallery.setFocus()
    press("A", modifier=Qt.KeyboardModifier.ControlModifier)
    press("A")
    assert not having("unreviewed") and not having("rejected")
    press("Z")
    canvas.setExtent(raster.extent())
    click(tab.accept_view)
    press("M", "Z")
    click(tab.mark)
    assert len(tab.result.reviewed) == 1 and not having("unreviewed") and len(having("rejected")) == 1
    answer_dialog(folder / "export.csv")
    click(dock.bar.export_button)
    wait_until(lambda: dock.bar.run is None)
    rows = list(csv.DictReader((folder / "export.csv").read_text("utf-8-sig").splitlines()))
    assert dock.bar.counts.text() == f"{len(rows)} ships · 1 rejected"


class Browser(QObject):
    @pyqtSlot(QUrl)
    def open(self, url):
        self.page = url.toLocalFile()


def teach(dock):
    open_tab(TEACH)
    tab, browser, before = dock.teach, Browser(), decisions()
    QTest.keyClicks(tab.name, "my harbour")
    tab.minutes.setValue(1)
    click(tab.start_button)
    wait_until(lambda: len(tab.curve.points) > (40 if pictures else 3) or not tab.run)
    if tab.run:
        click(tab.stop_button)
    wait_until(lambda: tab.run is None)
    assert "AP50 went from" in tab.status.text() and "Before" in tab.scores.text(), tab.alert.text()
    photograph("teach")
    QDesktopServices.setUrlHandler("file", browser, "open")
    click(tab.report_button)
    QDesktopServices.unsetUrlHandler("file")
    assert browser.page.endswith("ship_detector/models/my-harbour/report.html")
    click(tab.use_button)
    assert detected().startswith("Saved") and dock.bar.result.searches[-1]["model"] == "my-harbour"
    assert decisions() == before and len(having("unreviewed")) < 10


def match_and_report(dock):
    open_tab(REPORT)
    tab, browser = dock.report, Browser()
    assert not tab.match_button.isEnabled()
    heard = sorted(having("accepted").values(), key=lambda ship: -ship["length_m"])[:8]
    rows = [(257_000_000 + n, ship["lon"], ship["lat"], ship["length_m"]) for n, ship in enumerate(heard)]
    rows.append((257_000_099, 1.2156, 59.9728, 300))
    lines = [
        f"{mmsi},01/02/2024 10:00:30,{lon},{lat},0,{length},<b>Sea {mmsi % 100}" for mmsi, lon, lat, length in rows
    ]
    (folder / "ais.csv").write_text("\n".join(["MMSI,Time,Lon,Lat,SOG,Length,Name", *lines]))
    tab.files.setFilePath("ais.csv")
    for message, remedy in (
        ("Give the time", lambda: QTest.keyClicks(tab.time, "2024-02-01 10:00:00")),
        ("Give the date order", lambda: choose(tab.dates, 1)),
    ):
        click(tab.match_button)
        wait_until(lambda: tab.run is None)
        assert message in tab.alert.text(), tab.alert.text()
        remedy()
    click(tab.match_button)
    click(tab.cancel_button)
    wait_until(lambda: tab.run is None)
    assert tab.status.text() == "Cancelled."
    QDesktopServices.setUrlHandler("file", browser, "open")
    answer_dialog(folder / "contacts")
    click(tab.report_button)
    wait_until(lambda: tab.run is None)
    QDesktopServices.unsetUrlHandler("file")
    counts = {name: int(count) for name, count in (line.split(": ") for line in tab.status.text().splitlines())}
    assert counts["Matched"] >= 3 and counts["Not on AIS"] > 60 and counts["On AIS but not detected"] == 1, counts
    page = Path(browser.page).read_text()
    assert page.count("<img") == len(on_disk()) - 1 and "&lt;b&gt;Sea 0" in page
    photograph("report")
    added = [layer.id() for layer in project.mapLayers().values() if "_ais" in layer.name()]
    assert len(added) == 2 and dock.bar.layers.count() == 1
    project.removeMapLayers(added)


def edit_in_the_form(dock):
    result, fid = dock.bar.result, next(iter(having("unreviewed")))
    result.layer.startEditing()
    result.layer.changeAttributeValue(fid, result.layer.fields().lookupField("class"), "ferry")
    click(dock.detect.detect_button)
    assert "unsaved edits" in detected()
    assert result.layer.commitChanges() and list(having("accepted")) == [fid]


def split_in_another_result(dock):
    layer, fid = dock.bar.result.layer, max(having("unreviewed"), key=lambda fid: on_disk()[fid]["length_m"])
    hull, before = dock.bar.result.hull(fid), on_disk()
    dock.bar.layers.setCurrentIndex(0)
    layer.startEditing()
    layer.selectByIds([fid])
    layer.splitFeatures([hull.frame.on_map(hull.centre + side * hull.abeam) for side in (-2, 2)])
    assert layer.commitChanges() and dock.bar.result.layer is layer
    halves = [ship for each, ship in on_disk().items() if ship != before.get(each)]
    assert [ship["status"] for ship in halves] == ["accepted"] * 2
    assert all(abs(ship["length_m"] - before[fid]["length_m"] / 2) < 0.1 for ship in halves), halves
    layer.removeSelection()


def manage_models(dock):
    open_tab(MODELS)
    tab = dock.models
    assert "Non-commercial" in tab.card.toPlainText() and not tab.remove_button.isEnabled()
    tab.list_models("my-harbour")
    answer_dialog(folder / "shared")
    click(tab.export_button)
    shared = {Path(name).name for name in zipfile.ZipFile(folder / "shared.zip").namelist()}
    assert {"card.json", "model.onnx", "second_look.onnx"} <= shared and "report.html" not in shared
    answer_dialog(folder / "shared.zip")
    click(tab.import_button)
    assert tab.models.currentItem().text() == "my-harbour-2" and "Verdict" in tab.card.toPlainText()
    answer_dialog()
    click(tab.remove_button)
    assert tab.models.count() == 3 and dock.detect.form.model.count() == 4
    click(tab.use_button)
    assert detected().startswith("Saved") and dock.bar.result.searches[-1]["model"] == "lim-yolo-n"


def search_areas(dock):
    tab, form = dock.detect, dock.detect.form
    (folder / "other day").mkdir()
    open_raster(shutil.copy(folder / "harbour.tif", folder / "other day"))
    form.imagery.setLayer(iface.activeLayer())
    form.advanced.setCollapsed(False)
    form.folder.setFilePath(str(folder / "results"))
    choose(form.device, 1)
    counts = []

    def search(area):
        choose(form.area, area)
        click(tab.detect_button)
        assert detected().startswith("Saved"), tab.alert.text()
        counts.append(len(on_disk()))

    look_at(400_060, 6_649_920, 30)
    search(VIEW)
    assert not decisions() and dock.bar.layers.count() == 2 and "/results/" in dock.bar.result.path
    assert "only part searched" in dock.bar.counts.text()
    canvas.setExtent(form.imagery.currentLayer().extent())
    choose(form.area, DRAWN)
    press("Escape")
    click(form.draw)
    click_map((400_000, 6_649_990), (400_170, 6_649_990), (400_170, 6_649_850))
    click_map(WATER, button=RIGHT)
    search(DRAWN)
    polygons, feature = QgsVectorLayer("Polygon?crs=EPSG:32631", "south", "memory"), QgsFeature()
    feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(400_000, 6_649_690, 400_440, 6_649_850)))
    polygons.dataProvider().addFeature(feature)
    form.aoi.setLayer(project.addMapLayer(polygons))
    search(POLYGONS)
    search(WHOLE)
    assert 0 < counts[0] < counts[1] < counts[2] <= counts[3] + 1, counts
    form.land.setLayer(polygons)
    form.stretch.setText("0,255")
    form.pixel_size.setValue(2)
    search(WHOLE)
    assert counts[4] < counts[3] and "is ignored" in tab.alert.text() + tab.preview.alert.text()
    project.removeMapLayer(polygons)
    assert form.land.currentLayer() is None
    edit_in_the_form(dock)
    for bands, message in (("9", "no band 9"), ("<b>red</b>", "band numbers")):
        form.bands.setText(bands)
        click(tab.detect_button)
        assert detected() == "No result" and message in tab.alert.text() and len(on_disk()) == counts[4]
    split_in_another_result(dock)
    dock.bar.layers.setCurrentIndex(0)
    assert decisions()


def follow_and_cancel(dock):
    open_raster(make_harbour(folder / "large.tif", 5000))
    press_toolbar_button()
    wait_until(lambda: project.mapLayersByName("Ships found so far"))
    assert project.mapLayersByName("Ships found so far")[0].featureCount() and 0 < dock.detect.progress.value() < 100
    click(dock.detect.cancel_button)
    assert detected().startswith("Cancelled") and not project.mapLayersByName("Ships found so far")


def measure_alike(dock):
    """The box tool's measurements are the engine's, in degrees and with no CRS too."""
    gdal.Warp(str(folder / "degrees.tif"), str(folder / "harbour.tif"), dstSRS="EPSG:4326")
    gdal.Translate(str(folder / "plain.png"), str(folder / "harbour.tif"))
    (folder / "plain.png.aux.xml").unlink()
    for name in ("degrees.tif", "plain.png"):
        open_raster(folder / name)
        press_toolbar_button()
        assert detected().startswith("Saved"), dock.detect.alert.text()
        result, before = dock.bar.result, on_disk()
        for fid in list(before)[::20]:
            result.reshape(fid, result.hull(fid))
            old, new = before[fid], on_disk()[fid]
            assert new["status"] == "accepted"
            for field, slack in (("length_m", 0.05), ("width_m", 0.05), ("axis_deg", 0.3), ("lat", 1e-6)):
                assert old[field] == new[field] or abs(old[field] - new[field]) < slack, (name, field, old, new)
            assert abs(new["length_px"] / old["length_px"] - 1) < 0.01, (name, old, new)
        project.removeMapLayer(result.layer)


def pass_over_a_basemap(dock, raster):
    form = dock.detect.form
    tiles = QgsRasterLayer(f"type=xyz&url={(folder / 'tiles').as_uri()}/%7Bz%7D/%7Bx%7D/%7By%7D", "basemap", "wms")
    form.imagery.setLayer(project.addMapLayer(tiles, False))
    form.resolution.setValue(2)
    assert form.area.currentIndex() == VIEW and form.resolution.isVisible() and form.values()["RESOLUTION"] == 2
    form.imagery.setLayer(raster)
    assert form.area.currentIndex() == WHOLE and not form.resolution.isVisible()
    project.removeMapLayer(tiles)


def use_the_toolbox(raster):
    import processing

    result = processing.runAndLoadResults("shipdetector:detect", {"INPUT": raster, "OUTPUT": "TEMPORARY_OUTPUT"})
    (layer,) = (layer for layer in project.mapLayers().values() if layer.source().startswith(result["OUTPUT"]))
    bar = current_dock().bar
    bar.show_layer(layer)
    assert bar.result.decide([1], "'rejected'"), bar.alert.text()
    assert "/results/" in layer.source() and list(decisions()) == [1], "a review must outlive a temporary output"
    assert layer.renderer().type() == "RuleRenderer"
    for algorithm in QgsApplication.processingRegistry().providerById("shipdetector").algorithms():
        assert len(algorithm.shortHelpString()) > 100
        dialogs(algorithm)


def dialogs(algorithm):
    """Its own dialog, the batch dialog and the model designer's can all be built."""
    from processing.gui.AlgorithmDialog import AlgorithmDialog
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
    from qgis.core import QgsProcessingModelAlgorithm

    model = QgsProcessingModelAlgorithm()
    for dialog in (AlgorithmDialog(algorithm.create()), BatchAlgorithmDialog(algorithm.create())):
        dialog.deleteLater()
    ModelerParametersDialog(algorithm.create(), model).deleteLater()
    QTest.qWait(10)


def unload_and_reload(dock):
    choose(dock.detect.form.area, VIEW)
    click(dock.detect.detect_button)  # unloading must survive a run in progress
    open_tab(REVIEW)
    utils.unloadPlugin("ship_detector")
    QTest.qWait(300)
    assert iface.mainWindow().findChild(QDockWidget, "ShipDetectorDock") is None
    assert iface.mainWindow().findChild(QAction, "ShipDetectorDetect") is None
    assert QgsApplication.processingRegistry().providerById("shipdetector") is None
    assert utils.loadPlugin("ship_detector") and utils.startPlugin("ship_detector")
    dock = current_dock()
    form = dock.detect.form
    assert (form.area.currentIndex(), form.device.currentIndex(), dock.teach.minutes.value()) == (VIEW, 1, 1)
    assert dock.bar.layers.count() == 3
    dock.show()
    open_tab(REVIEW)
    project.removeAllMapLayers()
    assert dock.bar.result is None and not dock.review.isEnabled()


def scenario():
    dock = current_dock()
    raster = first_detection(dock)
    slide(dock)
    review_by_keys(dock)
    draw_and_reshape(dock)
    review_in_bulk(dock, raster)
    match_and_report(dock)
    teach(dock)
    manage_models(dock)
    search_areas(dock)
    follow_and_cancel(dock)
    measure_alike(dock)
    pass_over_a_basemap(dock, raster)
    use_the_toolbox(raster)
    assert not {"torch", "onnxruntime", "engine"} & set(sys.modules)
    unload_and_reload(dock)


run(scenario)
