"""How the real CLIs fail when they are logged in to a plan."""

import pytest

from tests.adapters.task_driver import drive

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
