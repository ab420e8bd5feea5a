"""OpenAI's Responses API, which Codex calls."""

import json
from collections.abc import Iterator

from ..model import INPUT_TOKENS, OUTPUT_TOKENS, TOOL_SEARCH, Conversation, Json, Move, Tool, new_id


def read(request: Json) -> Conversation:
    talk = Conversation(list(tools(request.get("tools", []))))
    for item in request["input"]:
        match item.get("type"):
            case "function_call_output" | "custom_tool_call_output":
                talk.hear_result(item["output"])
            case "tool_search_output":
                talk.tools += tools(item["tools"])
                talk.answered = False
            case _:
                talk.hear(item.get("role"), item.get("content"))
    # Or a tool that does not exist would be searched for without end.
    if request["input"][-1].get("type") == "tool_search_output":
        talk.tools = [tool for tool in talk.tools if tool.name != TOOL_SEARCH]
    return talk


def tools(offers: list[Json], namespace: str | None = None) -> Iterator[Tool]:
    for offer in offers:
        if offer["type"] == "namespace":
            yield from tools(offer["tools"], offer["name"])
        else:
            yield Tool(offer.get("name") or offer["type"], offer.get("parameters"), namespace)


def events(move: Move, request: Json) -> Iterator[Json]:
    response = {"id": new_id("resp"), "model": request["model"]}
    yield {"type": "response.created", "response": response}
    if move.text:
        message = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        yield {"type": "response.output_item.added", "item": message | {"content": []}}
        yield {"type": "response.output_text.delta", "item_id": message["id"], "delta": move.text}
        content = [{"type": "output_text", "text": move.text}]
        yield {"type": "response.output_item.done", "item": message | {"content": content}}
    if move.tool:
        item = {"call_id": new_id("call"), **call(move.tool, move.arguments)}
        yield {"type": "response.output_item.done", "item": item}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def call(tool: Tool, arguments: object) -> Json:
    if tool.name == TOOL_SEARCH:
        return {"type": "tool_search_call", "execution": "client", "arguments": arguments}
    named = {"name": tool.name, "namespace": tool.namespace}
    if tool.parameters is None:
        return {"type": "custom_tool_call", "input": arguments, **named}
    return {"type": "function_call", "arguments": json.dumps(arguments), **named}
