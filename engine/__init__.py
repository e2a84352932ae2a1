"""Detection without QGIS, Qt or torch. Nothing here imports from outside this package."""

import os
import sys
from pathlib import Path

# ONNX Runtime's wheels report to Microsoft. Its own call to stop that comes too late for the first report.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Under conda, a wheel that is imported first would load the system's C++ library, which is too old for conda's GDAL.
if (_library := Path(sys.base_prefix, "lib", "libstdc++.so.6")).exists():
    import ctypes

    ctypes.CDLL(str(_library))
