"""An MCP server over stdio with one tool, `stamp`, which creates the file named by $STAMP."""

import json
import os
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from offline import mcp  # noqa: E402

for request in map(json.loads, sys.stdin):
    if reply := mcp.answer(request, Path(os.environ["STAMP"])):
        print(json.dumps(reply), flush=True)
