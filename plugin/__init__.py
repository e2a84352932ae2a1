"""The QGIS plugin. Of the engine, it imports only modules that need just the standard library and GDAL."""
