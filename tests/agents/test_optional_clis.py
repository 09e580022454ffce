"""The CLIs that are listed only where they are in use, and whose ids 0.1.0 left free."""

import pytest

from adapters.registry import CLIS
from hub.agents.catalog import all_adapters, find_adapter
from hub.agents.choose import choose_agent
from hub.agents.status import list_agents
from hub.config.agent_names import plugin_adapters
from hub.policy.trust import untrusted_files
from hub.work.setup import plan_setup
from schemas.errors import HubError

pytestmark = pytest.mark.parametrize(
    "cli", [cli for cli in CLIS if not cli.listed_when_absent], ids=lambda cli: cli.id
)


def listed():
    return [agent.id for agent in list_agents()]


def test_it_is_listed_once_it_is_installed(computer, cli):
    assert cli.id not in listed()
    assert "npm" in computer.status(cli.id).recovery
    computer.stand_in(cli.id)
    assert cli.id in listed()


@pytest.mark.parametrize("setting", ['agents.{}.model = "m"', 'default_agent = "{}"', 'agent_order = ["{}"]'])
def test_it_is_listed_once_the_settings_name_it(computer, cli, setting):
    computer.configure(setting.format(cli.id))
    assert cli.id in listed()


@pytest.mark.parametrize("spelled", [str.lower, str.title])
def test_an_acp_agent_keeps_its_id(computer, cli, spelled):
    name = spelled(cli.id)
    computer.stand_in(cli.id)
    computer.configure(f'default_agent = "{name}"\n[agents.{name}]\ncommand = "mine --acp"')
    path = computer.script(".local/bin/mine", "true")
    launch = choose_agent(cli.id)
    assert (launch.command, launch.connection) == ([str(path), "--acp"], "acp")
    assert [each for each in listed() if each.lower() == cli.id] == [name]
    assert find_adapter(cli.id).runner.__name__ == "adapters.acp.run"


def test_an_acp_agent_is_not_said_to_leave_project_settings_out(computer, cli):
    computer.write(computer.root / cli.project.PATTERNS[0].replace("*", "x"), "{}")
    assert untrusted_files(computer.root, agent=cli.id)
    computer.configure(f'[agents.{cli.id}]\ncommand = "mine"')
    assert not untrusted_files(computer.root, agent=cli.id)


def test_another_packages_adapter_keeps_its_id(computer, cli, monkeypatch):
    site = computer.root / "site"
    row = f"Adapter(id='{cli.id}', label='Theirs', package='json')"
    computer.write(site / f"their_{cli.id}.py", f"from adapters.registry import Adapter\nROW = {row}")
    computer.write(site / "x-1.dist-info/METADATA", "Name: x\nVersion: 1")
    computer.write(site / "x-1.dist-info/entry_points.txt", f"[aahub.adapters]\nx = their_{cli.id}:ROW")
    monkeypatch.syspath_prepend(site)
    plugin_adapters.cache_clear()
    try:
        assert find_adapter(cli.id).label == "Theirs"
        assert [each.label for each in all_adapters() if each.id == cli.id] == ["Theirs"]
    finally:
        plugin_adapters.cache_clear()


def test_setup_says_that_it_leaves_it_out(computer, cli):
    computer.stand_in(cli.id)
    with pytest.raises(HubError, match=f"no hooks for {cli.label}"):
        plan_setup([])
    computer.stand_in("gemini")
    assert plan_setup([]).report.left_out == [cli.label]
