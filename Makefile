VERSION := $(shell cat .python-version)
# The first interpreter of that version: on the PATH, or where uv or pyenv keeps it.
PYTHON ?= $(shell for python in python$(VERSION) python3 python \
	"$$(uv python find --system $(VERSION) 2>/dev/null)" \
	"$$(pyenv prefix $(VERSION) 2>/dev/null)/bin/python"; do \
	"$$python" -V 2>/dev/null | grep -qF 'Python $(VERSION).' && \
	"$$python" -c 'import sys; print(sys._base_executable)' && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed
# Notebook kernels and tools are found by name.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo test lint book pages notebooks

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml .python-version
	$(if $(PYTHON),,$(error N2D3 needs Python $(VERSION). Get it from python.org or with `uv python install $(VERSION)`, and run make again))
	@# A .venv that another Python made holds nothing that this one can use.
	$(BIN)/python -V 2>/dev/null | grep -qF 'Python $(VERSION).' || "$(PYTHON)" -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --upgrade --no-compile --editable ".[dev]"
	@# On all cores, where pip takes one. Some libraries ship files that are no valid Python.
	$(BIN)/python -W ignore -m compileall -qq -j0 -x '/tests?/' .venv n2d3_core || true
	touch $@

demo: setup
	$(BIN)/n2d3 translate data/samples/night -o runs/demo/shipped --overwrite
	model=$$($(BIN)/n2d3 train) && $(BIN)/n2d3 translate data/samples/night -o runs/demo/brief --overwrite --model "$$model"
	@echo
	@echo "The night pictures:              data/samples/night"
	@echo "By the shipped model:            runs/demo/shipped"
	@echo "After brief training on samples: runs/demo/brief"

# Much of the tests' time is in one thread, so two processes finish sooner than two threads.
test: setup
	$(MAKE) --jobs 2 lint book
	OMP_NUM_THREADS=1 $(BIN)/pytest --nbval --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

book: setup
	$(BIN)/jupyter-book build book/ --warningiserror --all

pages: book
	$(BIN)/python book/check_pages.py

notebooks: setup
	$(BIN)/python book/refresh_notebooks.py
