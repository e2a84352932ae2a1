"""The peer: SAHI over an Ultralytics ONNX export, in its fastest form. Run as a script, with SAHI on the path.

python sahi_search.py MODEL.pt FOLDER        exports the model
python sahi_search.py MODEL.onnx RASTER OUT  saves each box's corners and score
"""

import shutil
import sys
from pathlib import Path

import numpy as np

SLICE_PX = 1024


def export(weights: str, folder: str) -> None:
    from ultralytics import YOLO

    copy = shutil.copyfile(weights, Path(folder) / "peer.pt")
    YOLO(copy).export(format="onnx", imgsz=SLICE_PX, simplify=False)


def search(model: str, raster: str, output: str) -> None:
    import cv2
    from PIL import Image
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    Image.MAX_IMAGE_PIXELS = None
    detector = AutoDetectionModel.from_pretrained("ultralytics", model, device="cpu", image_size=SLICE_PX, task="obb")
    result = get_sliced_prediction(raster, detector, slice_height=SLICE_PX, slice_width=SLICE_PX, verbose=0)
    rows = []
    for each in filter(lambda each: each.mask, result.object_prediction_list):
        points = np.concatenate(each.mask.segmentation, dtype=np.float32).reshape(-1, 2)
        rows.append([*cv2.boxPoints(cv2.minAreaRect(points)).ravel(), each.score.value])
    np.save(output, np.reshape(rows, (-1, 9)))


if __name__ == "__main__":
    export(*sys.argv[1:]) if sys.argv[1].endswith(".pt") else search(*sys.argv[1:])
