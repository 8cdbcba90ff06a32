PYTHON ?= python3
CITY ?= sampleton
# PyPI's torch for Linux brings gigabytes of CUDA, so the CPU build is tried first.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PACKAGES := kg_core kg_store kg_build kg_models kg_services kg_api sitekg

.PHONY: demo install test lint

demo: .venv/core.done
ifeq ($(CITY),sampleton)
	$(BIN)/sitekg import sample
else
	$(BIN)/sitekg import opensiterec $(if $(SITEKG_DATA),"$(SITEKG_DATA)/opensiterec") --city "$(CITY)"
endif
	$(BIN)/sitekg recommend --city "$(CITY)" --brand "$(or $(BRAND),$(if $(filter sampleton,$(CITY)),Blue Heron Coffee,Starbucks))"
	@echo
	@echo "To serve it: $(BIN)/sitekg serve    (then open http://127.0.0.1:8000)"

install: .venv/all.done

test: .venv/all.done
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/all.done node_modules/.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

node_modules/.done: package.json
	npm install --silent --no-audit --no-fund
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sitekg needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/core.done: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@

.venv/all.done: .venv/core.done constraints.txt
	-$(PIP) --no-deps --retries 0 --index-url $(TORCH_INDEX) torch
	$(PIP) -e '.[train,cluster,dev]'
	touch $@
