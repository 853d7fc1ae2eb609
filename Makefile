ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif
# Quoted, since cmd.exe would read a forward slash as an option. It also has no touch.
VENV_PYTHON := "$(BIN)/python"
TOUCH := $(VENV_PYTHON) -c "import pathlib, sys; [pathlib.Path(name).touch() for name in sys.argv[1:]]"

.PHONY: run test lint html glossary docs

run: .venv/.run
	"$(BIN)/entropy-dashboard"

# In file order: xdist would otherwise start the files with few tests last, and some of those take longest.
test: .venv/.test
	$(VENV_PYTHON) -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.test
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

html: .venv/.run
	$(VENV_PYTHON) -m entropy_dashboard.export --output build/notebooks $(wildcard notebooks/*.ipynb)

glossary: .venv/.run
	$(VENV_PYTHON) -X utf8 -m entropy_dashboard.glossary > docs/glossary.md

docs: .venv/.test
	$(VENV_PYTHON) docs/update_guides.py
	$(VENV_PYTHON) docs/take_screenshots.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | .venv/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet --editable .
	$(TOUCH) $@

.venv/.test: pyproject.toml | .venv/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet --editable ".[test]"
	$(TOUCH) $@ .venv/.run
