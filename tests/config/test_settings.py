import os
import stat
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.agents.manage import import_settings
from hub.config.editing import set_key, set_keys, value_from_text
from hub.config.paths import config_file
from hub.config.settings import load_settings
from hub.config.sharing import safe_settings, shown_value
from schemas.errors import HubError

CLEAN = """\
# My settings, café
default_agent = "codex"  # for now

[agents.claude-code]
enabled = false  # until Monday
connection = "json-stream"
"""


def write(content):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(content.encode() if isinstance(content, str) else content)


def failure(action):
    with pytest.raises(HubError) as raised:
        action()
    assert raised.value.failure.exit_code == 2
    return f"{raised.value.failure.message} {raised.value.failure.recovery}"


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("\n", " \n\n").rstrip().encode(),
        lambda text: (
            text.replace("default_agent", "Default-Agent")
            .replace("agents.claude-code", "AGENTS.Claude")
            .replace("enabled", "Enabled")
            .replace("json-stream", "JSON_Stream")
            .replace("codex", "Codex")
            .encode()
        ),
    ],
)
def test_a_file_as_people_save_it_is_read_and_changed_in_one_place(save):
    write(save(CLEAN))
    settings = load_settings()
    assert settings.default_agent == "codex"
    assert (settings.agent("claude-code").enabled, settings.agent("claude-code").connection) == (
        False,
        "json-stream",
    )
    set_key("agents.claude.enabled", True)
    assert config_file().read_bytes() == save(CLEAN.replace("false", "true"))
    assert load_settings().agent("claude-code").enabled


@pytest.mark.parametrize(
    "text",
    [
        "",
        "agents.codex.enabled = false",
        "agents = { codex = { enabled = false } }",
        "[agents]\ncodex.enabled = false",
        "[agents.codex]\nenabled = false\n[tasks]\nmax_depth = 1\n[agents.hub]\nenabled = true",
    ],
)
def test_new_keys_land_in_their_table_whatever_the_layout(text):
    write(text)
    set_keys({"agents.gemini.path": "~/g", "agents.codex.connection": "server", "max_steps": 7})
    settings = load_settings()
    assert (settings.agent("gemini").path, settings.agent("codex").connection) == ("~/g", "server")
    assert (settings.max_steps, settings.agent("codex").enabled) == (7, not text)
    set_key("agents.gemini", None)
    assert "gemini" not in load_settings().agents


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('# x\ndefualt_agent = "codex"', ["line 2", "Did you mean `default_agent`"]),
        (
            "[agents.codex]\nenabled = true\n[agents.gemini]\nenabled = 7\n[agents.hub]\nenabled = true",
            ["line 4"],
        ),
        ('[agents.claude]\n\nconnection = "fax"', ["line 3", "'brief-only'"]),
        ("\n[agents.gemni]\nenabled = true", ["line 2", "Did you mean `gemini`"]),
        ('agent_order = [\n"codex",\n"clod"]', ["line 1", "no agent `clod`"]),
        ('[tasks]\ndefault_agent = "codex"', ["line 2", "above the first [table]"]),
        ('[providers.x]\napi_key = "hunter2hunter2"', ["line 2", "api_key_env", "never goes in this file"]),
        ('[providers.x]\napi_key_env = "sk-hunter2hunter2"', ["line 2", "never its value"]),
        ('[agents.codex]\ncommand = "x"', ["line 2", "built in"]),
        ('[agents.x]\ncommand = "x \'y"', ["line 2", "quotation"]),
        ('\n[agents.codex]\npath = "C:\\Users\\x"', ["line 3", "single quotes"]),
        ('\nmodel = "a:b', ["line 2"]),
        ("agents = 3", ["line 1", "a table"]),
        ("max_steps = 1\nMax-Steps = 2", ["set twice"]),
        pytest.param("x = " + "[" * 50_000, ["nested too deeply"], id="deep"),
        pytest.param("#" * 300_000, ["262,144 bytes"], id="large"),
    ],
)
def test_a_broken_file_names_its_line_and_is_never_overwritten(text, expected):
    write(text)
    for action in (load_settings, lambda: set_key("max_steps", 3)):
        said = failure(action)
        assert all(words in said for words in expected) and "hunter2" not in said, said
    assert config_file().read_text(encoding="utf-8") == text


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("Review-Before-Start", "No", False),
        ("tasks.max_depth", "2", 2),
        ("notify_command", "true", "true"),
        ("agent_order", "codex, claude", ["codex", "claude-code"]),
        ("agent_order", '["hub"]', ["hub"]),
        ("agents.x.command", "x --list a,b", ["x", "--list", "a,b"]),
        ('providers."a.b".context_window', "4096", 4096),
    ],
)
def test_a_typed_value_takes_the_type_of_its_key(key, typed, expected):
    set_key(key, value_from_text(key, typed))
    assert shown_value(key) == expected


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tasks.max_depth", 0),
        ("tasks", "x"),
        ("model.name", "x"),
        ("", "x"),
        ("notify_command", "\udcff"),
        ("providers.x.base_url", "https://me:Zq81xkPw03@127.0.0.1/v1"),
        ("providers.x.api_key_env", "ghp_" + "aB3dE6gH9" * 4),
    ],
)
def test_a_bad_value_changes_nothing(key, value):
    write(CLEAN)
    failure(lambda: set_keys({"max_steps": 3, key: value}))
    assert config_file().read_text(encoding="utf-8") == CLEAN


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=12))
def test_any_text_comes_back_as_it_was_set(text):
    set_key("compaction.instructions", text)
    assert load_settings().compaction.instructions == text


def test_a_new_file_is_private_and_a_linked_one_stays_linked(tmp_path):
    set_key("max_steps", 3)
    assert sys.platform == "win32" or stat.S_IMODE(config_file().stat().st_mode) == 0o600
    config_file().rename(tmp_path / "dotfile")
    config_file().symlink_to(tmp_path / "dotfile")
    set_key("max_steps", 4)
    assert tomllib.loads((tmp_path / "dotfile").read_text(encoding="utf-8")) == {"max_steps": 4}


def test_writers_at_the_same_time_lose_nothing():
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: set_key(f"providers.p{n}.context_window", 1000), range(16)))
    assert len(load_settings().providers) == 16


UNSAFE = """\
notify_command = "private"
thinking = "low"
agents.codex = { enabled = false, path = "/private", billing = "api_key" }
agents.mine.command = "private"
providers.x = { base_url = "http://127.0.0.1/private", api_key_env = "PRIVATE" }
tools.virtual_paths = true
compaction.before_hook = "private"
mcp_servers.x.command = "private"
"""


def test_only_the_safe_part_leaves_or_enters(tmp_path):
    write(UNSAFE)
    safe = {"thinking": "low", "agents": {"codex": {"enabled": False}}}
    assert safe_settings(defaults=False) == safe
    assert "private" not in str(safe_settings()).lower()
    config_file().rename(tmp_path / "theirs.toml")
    _, skipped = import_settings(tmp_path / "theirs.toml")
    assert tomllib.loads(config_file().read_text(encoding="utf-8")) == safe
    assert len(skipped) == 9


def test_an_import_leaves_out_what_cannot_work_here(tmp_path):
    file = tmp_path / "theirs.json"
    file.write_text(
        '{"default_agent": "codex", "agent_order": ["kimi", "hub"], "model": null}', encoding="utf-16"
    )
    changes, skipped = import_settings(file)
    assert changes == {("agent_order",): ["hub"]} and "blocked" in skipped["default_agent",]


def test_a_secret_that_was_written_into_the_file_is_not_shown():
    os.environ["MY_TOKEN"] = "words-of-a-token"
    write('notify_command = "notify words-of-a-token"')
    assert shown_value("notify_command") == "notify [REDACTED]"
