# uv from the PATH, or else a private copy that the first target to need it fetches.
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

# Without bytecode, every process of the tests would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

NPM := $(shell command -v npm)
PACKAGES_JS := console/node_modules/.package-lock.json
CONSOLE := src/turnout/server/console/index.html

# PostgreSQL will not run as root, and the user that it is given instead may not be able to read root's checkout.
SERVICES := $(if $(filter 0,$(shell id -u)),/opt/turnout-services,$(CURDIR)/.tools/services)
WITH_SERVICES := PATH="$(SERVICES)/bin:$$PATH"
# One of the browser's tests runs as an ordinary user, who may not be able to read root's checkout either.
AGENTS := $(if $(filter 0,$(shell id -u)),/opt/turnout-agents,$(CURDIR)/.tools/agents)
MESSAGING := $(CURDIR)/.tools/messaging
# A test often waits for a process or a timer, so one more worker than cores keeps them busy.
TEST_WORKERS := $(shell expr $$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1)
# The tests whose subject is kept in the database.
STORE_TESTS := $(addprefix tests/,store journal engine reports scheduling delivery pulse builder \
	agents/test_budgets.py agents/test_costs.py agents/test_mcp_oauth.py server/test_runs.py server/test_events.py server/test_probes.py \
	server/test_webhooks.py)

.PHONY: setup venv sshd chromium headless-browser demo test test-console test-crash test-cluster test-heavy test-live soak keep-release lint reference screenshots bench bench-pulse

setup: venv $(if $(NPM),$(CONSOLE))
	$(if $(NPM),,@echo "Node.js is not installed, so the console is not built. Everything else works.")

venv: | $(UV)
	$(UV) sync --locked --quiet

$(PACKAGES_JS): console/package-lock.json
	npm --prefix console ci --ignore-scripts --loglevel=error

$(CONSOLE): $(PACKAGES_JS) console/index.html console/vite.config.ts $(shell find console/src console/public ! -name '*.d.ts')
	npm --prefix console run --silent build -- --logLevel warn

.tools/bin/uv:
	python3 -m pip install --quiet --target .tools uv

demo: venv
	$(BIN)/turnout tour

# One test logs in to a real sshd, and is skipped without one. Only root installs it: a container, not somebody's laptop.
sshd:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		test -x /usr/sbin/sshd || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq --no-install-recommends openssh-server git >/dev/null; } && mkdir -p /run/sshd; \
	fi

# The console's tests drive a real browser, on the same terms.
chromium:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		command -v chromium >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq --no-install-recommends chromium >/dev/null; }; \
	fi

test: setup sshd
	$(BIN)/pytest -q -n $(TEST_WORKERS) --ignore tests/console

test-console: setup chromium
	$(BIN)/pytest -q -n auto tests/console

# Workers are taken for dead after five silent seconds, so their tests get the machine to themselves.
test-cluster: venv sshd $(SERVICES)/bin/temporal
	$(WITH_SERVICES) $(BIN)/pytest -q --cluster -n auto -m "not sqlite" $(STORE_TESTS)
	$(WITH_SERVICES) $(BIN)/pytest -q --cluster tests/cluster

$(SERVICES)/bin/temporal:
	@command -v micromamba >/dev/null || { echo "Install micromamba, which fetches PostgreSQL and Temporal."; false; }
	micromamba create --quiet --yes --prefix $(SERVICES) --channel conda-forge postgresql=18 temporalio-cli=1.7

# The tests that need large programs from conda-forge, npm and Debian, which `make test` does without.
test-heavy: setup $(MESSAGING)/bin/ntfy $(AGENTS)/node_modules/.package-lock.json headless-browser
	PATH="$(AGENTS)/node_modules/.bin:$(AGENTS)/bin:$(MESSAGING)/bin:$$PATH" \
		$(BIN)/pytest -q --heavy -n auto tests/heavy

$(MESSAGING)/bin/ntfy:
	@command -v micromamba >/dev/null || { echo "Install micromamba, which fetches mailpit and ntfy."; false; }
	micromamba create --quiet --yes --prefix $(MESSAGING) --channel conda-forge mailpit=1.30 ntfy=2.21

# The coding agents need a recent Node.js, and the ordinary user needs a Python like the one in .venv.
$(AGENTS)/bin/node: | venv
	@command -v micromamba >/dev/null || { echo "Install micromamba, which fetches Node.js."; false; }
	micromamba create --quiet --yes --prefix $(AGENTS) --channel conda-forge nodejs=24 \
		python=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')

$(AGENTS)/node_modules/.package-lock.json: tests/heavy/programs/package-lock.json | $(AGENTS)/bin/node
	cp tests/heavy/programs/package*.json $(AGENTS)
	PATH="$(AGENTS)/bin:$$PATH" npm --prefix $(AGENTS) ci --ignore-scripts --loglevel=error

# A step's browser, and a screen for the window in which a person signs in.
headless-browser: chromium
	@if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		{ command -v chromium-headless-shell && command -v Xvfb; } >/dev/null || { apt-get update -qq && \
			DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium-headless-shell xvfb >/dev/null; }; \
	fi

# With the real model in TURNOUT_MODEL, whose calls are billed. ONLY=builder picks tests by name.
test-live: venv
	$(BIN)/pytest -v -rP --live --timeout 1800 -k "$(ONLY)" tests/live

# `make test` runs a sample of these two.
test-crash: venv
	SWEEP_FROM=1 $(BIN)/pytest -q -n auto --timeout 0 -rP tests/reliability/test_sweep_*.py

soak: venv
	SOAK_RUNS=10000 $(BIN)/pytest -q --timeout 0 -s tests/reliability/test_soak.py

# Before a release: keep records of this version, for later ones to be tested against.
keep-release: venv
	PYTHONPATH=tests $(BIN)/python -m support.releases
	PYTHONPATH=tests $(BIN)/python -m support.release_cases

lint: venv $(if $(NPM),$(PACKAGES_JS))
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(if $(NPM)$(CI),npm --prefix console run --silent lint,@echo "Node.js is not installed, so the console is not linted.")

reference: venv
	$(BIN)/python -m turnout.workflow.schemas schemas
	$(BIN)/python docs/reference/generate.py

screenshots: setup chromium
	PYTHONPATH=tests $(BIN)/python tests/console/screenshots.py

# The peers get an environment of their own. Turnout's lock goes in last, so it decides the libraries that they share.
bench: $(if $(filter cluster,$(or $(ONLY),cluster)),$(SERVICES)/bin/temporal)
bench: .bench/alone/burr .bench/alone/dbos .bench/alone/langgraph $(if $(NPM),$(CONSOLE)) | $(UV)
	$(UV) venv --quiet --allow-existing .bench/venv
	$(UV) pip install --quiet --python .bench/venv --requirements benchmarks/peers.txt
	UV_PROJECT_ENVIRONMENT=.bench/venv $(UV) sync --locked --quiet --no-dev --extra cluster --group browser --inexact --compile-bytecode
	.bench/venv/bin/python -m compileall -q src benchmarks
	$(WITH_SERVICES) QUICK=$(QUICK) .bench/venv/bin/python -m benchmarks $(ONLY)

# With the model in TURNOUT_MODEL, or with none.
bench-pulse: venv
	$(BIN)/python -m benchmarks.pulse

# For cold starts each is also installed alone, since some import optional packages that they find beside them.
.bench/alone/burr: PACKAGES = apache-burr
.bench/alone/dbos: PACKAGES = dbos
.bench/alone/langgraph: PACKAGES = langgraph langgraph-checkpoint-sqlite
.bench/alone/%: benchmarks/peers.txt | $(UV)
	$(UV) venv --quiet --clear $@
	$(UV) pip install --quiet --python $@ --compile-bytecode --constraints $< $(PACKAGES) || { rm -r $@; false; }
