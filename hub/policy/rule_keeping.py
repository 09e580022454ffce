"""Adding, removing and trusting kept rules, which only the user may do."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from adapters.registry import CLIS
from hub.config.files import read_user_file, write_atomically
from hub.config.locks import changing
from hub.config.secrets import without_secrets
from hub.policy.kept_rules import MAX_RULES, MAX_SHARED_BYTES, Stored, new_rule, rules_in, shared_in, stored
from hub.policy.policy_file import deny_rule
from hub.policy.project_files import describe, read_content
from hub.policy.rule_files import (
    SHARED_NAME,
    checkout_top,
    folders_over,
    own_file,
    project_folder,
    shared_files,
)
from hub.policy.trust import grant
from hub.task_marker import refuse_inside_a_task
from schemas.errors import HubError, usage_error
from schemas.ids import BUILT_IN
from schemas.rules import KeptRule, Scope
from schemas.text import one_line, well_formed


@dataclass(slots=True)
class SharedChanges:
    """How the project's file differs from what the user last agreed to."""

    new: list[KeptRule]
    gone: list[KeptRule]

    def __bool__(self) -> bool:
        return bool(self.new or self.gone)


def add_rule(
    text: str, cwd: Path, *, scope: Scope = "project", deny: Sequence[str] = (), source: str | None = None
) -> KeptRule:
    """The same words again make no second rule: they add their patterns to the first."""
    refuse_an_agent("add a rule")
    folder = None if scope == "global" else _project(cwd)
    for pattern in deny:
        _refuse_a_likely_slip(pattern.strip(), cwd)
    try:
        text = new_rule(text, scope).text
    except ValueError as error:
        recovery = 'Say it in a sentence or two, such as "Never edit the lockfile".'
        raise usage_error(f"This cannot be kept: {error}.", recovery) from None
    if scope == "shared" and without_secrets(text) != text:
        raise HubError("This rule seems to hold a secret.", recovery="Take it out, or leave out --shared.")
    with _changing() as rules:
        same = [each for each in rules if (each[0], each[1].scope, each[1].text) == (folder, scope, text)]
        if not same and len(rules_in(cwd)) >= MAX_RULES:
            raise HubError(
                f"{MAX_RULES} rules hold here already, which is the limit.",
                recovery="Remove some with `aahub rules remove ID`.",
            )
        patterns = [*(pattern for _, old in same for pattern in old.deny), *map(str.strip, deny)]
        rule = new_rule(text, scope, patterns, SHARED_NAME if scope == "shared" else source)
        replaced = [old for _, old in same]
        if scope == "shared":
            _rewrite_shared(cwd, replaced, rule)
        rules[:] = [each for each in rules if each not in same] + [(folder, rule)]
    if scope == "shared":
        _trust_file_if_agreed(cwd)
    return rule


def remove_rule(rule_id: str, cwd: Path) -> KeptRule:
    """`rule_id` may be the start of an id."""
    refuse_an_agent("remove a rule")
    start = rule_id.strip().lower()
    with _changing() as rules:
        found = {rule.id: rule for rule in rules_in(cwd, strict=True) if start and rule.id.startswith(start)}
        if len(found) != 1:
            raise HubError(
                f"{'Several rules' if found else 'No rule'} here {'have' if found else 'has'} an id that "
                f"starts with `{one_line(rule_id, 40)}`.",
                recovery="`aahub rules` lists the ids. A project's rule is removed in that project.",
                error_class="not_found",
            )
        (rule,) = found.values()
        if rule.scope == "shared":
            _rewrite_shared(cwd, [rule], None)
        here = {None, *folders_over(str(cwd))}
        rules[:] = [(folder, each) for folder, each in rules if not (each.id == rule.id and folder in here)]
    if rule.scope == "shared":
        _trust_file_if_agreed(cwd)
    return rule


def shared_changes(cwd: Path) -> SharedChanges:
    present = {rule.id: rule for path in shared_files(str(cwd)) for rule in shared_in(Path(path))}
    agreed = {rule.id: rule for rule in _agreed_in(cwd)}
    return SharedChanges(
        [rule for rule in present.values() if rule.id not in agreed],
        [rule for rule in agreed.values() if rule.id not in present],
    )


def agree_to(changes: SharedChanges, cwd: Path) -> None:
    """The user's own file gets a copy, so that no later edit of the project's adds or lifts a rule."""
    refuse_an_agent("agree to a change of rules")
    project = project_folder(str(cwd))
    ids = {rule.id for rule in (*changes.gone, *changes.new)}
    with _changing() as rules:
        rules[:] = [(folder, rule) for folder, rule in rules if not (folder == project and rule.id in ids)]
        rules += [(project, rule) for rule in changes.new]


def forget_shared(cwd: Path) -> None:
    if agreed := _agreed_in(cwd):
        agree_to(SharedChanges([], agreed), cwd)


def refuse_an_agent(action: str) -> None:
    refuse_inside_a_task(action)
    if agent := next((each for each in CLIS if os.environ.get(each.shell_marker)), None):
        raise HubError(
            f"Only the user can {action}, and this command was started inside {agent.label}.",
            recovery="If you typed it after `!`, aahub cannot tell that from the agent's own commands. "
            "Run it in a terminal of your own.",
            error_class="denied",
        )


def _agreed_in(cwd: Path) -> list[KeptRule]:
    project = project_folder(str(cwd))
    return [rule for folder, rule in stored() if folder == project and rule.scope == "shared"]


def _refuse_a_likely_slip(pattern: str, cwd: Path) -> None:
    """Each of these names a command that nobody runs, so the rule would silently protect nothing."""
    if deny_rule(pattern).tool != "execute" or pattern.startswith("execute:"):
        return
    path = cwd / pattern
    is_program = shutil.which(pattern) or (os.path.isfile(path) and os.access(path, os.X_OK))  # noqa: PTH113
    is_named_like_a_file = re.fullmatch(r"\S*(?:\.[a-z]\w*|/\**)", pattern)
    if is_named_like_a_file and not is_program:
        meant = f"'edit_file:{pattern}' against changes, or 'read_file:{pattern}' against reading"
    elif pattern.endswith(":*") and " run " not in pattern:  # as Claude Code writes it; `test:*` are scripts
        meant = f"'{pattern[:-2]} *'"
    else:
        return
    raise usage_error(
        f"The deny pattern {pattern!r} would be taken for a command of just that name.",
        f"Write {meant}. If you do mean that command, write 'execute:{pattern}'.",
    )


def _project(cwd: Path) -> str:
    folder = project_folder(str(cwd))
    if Path(os.path.realpath(Path.home())).is_relative_to(folder):
        raise usage_error(
            f"{folder} is not a project.", "Go to the project, or add --global for all projects."
        )
    return folder


@contextmanager
def _changing() -> Iterator[list[Stored]]:
    with changing("rules", "the rules", patience=10):
        rules = stored()
        yield rules
        entries = [
            {
                "text": rule.text,
                "scope": rule.scope,
                "folder": folder,
                "deny": rule.deny,
                "source": rule.source,
            }
            for folder, rule in rules
        ]
        text = json.dumps({"rules": entries}, indent=2, ensure_ascii=False)
        path = Path(own_file())
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, f"{text if well_formed(text) == text else json.dumps({'rules': entries})}\n")


def _shared_file(cwd: Path) -> Path:
    top = Path(checkout_top(str(cwd)) or os.path.realpath(cwd))
    if not (top / SHARED_NAME).resolve().is_relative_to(top):
        raise HubError(
            f"{top / SHARED_NAME} leads out of the project.",
            recovery="Replace the link with a file.",
            error_class="untrusted",
        )
    return top / SHARED_NAME


def _rewrite_shared(cwd: Path, old: Sequence[KeptRule], new: KeptRule | None) -> None:
    """Comments and the other rules stay."""
    import tomlkit
    from tomlkit.items import AoT

    path = _shared_file(cwd)
    if not (path.exists() or new):
        return
    present = shared_in(path) if path.exists() else []
    text = read_user_file(path, what="file of rules", limit=MAX_SHARED_BYTES) if path.exists() else ""
    document = tomlkit.parse(text)
    key = next((key for key in document if key.lower() == "rules"), "rules")
    tables = document.setdefault(key, tomlkit.aot())
    for index, rule in reversed(list(enumerate(present))):
        if rule.id in {each.id for each in (*old, new) if each}:
            del tables[index]
    if new:
        table = tomlkit.table() if isinstance(tables, AoT) else tomlkit.inline_table()
        table.update({"text": new.text} | ({"deny": new.deny} if new.deny else {}))
        tables.append(table)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, tomlkit.dumps(document), new_mode=0o666)


def _trust_file_if_agreed(cwd: Path) -> None:
    """The user's own edit needs no review, but must not carry a colleague's past one."""
    if (path := _shared_file(cwd)).exists() and not shared_changes(cwd):
        grant(cwd, [describe(path, path.parents[1], BUILT_IN, read_content(path))])
