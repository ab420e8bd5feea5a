"""Starts the scripted model, and becomes the agent. `launch.sh` has made the namespace."""

import os
import shutil
import socket
import sys
from pathlib import Path

from .server import ModelServer
from .setups import SETUPS

INSTALLED = Path(__file__).parent.parent / "installed"
DUMMY_KEY = "dummy-key"
# What Downbeat itself sets for an agent. No other variable of the caller's gets through.
PASSED_ON = ("DOWNBEAT_PROCESS_TREE", "OPENCODE_PERMISSION")
# And what it sets in a sandbox.
IN_A_SANDBOX = (
    *("CLAUDE_CODE_TMPDIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"),
    *("TMPDIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "npm_config_cache"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"),
)


def scratch_home(program: str) -> Path:
    """A home that the agent can have to itself, and finds again in its next process."""
    if not (parent := os.environ.get("REAL_AGENTS_SCRATCH")):
        sys.exit("set REAL_AGENTS_SCRATCH to a folder for the agents' homes")
    home = Path(parent).resolve() / f"{program}-home"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    return home


def place_in_sandbox(name: str) -> Path:
    """Where the settings that would be `name` in the home go, since that cannot be written."""
    if name.startswith(".codex/"):
        return Path(os.environ["CODEX_HOME"], name.removeprefix(".codex/"))
    if name.startswith(".gemini/"):
        return Path(os.environ["GEMINI_CLI_HOME"], name)
    os.environ["OPENCODE_CONFIG"] = f"{os.environ['TMPDIR']}/opencode.json"
    return Path(os.environ["OPENCODE_CONFIG"])


def serve_in_background(log: Path) -> str:
    """Returns the URL of a server that lives until this process, soon the agent, has ended."""
    server, agent = ModelServer(log), os.getpid()
    if os.fork() == 0:
        # The agent's client waits for the end of these pipes.
        for pipe in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), pipe)
        while os.getppid() == agent:
            server.handle_request()
        os._exit(0)
    return f"http://127.0.0.1:{server.server_port}"


def main() -> None:
    program, *arguments = sys.argv[1:]
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this network namespace has more than loopback; start agents through bin/")
    executable = INSTALLED.resolve() / "node_modules/.bin" / program
    node = shutil.which("node", path=f"{INSTALLED.resolve()}/node/bin:{os.environ['PATH']}")
    if not (node and executable.exists()):
        sys.exit(f"{program} is not installed; run tests/real-agents/install.sh")

    home = scratch_home(program)
    key = None if os.environ.get("REAL_AGENTS_LOGGED_OUT") else DUMMY_KEY
    is_confined = "DOWNBEAT_SANDBOX" in os.environ
    if is_confined and Path.home() != home:
        sys.exit(f"for a sandbox, set HOME to {home}")
    log = Path(os.environ["TMPDIR"] if is_confined else home, "model.log")
    setup = SETUPS[program](serve_in_background(log), key)
    for name, content in setup.files.items():
        place = place_in_sandbox(name) if is_confined else home / name
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(content)
    passed_on = (*PASSED_ON, *IN_A_SANDBOX, "OPENCODE_CONFIG") if is_confined else PASSED_ON
    variables = {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        # Or Node looks in its own folder, where another user may not be let in.
        "OPENSSL_CONF": os.devnull,
        "PATH": f"{Path(node).parent}:/usr/local/bin:/usr/bin:/bin",
        **{name: os.environ.get(name) for name in passed_on},
        **setup.variables,
    }
    environment = {name: value for name, value in variables.items() if value is not None}
    os.execve(executable, [str(executable), *arguments], environment)


main()
