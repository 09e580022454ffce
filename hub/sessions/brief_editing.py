"""The user's own changes to a brief."""

import os
import subprocess

from briefs.parse import parse
from briefs.redact import redact
from briefs.render import is_statement, with_items
from hub.config.editor import find_editor
from hub.config.files import read_user_file, write_atomically
from hub.config.paths import private_dir
from hub.sessions.brief_files import LARGEST_BRIEF
from schemas.brief import Brief
from schemas.errors import HubError


def edited_brief(text: str, before: Brief) -> Brief:
    """What the user has just added with no label is theirs, and is labelled so."""

    found: dict[str, str] = {}
    brief = parse(redact(text, found), strict=False, unlabelled="user_facts")
    brief.warnings = [*before.warnings, *(["A secret in your edit was redacted."] if found else [])]
    brief.omitted = before.omitted
    return with_items(brief, brief.items)


def edit_in_editor(text: str) -> str:

    editor = find_editor()
    path = private_dir("drafts") / f"brief-{os.urandom(3).hex()}.md"
    write_atomically(path, text)
    try:
        if code := subprocess.run([*editor, str(path)], check=False).returncode:
            raise HubError(f"The editor exited {code}.", recovery="")
        return read_user_file(path, what="brief", limit=LARGEST_BRIEF)
    finally:
        path.unlink(missing_ok=True)


def retargeted(changed: Brief, old: Brief, new: Brief, label: str) -> Brief:
    """`changed` is the user's version of `old`, and `new` was made for the agent called `label`.

    Only aahub's own sentences about the reader are swapped, so nothing that the user took out comes back.
    """
    stale = [item for item in old.items if item not in new.items and is_statement(item)]
    fresh = [
        item for item in new.items if item not in old.items and is_statement(item) and label in item.text
    ]
    return with_items(changed, [*(item for item in changed.items if item not in stale), *fresh])
