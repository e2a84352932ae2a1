import json
import math

import numpy as np
import pytest
import torch
from PIL import Image

from ship_detector.training.analysis.__main__ import main
from ship_detector.training.analysis.receptive_field import effective_diameter, receptive_fields, theoretical_sides
from ship_detector.training.analysis.saliency import saliency
from ship_detector.training.analysis.scales import ShipScales
from ship_detector.training.base import Base
from ship_detector.training.networks.registry import build_network
from ship_detector.training.synthetic import draw_harbour
from support import paint


def scales_of(narrow, long):
    return ShipScales(np.array([[0, 0, 8, narrow, 0]] * 10 + [[0, 0, long, 64, 0]] * 10, float))


def test_the_papers_ships_give_the_papers_dilution_and_levels():
    values = scales_of(4, 256).values()
    assert values["dilution"] == {"P2": 0, "P3": 0.5, "P4": 0.75, "P5": 0.875}
    assert values["levels"] == ["P2", "P3", "P4"]
    assert scales_of(8, 900).values()["levels"] == ["P3", "P4", "P5"]


def test_the_working_scale_lets_the_narrowest_ships_fill_a_cell():
    assert [scales_of(width, 256).magnification(4) for width in (0.5, 2, 4, 12, 24)] == pytest.approx(
        [8**0.5, 2, 1, 1, 0.5]
    )


def test_a_few_narrow_ships_do_not_change_a_trained_models_scale():
    def magnifications(narrow_ships):
        scales = ShipScales(np.array([[0, 0, 9, 2, 0]] * narrow_ships + [[0, 0, 40, 9, 0]] * 90, float))
        return scales.magnification(4), scales.magnification(4, tuning=True)

    assert (magnifications(10), magnifications(60)) == ((2, 1), (2, 2))


def test_the_scales_of_a_layer_with_and_without_its_raster(harbour, harbour_labels, tmp_path, capsys):
    answers = []
    for words in (["--raster", harbour], ["--pixel-size", 0.4]):
        main(["scales", "--labels", str(harbour_labels), *map(str, words), "--plot", str(tmp_path / "a.png")])
        answers.append(json.loads(capsys.readouterr().out))
    assert [answer["length_px"]["most"] for answer in answers] == pytest.approx([380, 380], rel=0.002)
    assert answers[0]["length_m"]["most"] == pytest.approx(152, rel=0.002)
    assert answers[1]["ships"] == len(draw_harbour()[1]) and Image.open(tmp_path / "a.png").width > 500


def test_the_theoretical_field_bounds_the_gradient_closely():
    torch.manual_seed(0)
    network = build_network("lim-yolo-n-p23@0.25")
    for module in list(network.modules()):  # so that every path carries a gradient
        for name, child in module.named_children():
            if isinstance(child, torch.nn.ReLU):
                setattr(module, name, torch.nn.Identity())
            elif isinstance(child, torch.nn.MaxPool2d):
                setattr(module, name, torch.nn.AvgPool2d(5, 1, 2))
    for field in receptive_fields(network.double().float(), 768, 1, torch.device("cpu")):
        reached = np.count_nonzero(field.gradient.any(0))
        assert field.effective_px < reached and reached == pytest.approx(field.theoretical_px, rel=0.08)
    assert math.isinf(theoretical_sides(build_network("yolo11n"))[0])


def test_the_effective_field_of_a_disc_is_its_diameter():
    assert effective_diameter(1.0 * (np.hypot(*np.mgrid[-99:100, -99:100]) < 50)) == pytest.approx(100, abs=0.5)


def test_saliency_is_higher_on_the_ships_and_depends_on_the_connection():
    pixels = np.hstack([draw_harbour()[0][96:352, 64:160], paint([], (288, 256))])
    network = Base.find("lim-yolo-n").connected("e521c").network(["ship"])
    with_it, without = (saliency("", network, pixels, bypass) for bypass in (False, True))
    assert without.maps[0][:, :20].mean() > 1.5 * without.maps[0][:, 48:].mean()
    assert with_it.maps[0] == pytest.approx(2 * without.maps[0], rel=1e-3, abs=1e-4)
    assert (with_it.maps[1] == without.maps[1]).all()


def test_the_commands_draw_their_plots(harbour, tmp_path, capsys):
    main(["receptive-field", "--model", "lim-yolo-n", "--side", "256", "--samples", "1", "--plot", f"{tmp_path}/a.png"])
    assert [field["stride"] for field in json.loads(capsys.readouterr().out)] == [4, 8, 16]
    main(["saliency", str(harbour), *f"--model lim-yolo-n --at 260,300 --side 192 --plot {tmp_path}/b.png".split()])
    assert max(json.loads(capsys.readouterr().out)[0]["highest_scores"]) > 0.5
    assert all(Image.open(tmp_path / name).width > 500 for name in ("a.png", "b.png"))
