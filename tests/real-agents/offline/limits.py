"""How each provider refuses an account that has used up its allowance."""

import time

from .model import Json


def refusal(path: str, resets_at: int) -> tuple[dict[str, str], Json]:
    """The headers and the body that go with the status 429, in the API that `path` belongs to."""
    seconds = max(resets_at - int(time.time()), 1)
    if path.endswith("/messages"):
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(resets_at),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "retry-after": str(seconds),
            "x-should-retry": "false",
        }
        message = "This request would exceed your account's rate limit. Please try again later."
        return headers, {"type": "error", "error": {"type": "rate_limit_error", "message": message}}
    if path.endswith("/responses"):
        message = "The usage limit has been reached"
        error: Json = {"type": "usage_limit_reached", "message": message, "plan_type": "plus"}
        return {}, {"error": error | {"resets_at": resets_at}}
    if path.endswith(":streamGenerateContent"):
        details = [
            {
                "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
            },
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"},
        ]
        message = f"You exceeded your current quota. Please retry in {seconds}s."
        error = {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message}
        return {}, {"error": error | {"details": details}}
    message = "You exceeded your current quota, please check your plan and billing details."
    error = {"type": "insufficient_quota", "code": "insufficient_quota", "message": message}
    # OpenCode tries again several times, and by default takes over a minute to give up.
    return {"retry-after-ms": "1"}, {"error": error}
