"""The service managers here are stand-ins that only record how they were called."""

import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hub.schedules import service
from hub.schedules.service_file import read_env_file
from schemas.errors import HubError
from tests.support.sandbox import HOST_PATH

MANAGERS = {"linux": "systemctl", "darwin": "launchctl", "win32": "schtasks"}
AWKWARD = 'a "b" 100%h $HOME <&> \\ é'


@pytest.fixture
def calls(sandbox, inside):
    log = sandbox.root / "calls"
    log.touch()
    for name in MANAGERS.values():
        sandbox.program(name, f'echo "$*" >> {log}')
    inside()
    return lambda: log.read_text(encoding="utf-8").splitlines()


@pytest.fixture
def installed(sandbox, calls, monkeypatch):
    monkeypatch.setenv("AAHUB_HOME", str(sandbox.root / AWKWARD))
    monkeypatch.setenv("SOME_API_KEY", "never-written")
    monkeypatch.setenv("HTTPS_PROXY", "http://user:never-written@127.0.0.1:1")

    def install(platform):
        done = service.install(service.plan_service(platform=platform))
        assert not any("never-written" in file.content for file in done.files)
        return [Path(file.path) for file in done.files]

    return install


@pytest.mark.parametrize("platform", MANAGERS)
def test_undo_removes_what_install_wrote(installed, calls, platform):
    paths = installed(platform)
    assert all(path.exists() for path in paths)
    before = len(calls())
    assert service.uninstall(service.plan_service(undo=True, platform=platform)).applied
    assert len(calls()) > before and not any(path.exists() for path in paths)
    assert not service.uninstall(service.plan_service(undo=True, platform=platform)).applied


@pytest.mark.slow
def test_systemd_reads_the_unit_as_meant(installed, calls, sandbox):
    [unit] = installed("linux")
    assert calls()[1:] == [f"--user {verb} aahub-schedules.service" for verb in ("enable", "restart")]
    if not (analyze := shutil.which("systemd-analyze", path=HOST_PATH)):
        pytest.skip("systemd-analyze is not installed")
    env = os.environ | {"XDG_RUNTIME_DIR": str(sandbox.tmp), "SYSTEMD_LOG_LEVEL": "debug"}
    done = subprocess.run([analyze, "--user", "verify", unit], env=env, capture_output=True, check=False)
    assert done.returncode == 0 and f"{unit}:".encode() not in done.stderr, done.stderr
    assert f"Environment: AAHUB_HOME={sandbox.root / AWKWARD}\n" in done.stdout.decode()
    assert "KillMode: process" in done.stdout.decode()


def test_the_launchd_agent_is_a_property_list(installed, calls, sandbox):
    [path] = installed("darwin")
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"][:6] == [sys.executable, "-I", "-m", "aahub", "schedule", "serve"]
    assert agent["EnvironmentVariables"]["AAHUB_HOME"] == str(sandbox.root / AWKWARD)
    assert calls()[-1] == f"bootstrap gui/{os.getuid()} {path}"


def test_the_windows_task_is_xml_with_its_variables_beside_it(installed, sandbox):
    definition, variables = installed("win32")
    task = ElementTree.parse(definition)
    assert "schedule serve --env-file" in task.findtext(".//{*}Arguments")
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert read_env_file(variables)["AAHUB_HOME"] == str(sandbox.root / AWKWARD)


def test_a_manager_that_refuses_or_is_missing_leaves_nothing(sandbox, calls):
    plan = service.plan_service(platform="linux")
    manager = sandbox.program("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    with pytest.raises(HubError, match="Failed to connect to bus"):
        service.install(plan)
    manager.unlink()
    with pytest.raises(HubError, match="no systemctl"):
        service.install(plan)
    assert not service.is_installed(plan)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_environment_file_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "service.env"
    path.write_bytes("A=1 # note\r\n\r\n# B=2\r export C = 'x # y' \r\nD=a=b#c".encode(encoding))
    assert read_env_file(path) == {"A": "1", "C": "x # y", "D": "a=b#c"}
    path.write_bytes(b"A=1\nsecret-on-its-own")
    with pytest.raises(HubError, match=r"Line 2 of \S+ is not NAME=VALUE\.$"):
        read_env_file(path)


@pytest.mark.real_cli
def test_install_shows_first_and_warns_of_a_login_that_the_service_would_lack(sandbox, model, calls):
    sandbox.install("claude-code", model)
    shown = sandbox.aahub(
        "schedule", "install", "--print", env={"ALL_PROXY": "http://me:pw@127.0.0.1:1"}
    ).ok()
    assert "ALL_PROXY holds a secret" in shown.stderr and "me:pw" not in shown.stdout + shown.stderr
    assert "aahub-schedules" in shown.stdout and "Claude Code's login would be missing" in shown.stderr
    assert sandbox.aahub("schedule", "install").code == 2
    assert not calls()
    sandbox.write(sandbox.aahub_home / "service.env", "ANTHROPIC_API_KEY=dummy-key-for-tests\n")
    done = sandbox.aahub("schedule", "install", "--yes", "--json").ok().json
    assert done["applied"] and not done["warnings"] and calls()
    sandbox.aahub("schedule", "install", "--undo").ok()
    assert not Path(done["files"][0]["path"]).exists()
