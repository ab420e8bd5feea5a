"""The ACP agent of the benchmarks. It does as little as an agent can.

A prompt is one of:
  file PATH           says the file's text, in chunks of 40 bytes, as fast as it can
  paced RATE SECONDS  says RATE chunks of 40 bytes a second, each the time at which it was written
  append PATH         appends a line to the file, and says "ok"
  anything else       says "ok"

In a round of a goal, the prompt is what the check printed.
"""

import json
import os
import random
import sys
import time
from pathlib import Path
from typing import Any

CHUNK = 40
SESSION = f"session-{os.getpid()}"


def send(message: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def say(text: str) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send({"method": "session/update", "params": {"sessionId": SESSION, "update": update}})


def pace(rate: int, seconds: int) -> None:
    start = time.monotonic() + random.random() / rate
    for number in range(rate * seconds):
        time.sleep(max(0, start + number / rate - time.monotonic()))
        say(f"{time.time_ns():>{CHUNK - 1}}\n")


def answer(prompt: str) -> None:
    printed = prompt.partition("<check-output>")[2].partition("</check-output>")[0]
    match (printed or prompt).split():
        case ["file", path]:
            text = Path(path).read_text()
            for start in range(0, len(text), CHUNK):
                say(text[start : start + CHUNK])
        case ["paced", rate, seconds]:
            pace(int(rate), int(seconds))
        case ["append", path]:
            with Path(path).open("a") as file:
                file.write("line\n")
            say("ok")
        case _:
            say("ok")


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        result: dict[str, Any] = {}
        match request.get("method"):
            case "initialize":
                result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
            case "session/new":
                result = {"sessionId": SESSION}
            case "session/prompt":
                answer(request["params"]["prompt"][-1]["text"])
                result = {"stopReason": "end_turn"}
        if "id" in request:
            send({"id": request["id"], "result": result})


if __name__ == "__main__":
    main()
