#!/usr/bin/env bash
# Pin what a fresh install of the project and its tools resolves to today, in constraints.txt.
# With `lowest`, pin each dependency at its floor instead, in constraints-lowest.txt.
# With `inspect`, pin Inspect and what it adds to constraints.txt, in requirements-inspect.txt.
set -euo pipefail
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
python3 -m venv "$venv"
if [ "${1:-}" = lowest ]; then
  file=constraints-lowest.txt
  python3 -m tools.floors > "$venv/floors.txt"
  "$venv/bin/pip" install -q --no-compile -c "$venv/floors.txt" . hypothesis openpyxl pytest-xdist
elif [ "${1:-}" = inspect ]; then
  file=requirements-inspect.txt installed=constraints.txt
  "$venv/bin/pip" install -q --no-compile -c constraints.txt '.[test]'
  "$venv/bin/pip" install -q --no-compile inspect-ai==0.3.299
else
  file=constraints.txt
  "$venv/bin/pip" install -q --no-compile '.[test,lint]'
fi
{
  echo "# Written by tools/constraints.sh${1:+ $1}, on Python 3.11."
  "$venv/bin/pip" freeze --exclude judgecal | grep -vxFf "${installed:-/dev/null}"
} > "$file"
