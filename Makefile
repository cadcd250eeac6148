# `make demo` and `make test` each do all their own set-up. They need Python 3.10 or newer.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv

# The real programs that tests talk to. A test skips, and says so, where its program is absent.
DEBIAN_PACKAGES := chromium g++ libfastrtps-dev python3-rosmaster python3-rospy python3-sensor-msgs \
	python3-geometry-msgs python3-nav-msgs python3-rosgraph-msgs gstreamer1.0-tools gstreamer1.0-plugins-good

.PHONY: demo test fuzz debian-packages

demo: $(DEMO)/installed
	$(DEMO)/bin/retrail demo

test: debian-packages $(DEV)/installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports
	OMP_NUM_THREADS=1 $(DEV)/bin/pytest -n 2
	PYTHON=$(PYTHON) tests/wheel.sh

# A minute for each reader. For one of them: make fuzz ARGS="route --seconds 300"
fuzz: $(DEV)/installed
	OMP_NUM_THREADS=1 $(DEV)/bin/python tests/fuzz.py $(ARGS)

$(DEMO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --editable .
	touch $@

$(DEV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Only root, as in CI or a container, installs them; anyone else is shown the command.
debian-packages:
	@command -v apt-get >/dev/null || exit 0; \
	missing=$$(for name in $(DEBIAN_PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$name 2>/dev/null | grep -q 'ok installed' || printf '%s ' $$name; done); \
	[ -n "$$missing" ] || exit 0; \
	[ "$$(id -u)" = 0 ] && apt-get update -qq \
		&& DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $$missing >/dev/null \
		|| echo "Some tests will skip. To run them too: sudo apt-get install $$missing"
