PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: demo test test-slow lint bench bench-quick postgres browser redis proxies office mariadb

demo: .venv/installed postgres
	@$(BIN)/studpred demo

test: .venv/installed-dev postgres browser proxies
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: .venv/installed-dev .venv/installed-celery postgres browser redis proxies office mariadb
	$(BIN)/pytest -m slow -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench postgres
	$(BIN)/python -m benchmarks.pipeline

bench-quick: .venv/installed-bench postgres
	$(BIN)/python -m benchmarks.pipeline --quick

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' \
	|| { echo "studpred needs Python 3.14: Great Expectations has no build for a later one. Install it, or name it with make PYTHON=PATH." >&2; exit 1; }
	@$(PYTHON) -c 'import platform, sys; sys.exit(None if (sys.platform, platform.machine()) != ("darwin", "x86_64") else "PyTorch has no build for an Intel Mac, or for an Intel Python on Apple silicon. Use docker-compose.yml: see docs/deployment.md.")'
	@echo "Installing studpred into .venv; the first time takes a few minutes."
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install -qq --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install -qq --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@

# Installs a Debian package where that needs no password, and otherwise says what to run. The tests start servers of
# their own, so a service named third, which Debian would leave running, is turned off.
define install
{ sudo=$$([ "$$(id -u)" = 0 ] || echo sudo -n); command -v apt-get >/dev/null && $$sudo apt-get update -qq \
&& $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(1) \
$(if $(3),&& { ! [ -d /run/systemd/system ] || $$sudo systemctl disable --now $(3); }); } \
|| { echo "Install $(1) with 'sudo apt-get install $(1)' or 'brew install $(2)', then run make again."; exit 1; }
endef

postgres: .venv/installed
	@$(BIN)/python -c 'from studpred.local.postgres import find_programs; find_programs()' 2>/dev/null \
	|| $(call install,postgresql,postgresql)

browser:
	@command -v chromium >/dev/null || $(call install,chromium,chromium)
	@command -v pdftotext >/dev/null || $(call install,poppler-utils,poppler)

redis:
	@command -v redis-server >/dev/null || $(call install,redis-server,redis,redis-server)

# Debian keeps these in /usr/sbin, which only root has on PATH.
proxies:
	@PATH=$$PATH:/usr/sbin command -v pgbouncer >/dev/null || $(call install,pgbouncer,pgbouncer,pgbouncer)
	@PATH=$$PATH:/usr/sbin command -v nginx >/dev/null || $(call install,nginx,nginx,nginx)
	@command -v openssl >/dev/null || $(call install,openssl,openssl)

office:
	@command -v soffice >/dev/null || $(call install,libreoffice-calc,libreoffice)

POSTGRES_VERSION = $(shell $(BIN)/python -c 'from studpred.local.postgres import find_programs; print(find_programs().parent.name)')

mariadb: postgres
	@PATH=$$PATH:/usr/sbin command -v mariadbd >/dev/null || $(call install,mariadb-server-core mariadb-client-core,mariadb)
	@test -e /usr/share/postgresql/$(POSTGRES_VERSION)/extension/mysql_fdw.control \
	|| $(call install,postgresql-$(POSTGRES_VERSION)-mysql-fdw,mysql_fdw)
