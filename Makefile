PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint bench

demo: $(VENV)/.installed
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/.installed-dev
	$(VENV)/bin/pytest -q -n auto

lint: $(VENV)/.installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict meshcore transports
	rm -rf build/layout && mkdir -p build/layout
	cp -R meshcore pyproject.toml build/layout && cp -R transports build/layout/meshcore
	cd build/layout && $(abspath $(VENV))/bin/lint-imports --no-cache

bench:
	benchmarks/setup.sh
	.venv-bench/bin/python -m benchmarks

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed
