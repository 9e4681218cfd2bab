PYTHON ?= python3
# The build of torch: auto, cpu or cuda.
TORCH := auto
BIN := .venv/bin
READY := .venv/.installed
RECOMPUTED := tests/fluids/test_recomputed.py

.PHONY: install book lab test test-book test-installed test-large test-pysr test-shipped lint pairs record shipped requirements

install: $(READY)

# The script that sets maths is kept, so that later builds need no network.
# numba compiles PaCMAP and the fluid solver once, on one core each, so here they compile side by side.
$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python lib/install.py --torch $(TORCH)
	$(BIN)/python -c "import pacmap" & \
		$(BIN)/python -c "from phyip.book import assets; assets.fetch()" && \
		$(BIN)/python -c "from phyip import fluids; fluids.sod()" && wait $$!
	touch $@

book: $(READY)
	$(BIN)/phyip book $(ARGS)

lab: $(READY)
	$(BIN)/jupyter lab notebooks $(ARGS)

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		-m "not built and not installed and not large and not pysr" --ignore $(RECOMPUTED) $(ARGS)

# Computes one point of each shipped experiment again, and compares it with what ships.
test-shipped: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(RECOMPUTED) $(ARGS)

test-large: $(READY)
	$(BIN)/pytest -m large $(ARGS)

# Installs the last commit outside the checkout, from a wheel and from a git URL, and uses each as a stranger would.
test-installed: $(READY)
	$(BIN)/pytest -m installed $(ARGS)

# Opens the pages of the last `make book` in Chromium.
test-book: $(READY)
	$(BIN)/pytest --numprocesses 2 -m built $(ARGS)

.venv-pysr/bin/python:
	micromamba create -y -p "$(CURDIR)/.venv-pysr" -c conda-forge pysr=0.16.8 julia=1.10.4 python=3.11 \
		'pandas<2.2' 'scikit-learn<1.5' 'sympy<1.13'

test-pysr: $(READY) .venv-pysr/bin/python
	PHYIP_PYSR_PYTHON="$(CURDIR)/.venv-pysr/bin/python" $(BIN)/pytest -m pysr tests/symbolic

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy lib
	$(BIN)/lint-imports

pairs: $(READY)
	$(BIN)/jupytext --sync notebooks/*.py

# Keeps the outputs of a default build in the notebooks. Each record stays in git's history, so make few.
record: pairs
	$(BIN)/phyip record

# Computes the fluid results that ship with the package, from the shipped weights.
shipped: pairs
	rm -rf lib/phyip/shipped
	PHYIP_SHIP=1 $(BIN)/phyip book --only 12 --force

# Keeps the present pins where they still fit. Needs an earlier `make install`, for uv.
requirements:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11.5 --no-annotate --quiet \
		--custom-compile-command "make requirements" --output-file requirements.txt
