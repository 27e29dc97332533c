PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu-checks

demo: .venv/scoring-installed
	$(BIN)/vqabench score examples/grounded-seq2seq.json
	$(BIN)/vqabench compare examples/grounded-seq2seq.json examples/updn.json
	$(BIN)/vqabench leaderboard examples/outputs/model-a examples/outputs/model-b

test: .venv/dev-installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu-checks: .venv/dev-installed
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'There is no CUDA device.'"
	$(BIN)/pytest -q -m gpu
	$(BIN)/python benchmarks/training_speed.py --device cuda

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/scoring-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[train,dev]"
	touch $@ .venv/scoring-installed
