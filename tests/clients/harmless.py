"""Keeps made-up requests from naming a program to run, or a file outside the current folder."""

from pathlib import Path
from typing import Any

import schemathesis

HERE = str(Path.cwd())
# Each replaces a value of its own type, so that an ill-typed request stays ill-typed.
STAND_INS: dict[str, object] = {
    "agent": "scripted",
    "agent_command": ["false"],
    "command": ["false"],
    "cwd": HERE,
    "path": f"{HERE}/file",
    "address": "127.0.0.1:7770",
}


def disarm(value: object) -> None:
    if isinstance(value, list):
        for item in value:
            disarm(item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in STAND_INS and inner and is_like(inner, STAND_INS[key]):
                value[key] = STAND_INS[key]
            else:
                disarm(inner)


def is_like(value: object, model: object) -> bool:
    if isinstance(model, list):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, str)


@schemathesis.hook
def before_call(
    ctx: schemathesis.HookContext, case: schemathesis.Case[Any], kwargs: object
) -> None:
    disarm(case.body)
