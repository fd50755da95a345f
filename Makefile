VENV := $(CURDIR)/.venv
BIN := .venv/bin
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON ?= python3
DEFAULT_RUNS := reports/runs/defaults

.PHONY: reports notebooks test lab bench env

reports: env ## Run every notebook at its defaults; write reports/*.html and the index
	$(BIN)/choicelab run --out $(DEFAULT_RUNS)
	$(BIN)/choicelab publish $(DEFAULT_RUNS)

notebooks: reports ## Also store those runs' outputs in the notebooks
	$(BIN)/choicelab publish $(DEFAULT_RUNS) --store-outputs

test: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q
	$(BIN)/pytest -q --nbval-lax --nbval-current-env notebooks

# The whole checkout is served, so that the notebooks' links open the manual.
lab: env
	$(BIN)/jupyter-lab --LabApp.default_url=/lab/tree/notebooks --LabApp.app_settings_dir="$(CURDIR)/.jupyter" \
		$(if $(filter 0,$(shell id -u)),--allow-root) $(OPTIONS)

bench: env
	$(BIN)/python -m pip install -q -e ".[bench]"
	$(BIN)/python tests/benchmarks/run.py $(ONLY)

env: .venv/.installed

# An environment that exists is brought up to date by pip, whichever tool made it.
.venv/.installed: environment.yml pyproject.toml
ifneq ($(CONDA),)
	test -x $(BIN)/python || "$(CONDA)" env create --quiet --yes --prefix "$(VENV)" --file environment.yml
else
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
endif
	$(BIN)/python -m pip install -q -e ".[dask,test]"
	touch $@
