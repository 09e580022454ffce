"""Finding pi, and judging its login."""

import json
import os
from pathlib import Path

import pytest

from adapters.detection import Machine
from adapters.pi.detect import examine
from hub.agents.status import agent_status, list_agents


@pytest.mark.real_cli
def test_it_is_known_behind_a_launcher_and_nothing_is_written(sandbox, model):
    sandbox.install("pi", model)
    real = (sandbox.bin / "pi").resolve()
    (sandbox.bin / "pi").unlink()
    sandbox.program("pi", f'exec "{real}" "$@"')
    before = set(sandbox.home.rglob("*"))
    status = sandbox.aahub("agents", "show", "pi", "--json").ok().json
    assert (status["state"], status["login"]) == ("selected", "present")
    assert set(sandbox.home.rglob("*")) == before


@pytest.mark.parametrize("script", ["echo 'pi (CLN 1.3.6). Usage: pi [digits] --help'", "exit 2"])
def test_another_program_of_its_name_is_not_it(sandbox, inside, script):
    sandbox.program("pi", script)
    inside()
    assert "pi" not in [agent.id for agent in list_agents()]
    assert "another program" in agent_status("pi").reason


@pytest.mark.parametrize(
    ("saved", "env", "billing"),
    [
        ({}, {}, []),
        ({}, {"OPENAI_API_KEY": "x"}, ["api_key"]),
        ({"anthropic": {"type": "oauth"}}, {"ANTHROPIC_API_KEY": "x", "GROQ_API_KEY": "x"}, ["subscription"]),
    ],
)
def test_the_login_is_that_of_its_usual_provider(saved, env, billing):
    (folder := Path.home() / "work").mkdir()
    (folder / "auth.json").write_text(json.dumps(saved))
    (folder / "settings.json").write_text('{"defaultProvider": "anthropic"}')
    findings = examine(Machine(env={**os.environ, **env, "PI_CODING_AGENT_DIR": "~/work"}, cwd=folder))
    assert [credential.billing for credential in findings.credentials] == billing
    assert findings.login == ("present" if billing else "missing")
