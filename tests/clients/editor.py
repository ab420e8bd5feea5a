"""An editor made of the official ACP SDK, which checks each message against the protocol's schema.

Usage: editor.py prompt TEXT | editor.py load
It prints one line for each update. `load` takes the first session that is listed.
"""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Client, spawn_agent_process
from acp.schema import AllowedOutcome, PermissionOption, RequestPermissionResponse, TextContentBlock


class Editor:
    async def request_permission(
        self, options: list[PermissionOption], **_: object
    ) -> RequestPermissionResponse:
        allow = next(option.option_id for option in options if option.kind == "allow_once")
        return RequestPermissionResponse(
            outcome=AllowedOutcome(outcome="selected", option_id=allow)
        )

    async def session_update(self, update: Any, **_: object) -> None:  # noqa: ANN401
        text = getattr(getattr(update, "content", None), "text", None)
        print(update.session_update, text or getattr(update, "status", ""), flush=True)


async def main(arguments: list[str]) -> None:
    cwd = str(Path.cwd())
    editor = cast(Client, Editor())
    async with spawn_agent_process(editor, "downbeat", "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=PROTOCOL_VERSION)
        match arguments:
            case ["prompt", text]:
                made = await agent.new_session(cwd=cwd, mcp_servers=[])
                block = TextContentBlock(type="text", text=text)
                await agent.prompt(session_id=made.session_id, prompt=[block])
            case ["load"]:
                listed = (await agent.list_sessions(cwd=cwd)).sessions[0]
                await agent.load_session(cwd=cwd, session_id=listed.session_id, mcp_servers=[])
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
