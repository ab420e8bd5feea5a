"""Google's generateContent API, which Gemini CLI calls."""

from collections.abc import Iterator

from ..model import INPUT_TOKENS, OUTPUT_TOKENS, Conversation, Json, Move, Tool


def read(request: Json) -> Conversation:
    groups = (group.get("functionDeclarations", []) for group in request.get("tools", []))
    talk = Conversation([Tool(f["name"], f.get("parametersJsonSchema")) for g in groups for f in g])
    for content in request["contents"]:
        for part in content["parts"]:
            if result := part.get("functionResponse"):
                talk.hear_result("".join(map(str, result["response"].values())))
            else:
                talk.hear(content["role"], [part])
    return talk


def events(move: Move, request: Json) -> Iterator[Json]:
    parts: list[Json] = [{"text": move.text}]
    if move.tool:
        parts.append({"functionCall": {"name": move.tool.name, "args": move.arguments}})
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": sum(usage.values())},
    }
