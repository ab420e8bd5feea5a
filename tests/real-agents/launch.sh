#!/bin/sh
# Each link in bin/ leads here. Runs the real program of the link's name against the scripted model.
set -eu

kit=$(dirname "$(readlink -f "$0")")
export PYTHONPATH="$kit" PYTHONDONTWRITEBYTECODE=1
# -P: no module of the agent's working folder may stand in for one of ours.
exec "$kit/isolate.sh" python3 -P -m offline "$(basename "$0")" "$@"
