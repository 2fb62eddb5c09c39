# PyBullet has wheels up to Python 3.11. On a later Python, pip compiles it.
PYTHON ?= $(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3)
BIN := .venv/bin

.PHONY: demo test install

demo: install
	$(BIN)/hardgrasp build --preset demo
	$(BIN)/hardgrasp bench data/builds/demo --planner scorer --placements 3 --out data/builds/demo/bench
	$(BIN)/hardgrasp report data/builds/demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python scripts/warm.py
	touch $@
