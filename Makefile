# A fresh machine needs only Python 3.11 to 3.14 and make.
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -I dashboard/platforms.py 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
PYTEST_ARGS ?=
BENCH_ARGS ?=
OPEN_ARGS ?=
E2E_ARGS ?=
# Most tests wait on a server, so there are more workers than a small machine has cores.
WORKERS ?= 4

# The tests' OpenID provider needs an older Authlib than the dashboard, and gets a copy of its own.
PROVIDER_AUTHLIB := authlib==1.6.12
PIP_INSTALL = $(BIN)/python -m pip install --disable-pip-version-check --quiet --no-compile
# Several times as fast, but deaf to pip's configuration, so only for the tests, which use it anyway.
UV_INSTALL = $(BIN)/uv pip install --quiet --python .venv
# pip compiles on one core, and also what is hardly ever imported. Some packages ship files that are not meant to compile.
COMPILE_ALL = $(BIN)/python -m compileall -qq -j 0 -x '/client/(api|models)/|/tests?/|/pygments/' .venv/lib || true
# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE
PIP_FAILED = { echo "Could not install the Python packages; check the network and try again." >&2; exit 1; }
COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: run open test check pytest pytest-without-servers bench soak e2e setup browser lint lock vendor

run: .venv/.runtime
	@exec $(BIN)/python manage.py demo $(if $(BIND),--bind '$(BIND)') $(if $(CLUSTERS),--clusters '$(CLUSTERS)')

open: .venv/.runtime
	@exec $(BIN)/python manage.py open $(OPEN_ARGS)

test: .venv/.test
	@$(MAKE) --no-print-directory -j 4 pytest lint

check: .venv/.test
	@$(MAKE) --no-print-directory -j 2 lint pytest-without-servers

pytest: setup browser
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(PYTEST_ARGS)

pytest-without-servers: .venv/.test
	$(BIN)/pytest -n 2 --dist loadfile -m 'not server' $(PYTEST_ARGS)

# The chaos test of `make test` and then random rollouts, each for ten minutes and with a new seed, which it prints.
soak: setup
	CHAOS_SECONDS=$(or $(CHAOS_SECONDS),600) CHAOS_SEED=$(or $(CHAOS_SEED),$$(date +%s)) \
		$(BIN)/pytest -s tests/cluster/test_chaos.py tests/web/changes/soak_changes.py

# KUBECONFIG is never used: E2E_ARGS must name a cluster.
e2e: .venv/.test
	@$(BIN)/python -m tests.e2e $(E2E_ARGS)

bench: .venv/.bench
	@$(BIN)/python -m benchmarks $(BENCH_ARGS)

setup: .venv/.test
	@$(BIN)/python -m dashboard.sandbox

browser: .venv/.test
	@$(BIN)/python -m tests.support.browser

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/djlint templates --check --lint
	@! grep -rnE '.{201}' templates || { echo "These template lines pass 200 characters; break them." >&2; exit 1; }

# Pins that still fit pyproject.toml are kept; LOCK_ARGS=--upgrade moves them.
lock: | $(BIN)/pip
	@$(PIP_INSTALL) uv || $(PIP_FAILED)
	$(COMPILE) $(LOCK_ARGS) --output-file requirements.txt
	@grep -v '^-r' requirements-test.txt > .venv/all-pins.txt || true
	$(COMPILE) $(LOCK_ARGS) --extra test --constraints requirements.txt --output-file .venv/all-pins.txt
	@{ echo '-r requirements.txt'; grep -vxFf requirements.txt .venv/all-pins.txt; } > requirements-test.txt
	@grep -v '^-r' requirements-bench.txt > .venv/all-pins.txt || true
	$(COMPILE) $(LOCK_ARGS) --extra bench --constraints requirements-test.txt --output-file .venv/all-pins.txt
	@{ echo '-r requirements.txt'; grep -vxFf requirements.txt .venv/all-pins.txt; } > requirements-bench.txt

# Only to move to another CodeMirror, and the one target that needs npm. Its result is committed.
CODEMIRROR := $(addprefix @codemirror/,autocomplete@6.20.4 commands@6.11.2 lang-yaml@6.1.3 language@6.13.1 \
	lint@6.9.8 search@6.7.3 state@6.7.6 view@6.44.3) @lezer/highlight@1.2.5
vendor:
	npm install --silent --no-save --prefix .venv/vendor esbuild@0.28.2 $(CODEMIRROR)
	NODE_PATH=.venv/vendor/node_modules .venv/vendor/node_modules/.bin/esbuild static/vendor/codemirror.in.js \
		--bundle --minify --format=esm --outfile=static/vendor/codemirror.min.js
	cd .venv/vendor/node_modules && tail -n +1 $$(find . -maxdepth 3 -name LICENSE -not -path '*esbuild*' | sort) \
		> '$(CURDIR)/static/vendor/codemirror.LICENSE'

$(BIN)/pip:
	@$(or $(PYTHON),python3) -I dashboard/platforms.py || { echo "Name a Python 3.11 to 3.14 with PYTHON=." >&2; exit 1; }
	@$(PYTHON) -m venv .venv || { echo "Could not make .venv; on Debian or Ubuntu, install python3-venv." >&2; exit 1; }

.venv/.runtime: requirements.txt | $(BIN)/pip
	@echo "Installing Python packages into .venv…"
	@$(PIP_INSTALL) -r requirements.txt || $(PIP_FAILED)
	@$(COMPILE_ALL)
	@touch $@

.venv/.test: requirements.txt requirements-test.txt | $(BIN)/pip
	@echo "Installing Python packages and test tools into .venv…"
	@$(PIP_INSTALL) "$$(grep '^uv==' requirements-test.txt)" || $(PIP_FAILED)
	@$(UV_INSTALL) -r requirements-test.txt || $(PIP_FAILED)
	@$(UV_INSTALL) --no-deps --target .venv/provider $(PROVIDER_AUTHLIB) || $(PIP_FAILED)
	@$(COMPILE_ALL)
	@touch $@ .venv/.runtime

.venv/.bench: requirements.txt requirements-bench.txt | $(BIN)/pip
	@echo "Installing Python packages and kopf into .venv…"
	@$(PIP_INSTALL) -r requirements-bench.txt || $(PIP_FAILED)
	@$(COMPILE_ALL)
	@touch $@ .venv/.runtime
