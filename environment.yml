# `make env` builds this. With an NVIDIA driver it leaves out the lines marked "cpu",
# and installs CUDA_WHEELS from the Makefile instead. Other systems leave out those marked "linux".
channels:
  - conda-forge
  - nodefaults
dependencies:
  # QGIS's build sets Python, GDAL and PROJ. What links to those, or what conda's packages need, comes from conda too.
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
  - py-opencv=4.12=headless*  # the wheel that Ultralytics asks for brings a second Qt
  - safetensors=0.8
  - matplotlib-base=3
  - jinja2=3
  - pyyaml=6
  - scipy=1
  # Later builds need a newer protobuf than QGIS has, and PyPI's bring gigabytes of CUDA on Linux.
  - pytorch=2.10.0=cpu*  # cpu
  - torchvision=0.25.0=cpu*  # cpu
  - pycocotools=2
  - setuptools>=77
  - xorg-xvfb-server=21  # linux
  - pip
  - pip:
      - onnxruntime==1.32.0  # cpu
      - ultralytics==8.4.190  # cpu
      - onnx==1.24.*
      - polars==2.*
      - distributed==2027.*
      - bandit==1.*
      - hypothesis==6.*
      - mypy==2.5.*
      - pytest==9.*
      - pytest-xdist==3.*
      - ruff==0.17.*
