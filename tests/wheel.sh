#!/bin/sh
# Builds the wheel, installs it with no extras outside the checkout, and runs what a new user would run first.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
venv/bin/pip wheel --quiet --no-deps "$checkout"
venv/bin/pip install --quiet --no-compile retrail-*.whl

retrail() { venv/bin/retrail "$@"; }
retrail demo
retrail record --link 'sim:?length=4' -o drive.mcap
retrail teach drive.mcap -o drive.route
retrail locate drive.route drive.mcap --json | grep -c arrived
retrail repeat drive.route --link 'sim:?length=4'
retrail fly --link sim: --timeout 5
retrail bench paper --method rpf --task follow --trials 2 --json
