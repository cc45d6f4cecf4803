PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin

.PHONY: demo test bench

demo: .venv/installed
	$(BIN)/whatwhere demo

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

# ROOMS are scans in metres with z up. DRIVES and PHOTOS are "MAP QUERIES TRUTH.csv". All are simulated if left out.
ROOM = $(firstword $(wildcard $(ROOMS)) $(ROOMS))
bench: .venv-peers/installed
	$(PEERS)/python benchmarks/operators.py $(ROOM) --large
	$(PEERS)/python benchmarks/detect.py $(ROOMS) --millions 1 10 30
	$(PEERS)/python benchmarks/commands.py
	$(PEERS)/python benchmarks/votenet.py $(ROOM)
	$(PEERS)/python benchmarks/networks.py $(ROOM) --batch 0
	THP_MEM_ALLOC_ENABLE=1 $(PEERS)/python benchmarks/networks.py $(ROOM)
	$(PEERS)/python benchmarks/feeding.py $(if $(FURNITURE),--furniture $(FURNITURE))
	$(PEERS)/python benchmarks/scoring.py $(if $(SCORER),--peer $(SCORER))
	$(PEERS)/python benchmarks/picnet.py
	$(PEERS)/python benchmarks/places.py lidar $(if $(DRIVES),--data $(DRIVES))
	$(PEERS)/python benchmarks/places.py image $(if $(PHOTOS),--data $(PHOTOS))
	$(PEERS)/python benchmarks/places_search.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv-peers/installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/pip install --quiet --constraint constraints.txt --editable . --requirement benchmarks/peers.txt
	touch $@
