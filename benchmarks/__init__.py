"""Measurements of time, memory and accuracy, compared within one run."""

import importlib

importlib.import_module("training")  # which registers the checkout as `ship_detector`, and keeps Ultralytics offline
