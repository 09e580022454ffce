"""How the real CLIs fail when they are logged in to a plan."""

import time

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


def test_a_login_that_cannot_be_renewed_is_told_from_an_outage(sandbox, model):
    sandbox.install("codex", model, subscription=True)
    model.script(Fail(401))
    for page, error_class in [
        ((503, {}), "network"),
        ((401, {"error": {"code": "refresh_token_expired"}}), "auth"),
    ]:
        model.pages["/oauth/token"] = page
        assert drive(sandbox, "codex").failure.class_ == error_class


def claude_limit(window):
    said = {"status": "rejected", "reset": int(time.time()) + 300_000, "representative-claim": window}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in said.items()}
    return Fail(429, headers | {"x-should-retry": "false"}, times=99)


CODEX_MODEL_LIMIT = Fail(
    429,
    {
        "x-codex-active-limit": "codex_small",
        "x-codex-small-limit-name": "small-model",
        "x-codex-small-primary-used-percent": "100",
    },
    {"error": {"type": "usage_limit_reached", "plan_type": "plus"}},
    times=99,
)


@pytest.mark.parametrize(
    ("cli", "step"),
    [
        ("claude-code", claude_limit("seven_day_opus")),
        ("claude-code", claude_limit("seven_day_overage_included")),
        ("codex", CODEX_MODEL_LIMIT),
    ],
)
def test_a_limit_on_one_model_leaves_the_agent_available(sandbox, model, cli, step):
    sandbox.install(cli, model, subscription=True)
    model.script(step)
    error = sandbox.aahub("run", "Go", "--agent", cli, "--json").json["error"]
    assert error["class"] == "quota" and "--model" in error["recovery"]
    assert bool(error.get("resets_at")) == (cli == "claude-code")
    assert sandbox.aahub("agents", "show", cli, "--json").ok().json["state"] == "selected"


@pytest.mark.parametrize(("cli", "other"), [("gemini", "gemini-2.5-flash"), ("hub", "local:other")])
def test_only_the_usual_model_tells_of_an_agent_with_many_quotas(sandbox, model, cli, other):
    def is_spent_after(prompt, *flags):
        task = sandbox.aahub("run", prompt, "--agent", cli, "--json", *flags).json
        assert (task.get("error") or {}).get("class") == ("quota" if prompt == "Fail" else None)
        limits = sandbox.aahub("agents", "show", cli, "--json").ok().json.get("limits")
        return bool(limits and limits["spent"])

    sandbox.install(cli, model)
    model.script(Quota(), marker="Fail")
    assert not is_spent_after("Fail", "--model", other)
    assert is_spent_after("Fail") and is_spent_after("Work", "--model", other)


@pytest.mark.parametrize(
    "said", ["Your credit balance is too low.", "You have reached your specified API usage limits."]
)
def test_a_key_that_ran_dry_outside_aahub_is_spent(sandbox, model, said):
    def is_spent():
        limits = sandbox.aahub("agents", "show", "claude-code", "--json").ok().json.get("limits")
        return bool(limits and limits["spent"])

    sandbox.install("claude-code", model)
    model.script(Fail(400, message=said, times=99))
    assert drive(sandbox, "claude-code").failure.class_ == "quota"  # leaves nothing but the CLI's session
    assert is_spent()
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = clis.DUMMY_KEY
    assert not is_spent()
