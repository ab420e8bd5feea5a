#!/bin/sh
# Installs the clients of requirements.txt in `installed`, beside this script.
set -eu

cd "$(dirname "$0")"
python3 -m venv installed
installed/bin/pip install --quiet --disable-pip-version-check --requirement requirements.txt
