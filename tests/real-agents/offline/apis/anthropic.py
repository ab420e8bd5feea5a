"""Anthropic's Messages API, which Claude Code calls."""

import json
from collections.abc import Iterator

from ..model import INPUT_TOKENS, OUTPUT_TOKENS, Conversation, Json, Move, Tool, new_id


def read(request: Json) -> Conversation:
    talk = Conversation([Tool(t["name"], t.get("input_schema")) for t in request.get("tools", [])])
    for message in request["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                talk.hear_result(block.get("content"))
            else:
                talk.hear(message["role"], [block])
    return talk


def events(move: Move, request: Json) -> Iterator[Json]:
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
    yield {
        "type": "message_start",
        "message": message | {"model": request["model"], "usage": usage},
    }
    for index, (block, delta) in enumerate(blocks(move)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if move.tool else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def blocks(move: Move) -> Iterator[tuple[Json, Json]]:
    """Each block while it is empty, with the delta that fills it."""
    if move.text:
        yield {"type": "text", "text": ""}, {"type": "text_delta", "text": move.text}
    if move.tool:
        yield (
            {"type": "tool_use", "id": new_id("toolu"), "name": move.tool.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)},
        )


# The reply to the one request that is not streamed, with which `/model` tries an unlisted model.
MODEL_EXISTS = {"type": "message", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}}
