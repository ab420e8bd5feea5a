"""Points each agent at the scripted model. Permissions and retries stay at its own defaults."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REDIRECT = Path(__file__).with_name("redirect.cjs")


@dataclass(frozen=True)
class Setup:
    files: dict[str, str]
    """Contents, by path in the home."""
    variables: dict[str, str | None]


def claude(url: str, key: str | None) -> Setup:
    quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
    return Setup({}, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": key} | switched_on(quiet))


def codex(url: str, key: str | None) -> Setup:
    # It logs in as with OpenAI's own service, where a key in the environment is not yet a login.
    provider = {
        "name": "Scripted",
        "base_url": f"{url}/v1",
        "wire_api": "responses",
        "requires_openai_auth": True,
    }
    unwanted = ["analytics.enabled", "feedback.enabled", "features.apps", "features.plugins"]
    settings = {
        "model": "gpt-5.5",
        "model_provider": "scripted",
        "chatgpt_base_url": url,
        "cli_auth_credentials_store": "file",
        "web_search": "disabled",
        **dict.fromkeys([*unwanted, "check_for_update_on_startup"], False),
        **{f"model_providers.scripted.{name}": value for name, value in provider.items()},
    }
    toml = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    return Setup({".codex/config.toml": toml}, {"OPENAI_API_KEY": key})


def gemini(url: str, key: str | None) -> Setup:
    settings = {
        "model": {"name": "gemini-2.5-pro"},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
    }
    return Setup(
        {".gemini/settings.json": json.dumps(settings)},
        {
            # Not GOOGLE_GEMINI_BASE_URL, which it would take for a way to log in.
            "NODE_OPTIONS": f"--require {json.dumps(str(REDIRECT), ensure_ascii=False)}",
            "SCRIPTED_MODEL_URL": url,
            "GEMINI_API_KEY": key,
            # In a folder that it does not trust, it starts no MCP server.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        },
    )


def opencode(url: str, key: str | None) -> Setup:
    model = {"limit": {"context": 200_000, "output": 8000}, "cost": {"input": 3, "output": 15}}
    efforts = {level: {"reasoningEffort": level} for level in ("high", "low")}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1"} | ({"apiKey": key} if key else {}),
        "models": {"small": model, "large": model | {"variants": efforts}},
    }
    settings = {
        "model": "scripted/small",
        "provider": {"scripted": provider},
        "enabled_providers": ["scripted"],
        "share": "disabled",
    }
    downloads = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
    return Setup(
        {".config/opencode/opencode.json": json.dumps(settings)},
        {"npm_config_offline": "true", "npm_config_registry": url}
        | switched_on([f"OPENCODE_DISABLE_{download}" for download in downloads]),
    )


def switched_on(names: list[str]) -> dict[str, str | None]:
    return dict.fromkeys(names, "1")


SETUPS: dict[str, Callable[[str, str | None], Setup]] = {
    "claude-agent-acp": claude,
    "codex-acp": codex,
    "gemini": gemini,
    "opencode": opencode,
}
