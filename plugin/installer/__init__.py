"""Building the private Python environment that the worker runs in. No QGIS or Qt."""
