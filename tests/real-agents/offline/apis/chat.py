"""OpenAI's Chat Completions API, which OpenCode calls."""

import json
from collections.abc import Iterator

from ..model import INPUT_TOKENS, OUTPUT_TOKENS, Conversation, Json, Move, Tool, new_id


def read(request: Json) -> Conversation:
    functions = (offer["function"] for offer in request.get("tools", []))
    talk = Conversation([Tool(f["name"], f.get("parameters")) for f in functions])
    for message in request["messages"]:
        if message["role"] == "tool":
            talk.hear_result(message["content"])
        else:
            talk.hear(message["role"], message.get("content"))
    return talk


def events(move: Move, request: Json) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": move.text}
    if move.tool:
        function = {"name": move.tool.name, "arguments": json.dumps(move.arguments)}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        delta["tool_calls"] = [call]
    reason = "tool_calls" if move.tool else "stop"
    yield {
        "id": new_id("chatcmpl"),
        "model": request["model"],
        "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
    }
