# Each target does its own set-up in .venv. All that it needs is Python 3.15 or newer.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
TOKEN_CHECK := from bot.settings import Settings; raise SystemExit(0 if Settings.load().token else 3)

.PHONY: run test lint bench
.NOTPARALLEL:

# With no token, mynah guides whoever is at the terminal, or else says how to set one.
run: .venv/made-run
	@$(BIN)/python -c '$(TOKEN_CHECK)' 2>/dev/null; [ $$? = 3 ] || exec $(BIN)/mynah; \
	echo 'Sentences from the sample chat:'; $(BIN)/mynah generate --count 5 | sed 's/^/  /'; \
	echo 'Fantasy names:'; $(BIN)/mynah name fantasy | sed 's/^/  /'; echo; \
	if [ -t 0 ]; then exec $(BIN)/mynah; else $(BIN)/mynah || true; fi

test: .venv/made-dev
	$(BIN)/python -m pytest

lint: .venv/made-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# make bench CHAT="chat.jsonl ..." [UNSPACED=japanese.jsonl] [ARGS="sentences --quick"]
bench: .venv/made-bench
	$(BIN)/python -m benchmarks.speed $(ARGS) $(addprefix --chat ,$(CHAT)) $(addprefix --unspaced ,$(UNSPACED))

.venv/made:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Mynah needs Python 3.15 or newer. Name one, as in: make run PYTHON=python3.15")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/made-run: .venv/made pyproject.toml constraints.txt
	$(INSTALL) -e .
	@touch $@

.venv/made-dev: .venv/made pyproject.toml constraints.txt
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/made-run

# cobe pins an old stemmer that needs a compiler, and an IRC client that learning does not use.
.venv/made-bench: .venv/made pyproject.toml constraints.txt
	$(INSTALL) -e '.[bench]' PyStemmer
	$(INSTALL) --no-deps cobe==3.0.1
	@touch $@ .venv/made-run
