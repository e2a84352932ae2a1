"""The QGIS side. Of the engine it imports only `errors`, `cards` and `protocol`; the rest runs in a worker."""
