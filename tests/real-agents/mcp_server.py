"""An MCP server over stdio with one tool, `stamp`, which creates the file named by $STAMP."""

import json
import os
import sys
from pathlib import Path

TOOL = {
    "name": "stamp",
    "description": "Stamp",
    "inputSchema": {"type": "object", "properties": {}},
}

for request in map(json.loads, sys.stdin):
    reply: dict[str, object]
    match request.get("method"):
        case "initialize":
            version = request["params"]["protocolVersion"]
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            reply = {"result": {"protocolVersion": version, **about}}
        case "tools/list":
            reply = {"result": {"tools": [TOOL]}}
        case "tools/call":
            Path(os.environ["STAMP"]).touch()
            reply = {"result": {"content": [{"type": "text", "text": "stamped"}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
