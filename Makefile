PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin
TESTED := llm,materials,mcp,server,test
# An environment installs the versions in its file of constraints/, for the package and for its build alike.
venv = $(1) -m venv $(2) && $(2)/bin/python -m pip --quiet install --constraint constraints/main.txt --upgrade pip
install = PYTHONWARNINGS=ignore $(1)/bin/python -m pip --quiet install \
	--constraint constraints/$(2).txt --build-constraint constraints/$(2).txt
INSTALL := $(call install,.venv,main)
export OMP_NUM_THREADS ?= 1

.PHONY: run test integration ray inspect openenv oldest newest lint types bench docs pictures constraints

run: .venv/run.stamp  ## Train PPO on kinetics
	$(BIN)/chemlab train kinetics

test: .venv/test.stamp
	$(BIN)/pytest -q -n 2

integration: .venv/integration.stamp  ## The slow tests: real servers, trainers, notebooks and installs
	PIP_CONSTRAINT=$(CURDIR)/constraints/main.txt PIP_BUILD_CONSTRAINT=$(CURDIR)/constraints/main.txt \
		$(BIN)/pytest -q -n 2 --dist loadfile -m slow

# RLlib pins an older Gymnasium, so it gets an environment of its own.
ray: .venv/test.stamp .venv-ray/stamp
	RAY_PYTHON=$(CURDIR)/.venv-ray/bin/python $(BIN)/pytest -q -m slow tests/training/test_ray_example.py

# Inspect and OpenEnv each clash with Verifiers, so each has an environment of its own.
HARNESS_TESTS := -q -m slow tests/integrations/test_same_rewards.py

inspect: .venv-inspect/stamp
	.venv-inspect/bin/pytest $(HARNESS_TESTS) tests/integrations/test_inspect.py -k inspect
	.venv-inspect/bin/mypy -p chemlab_gym.integrations.inspect --follow-imports silent --cache-dir .venv-inspect/mypy

openenv: .venv-openenv/stamp
	.venv-openenv/bin/pytest $(HARNESS_TESTS) tests/integrations/test_openenv.py -k openenv
	.venv-openenv/bin/mypy -m chemlab_gym.integrations.openenv --follow-imports silent --cache-dir .venv-openenv/mypy

# The quick tests again, less the families that only add compile time.
ELSEWHERE := -q -n 2 -k 'not (real or titration or rate-law or mechanism or [network or [process or golden \
	or test_voltammetry or test_calorimetry or test_surface or test_network_v1 or test_process_v1)'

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
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . site

pictures: .venv/integration.stamp  ## Remake the pictures and the notebooks' outputs
	$(BIN)/python docs/generate.py images notebooks

constraints: .venv-uv/stamp  ## Move to the newest versions; then run .ci/run
	UV=.venv-uv/bin/uv constraints/renew

$(BIN)/python:
	$(call venv,$(PYTHON),.venv)

.venv/run.stamp: pyproject.toml constraints/main.txt | $(BIN)/python
	$(INSTALL) --editable '.[rl]'
	touch $@

.venv/test.stamp: .venv/run.stamp
	$(INSTALL) --editable '.[contrib,$(TESTED)]'
	touch $@

.venv/docs.stamp: .venv/run.stamp
	$(INSTALL) --editable '.[docs]'
	touch $@

# RecordVideo needs moviepy, which works with the Pillow that Verifiers needs but declares an older one.
.venv/integration.stamp: .venv/test.stamp
	$(INSTALL) --editable '.[dev,docs,minari,verifiers]'
	$(INSTALL) --no-deps moviepy==2.2.1
	touch $@

.venv-ray/stamp: pyproject.toml constraints/ray.txt
	$(call venv,$(PYTHON),.venv-ray)
	$(call install,.venv-ray,ray) torch 'ray[rllib]' --editable .
	touch $@

.venv-inspect/stamp .venv-openenv/stamp: .venv-%/stamp: pyproject.toml constraints/%.txt
	$(call venv,$(PYTHON),.venv-$*)
	$(call install,.venv-$*,$*) hypothesis mypy openai pytest --editable '.[$*]'
	touch $@

.venv-oldest/stamp: pyproject.toml constraints/oldest.txt
	$(call venv,$(PYTHON),.venv-oldest)
	$(call install,.venv-oldest,oldest) --editable '.[rl,$(TESTED)]'
	touch $@

.venv-newest/stamp: pyproject.toml constraints/main.txt
	$(call venv,$(NEWEST_PYTHON),.venv-newest)
	$(call install,.venv-newest,main) --editable '.[$(TESTED)]'
	touch $@

.venv-uv/stamp:
	$(call venv,$(PYTHON),.venv-uv)
	.venv-uv/bin/python -m pip --quiet install uv
	touch $@
