#!/usr/bin/env bash
# Pin what a fresh install of the project and its tools resolves to today.
set -euo pipefail
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
python3 -m venv "$venv"
"$venv/bin/pip" install -q --no-compile '.[test,lint]'
{
  echo "# Written by tools/constraints.sh, on Python 3.11."
  "$venv/bin/pip" freeze --exclude judgecal
} > constraints.txt
