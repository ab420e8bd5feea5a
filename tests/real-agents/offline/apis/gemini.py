"""Google's generateContent API, which Gemini CLI calls."""

import json
from collections.abc import Iterator

from ..model import INPUT_TOKENS, OUTPUT_TOKENS, Conversation, Json, Move, Tool

CACHED_TOKENS = 600
# The requests whose reply has broken off once, so that their retry succeeds.
broken: set[str] = set()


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
    latest = json.dumps(request["contents"][-1])
    if "[[cut]]" in latest and latest not in broken:
        broken.add(latest)
        yield {"candidates": [{"content": {"role": "model", "parts": [{"text": "cut off"}]}}]}
        return
    parts: list[Json] = [{"text": move.text}]
    if move.tool:
        parts.append({"functionCall": {"name": move.tool.name, "args": move.arguments}})
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage
        | {"totalTokenCount": sum(usage.values()), "cachedContentTokenCount": CACHED_TOKENS},
    }
