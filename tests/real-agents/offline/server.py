"""Serves the scripted model, and an MCP server at /mcp, over HTTP on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import limits, mcp
from .apis import anthropic, chat, gemini, responses
from .model import Json, ProviderError, UsageLimitError

APIS = {
    "/messages": (anthropic.read, anthropic.events),
    "/responses": (responses.read, responses.events),
    "/chat/completions": (chat.read, chat.events),
    ":streamGenerateContent": (gemini.read, gemini.events),
}
# The namespace is the agent's own, so the port is free, and a test can name it beforehand.
PORT = 4141
KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")


class ModelServer(ThreadingHTTPServer):
    timeout = 0.5

    def __init__(self, log: Path) -> None:
        super().__init__(("127.0.0.1", PORT), Handler)
        self.log = log


class Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/mcp":
            reply = mcp.answer(json.loads(body), Path(self.headers["x-stamp"]))
            self.reply(
                200 if reply else 202, "application/json", json.dumps(reply) if reply else ""
            )
            return
        with self.server.log.open("ab") as log:
            log.write(b"%s %s\n" % (self.path.encode(), body))
        if self.path.partition("?")[0].endswith("/messages") and b'"stream":true' not in body:
            self.reply(200, "application/json", json.dumps(anthropic.MODEL_EXISTS))
            return
        try:
            self.reply(200, "text/event-stream", "".join(map(as_event, self.answer(body))))
        except UsageLimitError as limit:
            headers, refusal = limits.refusal(self.path.partition("?")[0], limit.resets_at)
            self.reply(429, "application/json", json.dumps(refusal), headers)
        except ProviderError as error:
            kind = "authentication_error" if error.status == 401 else "invalid_request_error"
            details = {"type": kind, "code": error.status, "message": str(error)}
            text = json.dumps({"type": "error", "error": details})
            self.reply(error.status, "application/json", text)

    def do_GET(self) -> None:
        self.send_error(405 if self.path == "/mcp" else 404)

    def answer(self, body: bytes) -> list[Json]:
        if not any(self.headers.get(name) for name in KEY_HEADERS):
            raise ProviderError(401, "no API key")
        for ending, (read, events) in APIS.items():
            if self.path.partition("?")[0].endswith(ending):
                try:
                    request = json.loads(body)
                    return list(events(read(request).next_move(), request))
                except (LookupError, TypeError, ValueError) as error:
                    raise ProviderError(400, f"the scripted model is lost: {error!r}") from error
        raise ProviderError(404, "the scripted model has no such route")

    def reply(
        self, status: int, media_type: str, text: str, headers: dict[str, str] | None = None
    ) -> None:
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("content-type", media_type)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def as_event(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
