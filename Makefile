PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Notebook kernels and tools are found by name.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo test lint book pages notebooks

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/n2d3 translate data/samples/night -o runs/demo/shipped
	model=$$($(BIN)/n2d3 train) && $(BIN)/n2d3 translate data/samples/night -o runs/demo/brief --model "$$model"
	@echo
	@echo "The night pictures:              data/samples/night"
	@echo "By the shipped model:            runs/demo/shipped"
	@echo "After brief training on samples: runs/demo/brief"

# Much of the tests' time is in one thread, so two processes finish sooner than two threads.
test: lint book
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
