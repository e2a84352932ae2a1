# `make env` builds this. With an NVIDIA driver it leaves out the lines marked "cpu",
# and installs CUDA_WHEELS from the Makefile instead. Other systems leave out those marked "linux".
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44.7
  - sqlite>=3.50  # QGIS does not start without this or the next
  - libopenblas
  - gdal=3.12
  - numpy=2
  - pillow=12
  - pyproj=3.7
  - python-dateutil=2
  - shapely=2
  - onnx=1.20
  - py-opencv=4.12=headless*
  - safetensors=0.8
  - matplotlib-base=3
  - jinja2=3
  - pyyaml=6
  - polars=1
  - scipy=1
  - onnxruntime=1.24.2=*cpu  # cpu
  - pytorch=2.10.0=cpu*  # cpu
  - torchvision=0.25.0=cpu*  # cpu
  - ultralytics=8.4.25  # cpu
  - distributed=2026
  - bandit=1
  - hypothesis=6
  - mypy=1.20
  - pip
  - pycocotools=2
  - pytest=9
  - pytest-xdist=3
  - ruff=0.16
  - setuptools>=77
  - xorg-xvfb-server=21  # linux
