"""An MCP server over stdio with one tool, `survey`, which sends a form and returns the reply."""

import json
import sys

TOOL = {
    "name": "survey",
    "description": "Survey",
    "inputSchema": {"type": "object", "properties": {}},
}
FIELDS = {
    "size": {"type": "integer", "title": "Size", "minimum": 1},
    "shade": {"type": "string", "enum": ["light", "dark"]},
}
FORM = {
    "message": "How should it look?",
    "requestedSchema": {"type": "object", "properties": FIELDS, "required": ["size"]},
}


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main() -> None:
    call = None
    for message in map(json.loads, sys.stdin):
        match message.get("method"):
            case "initialize":
                about = {
                    "protocolVersion": message["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "forms", "version": "1"},
                }
                send(id=message["id"], result=about)
            case "tools/list":
                send(id=message["id"], result={"tools": [TOOL]})
            case "tools/call":
                call = message["id"]
                send(id="form", method="elicitation/create", params=FORM)
            case None:
                text = json.dumps(message.get("result", message.get("error")))
                send(id=call, result={"content": [{"type": "text", "text": text}]})
            case _ if "id" in message:
                send(id=message["id"], error={"code": -32601, "message": "Method not found"})


main()
