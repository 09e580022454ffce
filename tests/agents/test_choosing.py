import json
import os
import time
from datetime import UTC, datetime, timedelta

import pytest

from hub.agents import manage
from hub.agents.choose import choose_agent
from hub.agents.limits import record_limits
from hub.agents.status import list_agents
from hub.config.agent_names import plugin_adapters
from hub.config.settings import load_settings
from schemas.agents import Limits
from schemas.errors import HubError


def refusal(*args, **options):
    with pytest.raises(HubError) as raised:
        choose_agent(*args, **options)
    assert raised.value.failure.exit_code == 3
    return f"{raised.value.failure.message} {raised.value.failure.recovery}"


def from_now(**delta):
    return datetime.now(UTC) + timedelta(**delta)


def test_nothing_is_picked_before_it_was_shown(computer):
    list_agents(shown=True)  # as not installed, which does not count
    computer.ready("codex", "gemini")
    list_agents()
    for _ in range(2):
        assert "Ready to use: codex, gemini. Add `--agent codex`" in refusal(None)
    assert choose_agent("gemini").agent == "gemini"
    list_agents(shown=True)
    assert choose_agent(None).agent == "codex"
    computer.ready("claude-code")
    assert choose_agent(None).agent == "codex"


def test_a_terminal_shows_the_agents_and_asks(computer):
    computer.ready("codex")
    assert choose_agent(None, confirm_first=lambda agents, proposed: proposed.id == "codex").agent == "codex"
    assert choose_agent(None).agent == "codex"


def test_available_comes_before_degraded_and_then_the_users_order(computer):
    computer.ready("claude-code", "codex", "gemini")
    computer.stand_in("claude-code", version="1.0.0")
    assert [agent.state for agent in list_agents(shown=True)[:3]] == ["degraded", "selected", "available"]
    manage.set_order(["Claude,gemini"])
    assert [agent.id for agent in list_agents()][:3] == ["claude-code", "gemini", "codex"]
    assert choose_agent(None).agent == "gemini"
    launch = choose_agent(None, avoid=["gemini", "codex"])
    assert launch.agent == "claude-code" and "older than the tested" in launch.warnings[0]


def test_a_blocked_default_stops_and_only_a_name_overrides_a_guess_about_login(computer):
    computer.ready("codex", "gemini")
    list_agents(shown=True)
    manage.set_default("gemini")
    assert choose_agent(None).agent == "gemini"
    del os.environ["GEMINI_API_KEY"]
    assert "Your default agent, Gemini CLI, is blocked. No login" in refusal(None)
    assert choose_agent("gemini").agent == "gemini"
    assert [agent.id for agent in list_agents() if agent.is_default] == ["gemini"]


def test_a_blocked_or_disabled_agent_cannot_be_the_default_and_keeps_its_settings(computer):
    computer.ready("codex")
    manage.set_path("codex", "bin/codex")
    manage.set_enabled("codex", False)
    for name in ("codex", "gemini"):
        with pytest.raises(HubError, match="cannot be the default"):
            manage.set_default(name)
    assert "aahub agents enable codex" in refusal("codex")
    assert (computer.status("codex").state, computer.starts) == ("disabled", 0)
    assert (load_settings().default_agent, load_settings().agent("codex").path) == (
        None,
        str(computer.bin / "codex"),
    )


def test_opencode_with_no_login_is_never_picked_and_the_brief_is_offered(computer):
    computer.stand_in("opencode")
    status = computer.status("opencode", shown=True)
    assert (status.state, status.is_default) == ("degraded", False) and "opencode.ai" in status.impact
    assert "aahub brief" in refusal(None)
    assert "opencode.ai" in choose_agent("opencode").warnings[0]


def test_brief_only_is_never_started(computer):
    computer.ready("codex")
    computer.configure('agents.codex.connection = "brief-only"')
    assert not computer.status("codex", shown=True).capabilities.start_task
    assert "brief-only" in refusal("codex") and "brief-only" in refusal(None)


def test_an_acp_agent_is_added_by_its_command(computer):
    computer.configure("""[agents.kimi]\ncommand = "kimi --acp --name 'a b'" """)
    assert computer.status("kimi").state == "blocked"
    path = computer.script(".local/bin/kimi", f"touch {computer.root}/started")
    status = computer.status("kimi")
    assert status.state == "degraded" and "only the calls that it asks about" in status.reason
    launch = choose_agent("kimi")
    assert (launch.command, launch.connection) == ([str(path), "--acp", "--name", "a b"], "acp")
    assert not (computer.root / "started").exists()


def test_other_packages_add_agents_and_a_faulty_one_hides_none(computer, monkeypatch):
    site = computer.root / "site"
    entries = "[aahub.adapters]\ngood = more_agents:GOOD\nfaulty = more_agents:FAULTY\ngone = nowhere:X\n"
    computer.write(site / "more-1.dist-info/entry_points.txt", entries)
    computer.write(site / "more-1.dist-info/METADATA", "Name: more\nVersion: 1\n")
    computer.write(
        site / "more_agents.py",
        "from adapters.registry import Adapter\n"
        "GOOD = Adapter(id='good', label='Good', package='adapters.codex', aliases=('g',))\n"
        "FAULTY = Adapter(id='faulty', label='Faulty', package='json')\n",
    )
    monkeypatch.syspath_prepend(site)
    computer.ready("codex")
    plugin_adapters.cache_clear()
    try:
        states = {agent.id: agent.state for agent in list_agents()}
        assert (states["good"], states["faulty"], choose_agent("g").agent) == ("available", "blocked", "good")
    finally:
        plugin_adapters.cache_clear()


def test_a_spent_agent_is_passed_over_until_its_reset_or_its_next_success(computer):
    computer.ready("claude-code", "codex")
    list_agents(shown=True)
    record_limits(
        "claude-code", Limits(spent=True, resets_at=from_now(seconds=-1), read_at=from_now(hours=-3))
    )
    record_limits("claude-code", Limits(spent=True, read_at=from_now(hours=-2)))
    assert choose_agent(None).agent == "claude-code"
    record_limits("claude-code", Limits(spent=True, resets_at=from_now(hours=1), read_at=from_now(hours=-1)))
    assert (computer.status("claude").state, choose_agent(None).agent) == ("degraded", "codex")
    assert "quota is spent until" in refusal(None, avoid=["codex"])
    assert choose_agent("claude").agent == "claude-code"
    record_limits("claude-code", Limits(read_at=from_now()))
    assert computer.status("claude").state == "selected"


@pytest.mark.parametrize(
    ("short", "weekly", "more", "expected"),
    [
        ((63, 1), (35, 90), {}, (63, False)),
        ((100, 1), (100, 90), {}, (100, True)),
        ((100, -1), (35, 90), {}, (35, False)),
        ((100, -2), (100, -1), {}, None),
        ((100, 1), (35, 90), {"credits": {"has_credits": True}}, (100, False)),
        ((100, 1), (35, 90), {"limit_id": "one_model"}, None),
    ],
)
def test_codex_limits_are_the_fullest_window_still_open(computer, short, weekly, more, expected):
    computer.ready("codex")
    windows = {
        name: {"used_percent": used, "resets_at": int(time.time() + hours * 3600)}
        for name, (used, hours) in (("primary", short), ("secondary", weekly))
    }
    payload = {"type": "token_count", "rate_limits": windows | more}
    record = {"timestamp": from_now(hours=-3).isoformat(), "type": "event_msg", "payload": payload}
    computer.write(".codex/sessions/2026/01/02/rollout.jsonl", f'{json.dumps(record)}\n{{"rate_limits": torn')
    limits = computer.status("codex").limits
    assert (limits and (limits.used_percent, limits.spent)) == expected
    if limits and limits.spent:
        assert limits.resets_at > from_now(hours=89)
