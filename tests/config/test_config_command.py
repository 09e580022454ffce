import json
import signal
import sys

import pytest

pytestmark = pytest.mark.slow

ORIGINAL = "# mine\nmax_steps = 3\n"


@pytest.fixture
def config(sandbox):
    return sandbox.write(sandbox.aahub_home / "config.toml", ORIGINAL)


def test_settings_are_set_read_and_carried_to_another_machine(sandbox, config):
    sandbox.aahub("config", "set", "agents.gemini.enabled", "false").ok()
    assert sandbox.aahub("config", "get", "agents.gemini.enabled").ok().stdout == "false\n"
    assert sandbox.aahub("config", "get", "agents.claude.connection").ok().stdout == "auto\n"
    sandbox.aahub("config", "export", "-o", "mine.toml").ok()
    assert sandbox.aahub("config", "export", "-o", config).code == 2
    there = {"AAHUB_HOME": sandbox.root / "other"}
    sandbox.aahub("config", "import", "mine.toml", env=there).ok()
    here, imported = (sandbox.aahub("config", "show", "--json", env=env).ok().json for env in ({}, there))
    assert imported["settings"] == here["settings"] and imported["settings"]["max_steps"] == 3


@pytest.mark.parametrize("moment", ["os.chmod", "os.rename"])
def test_a_kill_during_a_write_leaves_the_old_file_and_no_lock(sandbox, config, moment):
    killed = f"""
import os, sys, aahub
def kill(event, args):
    if event == {moment!r} and ".tmp" in str(args[0]):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill)
aahub.main()"""
    assert (
        sandbox.run(sys.executable, "-c", killed, "config", "set", "max_steps", "4").code == -signal.SIGKILL
    )
    assert sandbox.read(config) == ORIGINAL
    sandbox.aahub("config", "set", "max_steps", "5").ok()
    assert sandbox.read(config) == "# mine\nmax_steps = 5\n" and not list(config.parent.glob("*.tmp"))


def test_a_broken_edit_is_kept_aside_and_a_good_one_mends_a_broken_file(sandbox, config):
    sandbox.program("append", 'echo "$1" >> "$2"')
    result = sandbox.aahub("config", "edit", env={"EDITOR": "append 'max_step = 1'"})
    assert result.code == 2 and "line 3" in result.stderr and sandbox.read(config) == ORIGINAL
    assert sandbox.read(result.stderr.split()[-1]) == f"{ORIGINAL}max_step = 1\n"

    sandbox.write(config, "oops\n")
    sandbox.program("mend", 'grep -q again "$1" && echo "max_steps = 9" > "$1" || echo again > "$1"')
    terminal = sandbox.terminal("config", "edit", env={"EDITOR": "mend"})
    terminal.answer("Edit it again?", "y")
    assert terminal.wait() == 0 and sandbox.read(config) == "max_steps = 9\n"


def test_an_edit_does_not_overwrite_a_change_made_meanwhile(sandbox, config):
    sandbox.program("slow", 'aahub config set max_steps 8; echo "# more" >> "$1"')
    assert "changed while" in sandbox.aahub("config", "edit", env={"EDITOR": "slow"}).stderr
    assert sandbox.read(config) == "# mine\nmax_steps = 8\n"


KEYRING = """
import json, os, pathlib, keyring.backend
VAULT = pathlib.Path(os.environ["VAULT"])
class Vault(keyring.backend.KeyringBackend):
    priority = float(os.environ["PRIORITY"])
    def set_password(self, service, name, value): VAULT.write_text(json.dumps({name: value}))
    def get_password(self, service, name): return json.loads(VAULT.read_text()).get(name)
"""


def test_a_secret_goes_to_the_keyring_and_into_no_file(sandbox):
    pytest.importorskip("keyring")
    vault = sandbox.root / "vault.json"
    folder = sandbox.write(sandbox.root / "site/vault.py", KEYRING).parent
    sandbox.env |= {
        "PYTHONPATH": folder,
        "PYTHON_KEYRING_BACKEND": "vault.Vault",
        "VAULT": vault,
        "PRIORITY": 5,
    }

    plain_file = sandbox.aahub(
        "config", "set-secret", "MY_KEY", input="hunter2hunter2", env={"PRIORITY": 0.5}
    )
    assert plain_file.code == 2 and "environment variable MY_KEY" in plain_file.stderr
    in_argv = sandbox.aahub("config", "set-secret", "MY_KEY", "hunter2hunter2")
    assert in_argv.code == 2 and "hunter2" not in in_argv.stderr and not vault.exists()

    sandbox.aahub("config", "set-secret", "MY_KEY", input="hunter2hunter2\r\n").ok()
    assert json.loads(sandbox.read(vault)) == {"MY_KEY": "hunter2hunter2"}
    read = (sys.executable, "-c", "from hub.config.secrets import get_secret; print(get_secret('MY_KEY'))")
    assert sandbox.run(*read).stdout == "hunter2hunter2\n"
    assert sandbox.run(*read, env={"MY_KEY": "variable"}).stdout == "variable\n"
    assert not any(
        b"hunter2" in file.read_bytes() for file in sandbox.aahub_home.rglob("*") if file.is_file()
    )
