"""Training, export and scoring of detectors.

Entry points import `ship_detector` by name, because `python -m training.finetune` enters below the
package's root, where a relative import cannot reach the engine.
"""

import importlib.util
import os
import sys
from pathlib import Path

# Ultralytics reads these on import. Left alone it sends analytics and installs packages.
os.environ["YOLO_OFFLINE"] = "true"
os.environ["YOLO_AUTOINSTALL"] = "false"
os.environ["YOLO_VERBOSE"] = "false"
_ultralytics_settings = Path.home() / ".cache" / "ship_detector"
_ultralytics_settings.mkdir(parents=True, exist_ok=True)
os.environ["YOLO_CONFIG_DIR"] = str(_ultralytics_settings)
# OpenCV would let OpenMP drop threads on a busy machine, and torch's convolutions then wait for them for ever.
os.environ["OPENCV_FOR_OPENMP_DYNAMIC_DISABLE"] = "1"

if "ship_detector" not in sys.modules:
    _spec = importlib.util.spec_from_file_location("ship_detector", Path(__file__).parents[1] / "__init__.py")
    if _spec and _spec.loader:
        sys.modules["ship_detector"] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["ship_detector"])

importlib.import_module("ship_detector.engine")  # before any wheel, for the library that it loads
