PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
PIP := PYTHONWARNINGS=ignore $(BIN)/python -m pip --quiet
TESTED := llm,materials,mcp,server,test
venv = $(1) -m venv $(2) && $(2)/bin/python -m pip --quiet install --upgrade pip
export OMP_NUM_THREADS ?= 1

.PHONY: run test integration ray inspect openenv oldest newest lint types bench docs pictures

run: .venv/run.stamp  ## Train PPO on kinetics
	$(BIN)/chemlab train kinetics

test: .venv/test.stamp
	$(BIN)/pytest -q -n 2

integration: .venv/integration.stamp  ## The slow tests: real servers, trainers, notebooks and installs
	$(BIN)/pytest -q -n 2 -m slow

# RLlib pins an older Gymnasium, so it gets an environment of its own.
ray: .venv/test.stamp .venv-ray/stamp
	RAY_PYTHON=$(CURDIR)/.venv-ray/bin/python $(BIN)/pytest -q -m slow tests/test_ray_example.py

# Inspect and OpenEnv each clash with Verifiers, so each has an environment of its own.
HARNESS_TESTS := -q -m slow tests/integrations/test_same_rewards.py

inspect: .venv-inspect/stamp
	.venv-inspect/bin/pytest $(HARNESS_TESTS) tests/integrations/test_inspect.py -k inspect
	.venv-inspect/bin/mypy -p chemlab_gym.integrations.inspect --follow-imports silent --cache-dir .venv-inspect/mypy

openenv: .venv-openenv/stamp
	.venv-openenv/bin/pytest $(HARNESS_TESTS) tests/integrations/test_openenv.py -k openenv
	.venv-openenv/bin/mypy -m chemlab_gym.integrations.openenv --follow-imports silent --cache-dir .venv-openenv/mypy

# The quick tests again, less the families that only add compile time.
ELSEWHERE := -q -n 2 -k 'not (real or titration or rate-law or mechanism or [network or [process or golden)'

# With the oldest declared version of each dependency. Those warn about each other.
oldest: .venv-oldest/stamp
	.venv-oldest/bin/pytest $(ELSEWHERE) -W ignore::DeprecationWarning -W ignore::PendingDeprecationWarning -W ignore::UserWarning:matplotlib

newest: .venv-newest/stamp  ## On the newest Python, without PyTorch and its gigabytes
	.venv-newest/bin/pytest $(ELSEWHERE) --ignore tests/training --ignore tests/wrappers/test_sb3.py

lint: .venv/integration.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: .venv/integration.stamp
	$(BIN)/mypy -p chemlab_gym -p chemlab_v1

bench: .venv/test.stamp
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/docs.stamp  ## Build the manual and the API reference into site/
	$(BIN)/python docs/generate.py page
	$(BIN)/mkdocs build

pictures: .venv/integration.stamp  ## Remake the pictures and the notebooks' outputs
	$(BIN)/python docs/generate.py images notebooks

$(BIN)/python:
	$(call venv,$(PYTHON),.venv)

.venv/run.stamp: pyproject.toml | $(BIN)/python
	$(PIP) install torch==2.13.0 --editable '.[rl]'
	touch $@

.venv/test.stamp: .venv/run.stamp
	$(PIP) install --editable '.[contrib,$(TESTED)]'
	touch $@

.venv/docs.stamp: .venv/run.stamp
	$(PIP) install --editable '.[docs]'
	touch $@

# RecordVideo needs moviepy, which works with the Pillow that Verifiers needs but declares an older one.
.venv/integration.stamp: .venv/test.stamp
	$(PIP) install torch==2.13.0 --editable '.[dev,minari,verifiers]'
	$(PIP) install --no-deps moviepy==2.2.1
	touch $@

.venv-ray/stamp: pyproject.toml
	$(call venv,$(PYTHON),.venv-ray)
	.venv-ray/bin/python -m pip --quiet install torch==2.13.0 'ray[rllib]' --editable .
	touch $@

.venv-inspect/stamp .venv-openenv/stamp: .venv-%/stamp: pyproject.toml
	$(call venv,$(PYTHON),.venv-$*)
	.venv-$*/bin/python -m pip --quiet install hypothesis mypy openai pytest --editable '.[$*]'
	touch $@

.venv-oldest/stamp: pyproject.toml
	$(call venv,$(PYTHON),.venv-oldest)
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | grep -v hatchling | sed 's/>=/==/' > .venv-oldest/constraints.txt
	.venv-oldest/bin/python -m pip --quiet install -c .venv-oldest/constraints.txt torch==2.13.0 --editable '.[rl,$(TESTED)]'
	touch $@

.venv-newest/stamp: pyproject.toml
	$(call venv,$(NEWEST_PYTHON),.venv-newest)
	.venv-newest/bin/python -m pip --quiet install --editable '.[$(TESTED)]'
	touch $@
