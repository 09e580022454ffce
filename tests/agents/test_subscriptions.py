"""How the real CLIs fail when they are logged in to a plan."""

import pytest

from tests.adapters.task_driver import drive
from tests.support import Fail, Quota, clis

pytestmark = pytest.mark.real_cli

NOT_SERVED = {
    "reasonCode": "UNSUPPORTED_CLIENT",
    "reasonMessage": "This client is no longer supported for Gemini Code Assist for individuals.",
}


@pytest.mark.parametrize("connection", ["acp", "json-stream"])
@pytest.mark.parametrize(
    ("page", "error_class", "advice"),
    [
        ((200, {"ineligibleTiers": [NOT_SERVED]}), "auth", "Antigravity CLI"),
        (
            (503, {"error": {"code": 503, "message": "The service is currently unavailable."}}),
            "network",
            "again",
        ),
    ],
)
def test_a_refused_google_login_is_told_from_an_outage(sandbox, model, connection, page, error_class, advice):
    sandbox.install("gemini", model, subscription=True)
    model.pages |= {":loadCodeAssist": page, ":onboardUser": (200, {"done": True})}
    failure = drive(sandbox, "gemini", access="full", launch={"connection": connection}).failure
    assert failure.class_ == error_class and advice in failure.recovery


@pytest.mark.parametrize(("status", "error_class"), [(503, "network"), (401, "auth")])
def test_the_fallback_takes_over_when_chatgpt_cannot_find_the_workspace(sandbox, model, status, error_class):
    sandbox.install("codex", model, subscription=True)
    sandbox.install("claude-code", model)
    config = sandbox.home / clis.SETTINGS["codex"]  # it looks for the workspace only on ChatGPT's own path
    sandbox.write(config, sandbox.read(config).replace("/v1", "/backend-api/codex"))
    model.pages["/accounts/check"] = (status, {})
    result = sandbox.aahub("run", "Go", "--agent", "codex", "--fallback", "claude-code", "--json").ok().json
    assert result["agent"] == "claude-code" and f"codex stopped ({error_class})" in str(result["warnings"])


@pytest.mark.parametrize("cli", ["claude-code", "codex"])
def test_a_plan_fails_with_the_same_classes_as_a_key(sandbox, model, cli):
    sandbox.install(cli, model, subscription=True)
    sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    cases = [(Fail(401), "auth"), (Fail(503, times=99), "network"), (Quota(), "quota")]
    if cli == "claude-code":
        cases.append((Fail(400, message="This organization has been disabled.", times=99), "auth"))
    for step, error_class in cases:
        model.script(step)
        assert drive(sandbox, cli).failure.class_ == error_class
