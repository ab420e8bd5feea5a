"""An MCP server with one tool, `stamp`, which creates a file. It knows no transport."""

from pathlib import Path

from .model import Json

TOOL = {
    "name": "stamp",
    "description": "Stamp",
    "inputSchema": {"type": "object", "properties": {}},
}


def answer(request: Json, stamp: Path) -> Json | None:
    """The reply to a request. A notification has none."""
    reply: Json
    match request.get("method"):
        case "initialize":
            version = request["params"]["protocolVersion"]
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            reply = {"result": {"protocolVersion": version, **about}}
        case "tools/list":
            reply = {"result": {"tools": [TOOL]}}
        case "tools/call":
            stamp.touch()
            reply = {"result": {"content": [{"type": "text", "text": "stamped"}]}}
        case _:
            reply = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": request["id"], **reply} if "id" in request else None
