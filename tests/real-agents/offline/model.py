"""The scripted model: from a conversation to its next move, in no one API's terms.

It keeps no state. The tool results after the latest prompt show how far that prompt has got.
"""

import json
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS = 1000
OUTPUT_TOKENS = 50
TOOL_SEARCH = "tool_search"

DIRECTIVE = re.compile(r"\[\[(say|count|run|ask|tool|fail|limit) ?(.*?)\]\](?!\])", re.DOTALL)
SHELLS = ("Bash", "bash", "exec_command", "run_shell_command")


class ProviderError(Exception):
    """An HTTP error to reply with."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class UsageLimitError(Exception):
    """The account has used up its allowance, which comes back at `resets_at`, in Unix seconds."""

    def __init__(self, resets_at: int) -> None:
        super().__init__("usage limit")
        self.resets_at = resets_at


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Json | None
    """Its JSON schema. With none, it takes free text."""
    namespace: str | None = None


@dataclass(frozen=True)
class Move:
    """Text, and then perhaps one call of a tool."""

    text: str
    tool: Tool | None = None
    arguments: Any = None


@dataclass
class Conversation:
    tools: list[Tool] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    """The user's texts that hold directives. Agents add many others of their own."""
    results: list[str] = field(default_factory=list)
    """What tools have returned since the latest script."""
    answered: bool = False

    def hear(self, role: str, content: object) -> None:
        for text in texts(content):
            if role == "user" and DIRECTIVE.search(text):
                self.scripts.append(text)
                self.results, self.answered = [], False
            elif role in ("assistant", "model"):
                self.answered = True

    def hear_result(self, content: object) -> None:
        self.results.append("".join(texts(content)))
        self.answered = False

    def next_move(self) -> Move:
        # A request with no tools asks for a title or a summary, and only quotes the script.
        if self.answered or not (self.tools and self.scripts):
            return Move("ok")
        text, results = "", list(self.results)
        for verb, argument in DIRECTIVE.findall(self.scripts[-1]):
            if verb == "say":
                text += argument
            elif verb == "count":
                text += f"count={len(self.scripts)}"
            elif verb == "fail":
                raise ProviderError(int(argument), "scripted failure")
            elif verb == "limit":
                if time.time() < int(argument):
                    raise UsageLimitError(int(argument))
            elif results:
                text = f"output: {results.pop(0)}"
            elif verb == "tool":
                return self.call_named(text, argument)
            else:
                return self.call_shell(text, argument, escalate=verb == "ask")
        return Move(text)

    def call_shell(self, text: str, command: str, escalate: bool) -> Move:
        for tool in self.tools:
            if tool.name in SHELLS and tool.parameters:
                wishes = {"command": command, "cmd": command, "description": "Scripted command"}
                if escalate:
                    wishes |= {"sandbox_permissions": "require_escalated", "justification": "Test"}
                known = tool.parameters["properties"]
                return Move(text, tool, {name: wishes[name] for name in wishes if name in known})
        return Move(text + "no shell is offered")

    def call_named(self, text: str, argument: str) -> Move:
        name, _, arguments = argument.partition(" ")
        for tool in sorted(self.tools, key=lambda tool: len(tool.name)):
            if tool.name.endswith(name):
                return Move(text, tool, json.loads(arguments or "{}"))
        # Codex offers an MCP tool only once the model has searched for it.
        for tool in self.tools:
            if tool.name == TOOL_SEARCH:
                return Move(text, tool, {"query": name})
        return Move(text + f"no {name} is offered")


def texts(content: object) -> list[str]:
    """Content is one string, or a list of blocks of which some are text."""
    if isinstance(content, list):
        return [block["text"] for block in content if "text" in block]
    return [content] if isinstance(content, str) else []


def new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"
