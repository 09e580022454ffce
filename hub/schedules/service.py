"""Having the system keep `schedule serve` running: a systemd user unit, a launchd agent or a Windows task."""

import getpass
import os
import plistlib
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from xml.sax.saxutils import escape

from adapters.host import system
from hub.config.files import write_atomically
from hub.config.paths import data_dir, private_dir
from hub.internal import aahub_command
from hub.schedules.service_environment import carried_variables
from hub.schedules.service_file import user_env_file
from hub.task_marker import refuse_inside_a_task
from schemas.errors import HubError
from schemas.schedule import Service, ServiceFile
from schemas.text import one_line

NAME = "aahub-schedules"
_UNIT = f"{NAME}.service"
_WITHOUT_A_MANAGER = "Keep `aahub schedule serve` running yourself, or call `aahub schedule tick` from cron."
_MAY_FAIL = {"bootout", "/End"}  # they stop what may not be running


def plan_service(*, undo: bool = False, platform: str = sys.platform) -> Service:
    """What installing would write and run, or what undoing it would remove and run."""
    return {"darwin": _launchd, "win32": _windows_task}.get(platform, _systemd)(undo)


def _serve_command(python: str, *env_files: Path) -> list[str]:
    options = [word for path in (*env_files, user_env_file()) for word in ("--env-file", str(path))]
    return aahub_command("schedule", "serve", *options, python=python)


def _systemd_word(text: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        text = text.replace(plain, escaped)
    return f'"{text}"'


def _systemd(undo: bool) -> Service:
    program, *arguments = _serve_command(sys.executable)
    command = [_systemd_word(program), *(_systemd_word(word.replace("$", "$$")) for word in arguments)]
    lines = [
        *("[Unit]", "Description=aahub schedules and watches", ""),
        *("[Service]", f"ExecStart={' '.join(command)}"),
        *(f"Environment={_systemd_word(f'{name}={value}')}" for name, value in carried_variables().items()),
        *("Restart=on-failure", "RestartSec=10"),
        *("# Running tasks outlive a restart of the scheduler.", "KillMode=process", ""),
        *("[Install]", "WantedBy=default.target", ""),
    ]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    install = [["daemon-reload"], ["enable", _UNIT], ["restart", _UNIT]]
    steps = [["disable", "--now", _UNIT], ["daemon-reload"]] if undo else install
    return Service(
        manager="systemd",
        files=[ServiceFile(path=str(folder / _UNIT), content="\n".join(lines))],
        commands=[["systemctl", "--user", *step] for step in steps],
    )


def _launchd(undo: bool) -> Service:
    path = Path.home() / "Library" / "LaunchAgents" / f"{NAME}.plist"
    agent = {
        "Label": NAME,
        "ProgramArguments": _serve_command(sys.executable),
        "EnvironmentVariables": carried_variables(),
        "RunAtLoad": True,
        "KeepAlive": True,
        "AbandonProcessGroup": True,
        "StandardErrorPath": str(data_dir() / "schedules.log"),
    }
    domain = f"gui/{system.user_id()}"
    commands = [["launchctl", "bootout", f"{domain}/{NAME}"], ["launchctl", "bootstrap", domain, str(path)]]
    return Service(
        manager="launchd",
        files=[ServiceFile(path=str(path), content=plistlib.dumps(agent).decode())],
        commands=commands[:1] if undo else commands,
    )


_WINDOWS_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>aahub schedules and watches</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>10</Count></RestartOnFailure>
  </Settings>
  <Actions Context="User">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


def _windows_task(undo: bool) -> Service:
    definition, env_file = data_dir() / f"{NAME}.xml", data_dir() / f"{NAME}.env"  # a task has no variables
    windowless = Path(sys.executable).with_name("pythonw.exe")
    program, *arguments = _serve_command(str(windowless) if windowless.exists() else sys.executable, env_file)
    user = "\\".join(filter(None, (os.environ.get("USERDOMAIN"), getpass.getuser())))
    xml = _WINDOWS_TASK.format(
        user=escape(user), program=escape(program), arguments=escape(subprocess.list2cmdline(arguments))
    )
    variables = "".join(f'{name}="{value}"\n' for name, value in carried_variables().items())
    install = [["/End"], ["/Create", "/F", "/XML", str(definition)], ["/Run"]]
    return Service(
        manager="schtasks",
        files=[
            ServiceFile(path=str(definition), content=xml),
            ServiceFile(path=str(env_file), content=variables),
        ],
        commands=[
            ["schtasks", *step, "/TN", NAME] for step in ([["/End"], ["/Delete", "/F"]] if undo else install)
        ],
    )


def is_installed(service: Service) -> bool:
    return Path(service.files[0].path).exists()


def install(service: Service) -> Service:
    """If the manager refuses, the files are put back as they were."""
    _prepare(service)
    private_dir()
    paths = [Path(file.path) for file in service.files]
    before = {path: path.read_bytes() for path in paths if path.exists()}
    try:
        for path, file in zip(paths, service.files, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, file.content.encode("utf-16" if path.suffix == ".xml" else "utf-8"))
        for command in service.commands:
            _run(command, recovery=f"Nothing was installed. {_WITHOUT_A_MANAGER}")
    except BaseException:
        for path in paths:
            if path in before:
                write_atomically(path, before[path])
            else:
                path.unlink(missing_ok=True)
        raise
    return replace(service, applied=True)


def uninstall(service: Service) -> Service:
    """The schedules stay, and running tasks go on."""
    if not is_installed(service):
        return service
    _prepare(service)
    for command in service.commands:
        if "daemon-reload" in command:  # it has to find the unit gone
            Path(service.files[0].path).unlink(missing_ok=True)
        _run(command, recovery=f"Stop the service yourself, and delete {service.files[0].path}.")
    for file in service.files:
        Path(file.path).unlink(missing_ok=True)
    return replace(service, applied=True)


def _prepare(service: Service) -> None:
    refuse_inside_a_task("install or remove the schedule service")
    program = service.commands[0][0]
    if shutil.which(program) is None:
        raise HubError(f"This machine has no {program}.", recovery=_WITHOUT_A_MANAGER, error_class="service")


def _run(command: list[str], *, recovery: str) -> None:
    try:
        done = _run_settled(command)
    except subprocess.TimeoutExpired:
        reason = "it did not answer"
    else:
        if done.returncode == 0 or _MAY_FAIL.intersection(command):
            return
        reason = (
            one_line((done.stderr or done.stdout).decode(errors="replace"), 300) or f"exit {done.returncode}"
        )
    raise HubError(
        f"`{' '.join(command)}` failed: {reason.rstrip('.')}.", recovery=recovery, error_class="service"
    )


def _run_settled(command: list[str]) -> "subprocess.CompletedProcess[bytes]":
    """launchd refuses to load an agent while its last copy is still stopping."""
    tries = 5 if "bootstrap" in command else 1
    while True:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False
        )
        tries -= 1
        if done.returncode == 0 or not tries:
            return done
        time.sleep(1)
