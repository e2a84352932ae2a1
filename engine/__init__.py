"""Detection without QGIS, Qt or torch. Nothing here imports from outside this package."""
