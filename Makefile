ENV := $(CURDIR)/.dev/env
PLUGINS := $(CURDIR)/.dev/plugins
LATEST := $(CURDIR)/.dev/latest
DEMO := .dev/demo
IMAGE ?= $(DEMO)/synthetic-harbour.tif
DATA ?= ../shared/ships
PEER ?= ../shared/peer/yolo11n-obb-ships.pt
SAHI := sahi==0.12.8 click fire termcolor tqdm

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))
CUDA ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo 1 || echo 0)
# For CUDA 13, and so a driver of 580 or more.
CUDA_WHEELS := torch==2.16.0 torchvision==0.29.2 ultralytics==8.4.190 "onnxruntime-gpu[cuda,cudnn]==1.32.0"
# Named for what the environment holds, so that it is rebuilt when that changes and only then.
STAMP := .dev/env/built-$(CUDA)-$(firstword $(shell echo '$(CUDA_WHEELS)' | cat - environment.yml | cksum))

.PHONY: env demo qgis test test-latest lint bench screenshots zip

# .dev/run runs a command in the environment. torch's CUDA wheel would load the system's libstdc++,
# which is too old for conda's OpenCV and GDAL.
env: $(STAMP)
	@mkdir -p "$(PLUGINS)" && ln -sfn ../.. "$(PLUGINS)/ship_detector"
	@printf '%s\n' '#!/usr/bin/env bash' 'export CONDA_PREFIX="$(ENV)" PATH="$(ENV)/bin:$$PATH"' \
		'for script in "$$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$$script" >/dev/null; done' \
		$(if $(filter 1,$(CUDA)),'export LD_PRELOAD="$(ENV)/lib/libstdc++.so.6"') \
		'PROJ_NETWORK=OFF QGIS_PLUGINPATH="$(PLUGINS)" exec "$$@"' > .dev/run && chmod +x .dev/run

$(STAMP):
	@test -n "$(CONDA)" || { echo "None of micromamba, mamba and conda is on the PATH. Install one, for example" \
		"from https://mamba.readthedocs.io, and run this again." >&2; exit 1; }
	rm -rf "$(ENV)" && mkdir -p .dev
	sed '$(if $(filter 1,$(CUDA)),/ cpu$$/d;)$(if $(filter Linux,$(shell uname)),,/ linux$$/d)' environment.yml > .dev/environment.yml
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --quiet --prefix "$(ENV)" --file .dev/environment.yml
	$(if $(filter 1,$(CUDA)),"$(ENV)/bin/python" -m pip install $(CUDA_WHEELS))
	touch $@

demo: env
	@mkdir -p $(DEMO)
	$(if $(filter file,$(origin IMAGE)),.dev/run python -m training.synthetic "$(IMAGE)")
	.dev/run python -m engine detect "$(IMAGE)" --output $(DEMO)/ships.gpkg --overwrite
	.dev/run python -m engine picture "$(IMAGE)" $(DEMO)/ships.gpkg --output $(DEMO)/ships.png --overwrite

# In a profile of its own, so that your usual QGIS settings are untouched.
qgis: env
	@mkdir -p .dev/qgis/profiles/default/QGIS
	@test -e .dev/qgis/profiles/default/QGIS/QGIS3.ini || cp resources/profile.ini .dev/qgis/profiles/default/QGIS/QGIS3.ini
	.dev/run qgis --noversioncheck --profiles-path .dev/qgis $(if $(filter file,$(origin IMAGE)),,"$(IMAGE)")

test: env
	.dev/run python -m pytest --numprocesses 2

# The engine as pip installs it, on the newest Python and libraries. Without training, whose wheels bring CUDA.
# Without python-gil, conda may choose a free-threaded Python, for which some packages have no wheels.
test-latest:
	rm -rf "$(LATEST)"
	"$(CONDA)" create --quiet --yes --prefix "$(LATEST)" --override-channels --channel conda-forge \
		python-gil=$(shell cat .python-version) gdal pip
	"$(LATEST)/bin/python" -m pip install --quiet --upgrade --upgrade-strategy eager ".[cpu]"
	rm -rf build *.egg-info
	cd "$(LATEST)" && "$(CONDA)" run --prefix "$(LATEST)" env PROJ_NETWORK=OFF sh -ec 'ship-detector doctor; \
		python -m ship_detector.training.synthetic a.tif; ship-detector detect a.tif --output a.gpkg; \
		ship-detector picture a.tif a.gpkg --output a.png'

lint: env
	.dev/run ruff check .
	.dev/run ruff format --check .
	cd "$(PLUGINS)" && ../run mypy --config-file ship_detector/pyproject.toml -p ship_detector
	.dev/run bandit --quiet --ini .bandit --recursive __init__.py engine plugin training

zip:
	python3 .ci/package.py dist

bench: env
	test -d .dev/peer || .dev/run python -m pip install --quiet --no-deps --target .dev/peer $(SAHI)
	.dev/run python -m benchmarks.peer "$(DATA)" "$(PEER)"
	.dev/run python tests/desktop/launch.py benchmarks/panel.py
	.dev/run python -m benchmarks.ais

screenshots: env
	.dev/run python tests/desktop/launch.py tests/desktop/whole_loop.py --pictures docs
