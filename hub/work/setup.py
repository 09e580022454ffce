"""Putting aahub into the CLIs and taking it out again: first as a plan to show, then for real."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from adapters.discovery.locating import Located, locate
from adapters.hooks.plugins import Command, Plugin
from adapters.hooks.running import failure_of
from adapters.host.system import WINDOWS
from adapters.registry import CLIS, Adapter
from hub.agents.catalog import all_adapters, find_adapter, is_installed
from hub.agents.plugins import Receipt, digest, launcher, launcher_text, receipt_for, receipts
from hub.config.accounts import environment
from hub.config.files import write_atomically
from hub.config.hook_files import last_run_file
from hub.config.locks import changing
from hub.config.paths import private_dir
from hub.config.settings import load_settings
from hub.failures import explain
from hub.policy.rule_keeping import refuse_an_agent
from hub.task_marker import refuse_inside_a_task
from schemas.errors import HubError
from schemas.setup import AgentSetup, FileChange, SetupReport


@dataclass
class _Step:
    """The work on one plugin. `shown` is its part of the report."""

    receipt: Receipt
    plugin: Plugin
    program: Located | None
    shown: AgentSetup
    commands: list[Command] = field(default_factory=list)


@dataclass
class Plan:
    report: SetupReport
    steps: list[_Step]
    removes: bool


def plan_setup(names: Sequence[str]) -> Plan:
    """For the named agents, else for each enabled CLI that is installed."""
    if WINDOWS:
        raise HubError(
            "aahub's hooks need a POSIX shell, so they cannot be set up on Windows.",
            recovery="Run aahub and the CLIs in WSL. All else works without hooks.",
            error_class="unsupported",
        )
    # Where two agents have one home, the second account names it for good, and the first only in this shell.
    chosen = sorted(_chosen(names), key=lambda adapter: bool(adapter.like))
    steps = list({step.receipt.path: step for step in map(_installing, chosen)}.values())
    report = SetupReport(agents=[step.shown for step in steps])
    report.left_out = [] if names else _without_hooks()
    if not all(agent.error for agent in report.agents):
        report.files = _writing({launcher(): launcher_text()})
    return Plan(report, steps, removes=False)


def plan_removal(names: Sequence[str]) -> Plan:
    """Of all that was set up for these agents, or for any, in whichever home."""
    saved = receipts()
    gone = {receipt.agent for receipt in saved}  # an account may have left the settings since
    wanted = {name if name in gone else find_adapter(name).id for name in names}
    steps = [_removing(receipt) for receipt in saved if receipt.agent in wanted or not names]
    report = SetupReport(agents=[step.shown for step in steps])
    if len(steps) == len(saved) and launcher().exists():
        report.files = [FileChange(path=str(launcher()), action="remove")]
    return Plan(report, steps, removes=True)


def carry_out(plan: Plan) -> None:
    """One agent's failure goes into the report, and does not stop the others."""
    refuse_inside_a_task("change what is installed in the CLIs")
    if plan.removes:
        refuse_an_agent("remove the hooks that hold the rules")
    with changing("setup", "the CLIs' plugins", patience=120):
        if plan.report.files and not plan.removes:
            private_dir("hooks")
            write_atomically(launcher(), launcher_text())
            launcher().chmod(0o700)
        for step in plan.steps:
            try:
                if not step.shown.error:
                    (_remove if plan.removes else _install)(step)
            except (HubError, OSError) as error:
                step.shown.error = explain(error)
        if plan.removes and not receipts():
            shutil.rmtree(launcher().parent, ignore_errors=True)
    plan.report.applied = True


def _chosen(names: Sequence[str]) -> list[Adapter]:
    settings = load_settings()
    if not names:
        enabled = (each for each in all_adapters() if each.installer and settings.agent(each.id).enabled)
        if found := [adapter for adapter in enabled if _program(adapter, adapter.id)]:
            return found
        message = "No CLI was found to set up."
        if left_out := _without_hooks():
            message += f" aahub has no hooks for {', '.join(left_out)}."
        recovery = "Install one. `aahub agents` says how."
        raise HubError(message, recovery=recovery, error_class="not_installed")
    adapters = [find_adapter(name) for name in names]
    for adapter in adapters:
        if not adapter.installer:
            raise HubError(
                f"{adapter.label} has no hooks that aahub can set up.",
                recovery="Leave it out. Its tasks get your rules without them.",
                error_class="unsupported",
            )
        if not _program(adapter, adapter.id):
            recovery = f"`aahub agents show {adapter.id}` says how to install it."
            raise HubError(f"{adapter.label} was not found.", recovery=recovery, error_class="not_installed")
    return adapters


def _without_hooks() -> list[str]:
    return [cli.label for cli in CLIS if not cli.installer and is_installed(cli)]


def _program(adapter: Adapter, agent: str) -> Located | None:
    program = adapter.detect.PROGRAM
    return locate(program, os.environ, load_settings().agent(agent).path) if program else None


def _installing(adapter: Adapter) -> _Step:
    receipt = receipt_for(adapter, environment(adapter.id))
    if adapter.variables and adapter.variables.home in receipt.variables:
        receipt.agent = adapter.id
    else:
        adapter = find_adapter(adapter.cli)
    plugin = receipt.plugin()
    shown = AgentSetup(id=adapter.id, label=adapter.label)
    step = _Step(receipt, plugin, _program(adapter, adapter.id), shown)
    if foreign := _foreign_files(receipt, plugin):
        shown.error = HubError(
            f"{foreign[0]} is not as aahub wrote it, so nothing is changed in {adapter.label}.",
            recovery="Move that file away, and run `aahub setup` again.",
            error_class="config",
        ).failure
        return step
    outdated = [path for path in map(Path, receipt.digests) if path not in plugin.files]
    shown.files = _writing(plugin.files) + _deleting(receipt, outdated)
    if shown.files or not plugin.is_added:
        _add_commands(step, plugin.add)
    if plugin.switched_off:
        shown.notes.append(f"The hooks will not run until you change {plugin.switched_off}.")
    if plugin.consent and (shown.files or not plugin.has_consent):
        shown.notes.append(plugin.consent)
    return step


def _removing(receipt: Receipt) -> _Step:
    adapter, plugin = find_adapter(receipt.cli), receipt.plugin()
    shown = AgentSetup(
        id=receipt.agent, label=adapter.label + f" ({receipt.agent})" * (receipt.agent != receipt.cli)
    )
    step = _Step(receipt, plugin, _program(adapter, receipt.agent), shown)
    shown.files = _deleting(receipt, [*map(Path, receipt.digests)])
    if step.program:
        _add_commands(step, plugin.remove)
    elif plugin.remove:
        shown.notes.append(
            f"{adapter.label} was not found, so its settings in {receipt.home} still name aahub."
        )
    return step


def _add_commands(step: _Step, commands: list[Command]) -> None:
    step.commands = commands
    step.shown.commands = [_line(step, command) for command in commands]


def _line(step: _Step, command: Command) -> str:
    assert step.program
    moved = {name: value for name, value in step.receipt.variables.items() if value and name != "HOME"}
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in moved.items())
    line = variables + shlex.join([step.program.path.name, *command.arguments])
    return f"{line}  # {command.purpose}" if command.purpose else line


def _digest_of(path: Path) -> str | None:
    """None if nothing is there. aahub writes no links, so a link is someone else's."""
    if not os.path.lexists(path):
        return None
    return digest(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


def _foreign_files(receipt: Receipt, plugin: Plugin) -> list[Path]:
    wanted = {path: digest(os.fsencode(text)) for path, text in plugin.files.items()}
    beside = plugin.folder.rglob("*") if plugin.folder and not receipt.digests else ()
    return [
        path
        for path in (*wanted, *filter(Path.is_file, beside))
        if _digest_of(path) not in (None, wanted.get(path), *receipt.digests.get(str(path), ()))
    ]


def _writing(files: dict[Path, str]) -> list[FileChange]:
    return [
        FileChange(path=str(path), action="create" if found is None else "update", content=text)
        for path, text in files.items()
        if (found := _digest_of(path)) != digest(os.fsencode(text))
    ]


def _deleting(receipt: Receipt, paths: list[Path]) -> list[FileChange]:
    return [
        FileChange(path=str(path), action="remove" if found in receipt.digests[str(path)] else "leave")
        for path in paths
        if (found := _digest_of(path)) is not None
    ]


def _install(step: _Step) -> None:
    receipt, changes = step.receipt, step.shown.files
    for path, text in step.plugin.files.items():
        written = receipt.digests.get(str(path), [])
        receipt.digests[str(path)] = list(dict.fromkeys([*written, digest(os.fsencode(text))]))
    for path in (*step.plugin.files, *(folder / "inside" for folder in step.plugin.left_empty)):
        receipt.folders += [str(each) for each in path.parents if not each.exists()]
    receipt.folders = sorted(set(receipt.folders))
    receipt.save()
    if changes or step.commands:
        Path(last_run_file(receipt.agent)).unlink(missing_ok=True)
    _change_files(receipt, changes)
    _run_commands(step)


def _remove(step: _Step) -> None:
    _run_commands(step)
    _change_files(step.receipt, step.shown.files)
    for folder in reversed(step.receipt.folders):
        with suppress(OSError):  # it has other files by now
            Path(folder).rmdir()
    Path(last_run_file(step.receipt.agent)).unlink(missing_ok=True)
    step.receipt.path.unlink(missing_ok=True)


def _change_files(receipt: Receipt, changes: list[FileChange]) -> None:
    for change in changes:
        path = Path(change.path)
        if change.action == "leave":
            continue
        if _digest_of(path) not in (None, *receipt.digests[change.path]):
            raise HubError(f"{path} has changed since it was shown.", recovery="Run the command again.")
        if change.content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, os.fsencode(change.content), new_mode=0o644)


def _run_commands(step: _Step) -> None:
    for command in step.commands:
        assert step.program
        Path(step.receipt.home).mkdir(mode=0o700, parents=True, exist_ok=True)
        env = step.receipt.env(os.environ) | {"PATH": step.program.search_path}
        if failure := anyio.run(failure_of, command, step.program.command, private_dir(), env):
            raise HubError(
                f"`{_line(step, command)}` failed: {failure}",
                recovery=f"Correct that or update {step.shown.label}, then run the command again.",
                error_class="agent_error",
            )
