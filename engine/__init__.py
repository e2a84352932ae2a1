"""Detection without QGIS, Qt or torch. Nothing here imports from outside this package."""

import sys
from pathlib import Path

# Under conda, a wheel that is imported first would load the system's C++ library, which is too old for conda's GDAL.
if (_library := Path(sys.base_prefix, "lib", "libstdc++.so.6")).exists():
    import ctypes

    ctypes.CDLL(str(_library))
