"""`aahub brief` into a pipe or a file, without the command-line parser, which takes longer to load than
the brief takes to make. Anything unusual, a failure included, is left to the full command.
"""

import gc
import os
import sys
from pathlib import Path

_WITH_VALUE = {"--for", "--from-turn", "--budget", "-o", "--output"}
_SWITCHES = {"--keep-paths", "--json"}


def try_plain_brief(arguments: list[str]) -> bool:
    """`arguments` follow `brief`. False means that nothing was printed or written."""
    given = _read(arguments)
    if given is None or (sys.stdout.isatty() and "-o" not in given):
        return False
    gc.disable()  # nearly all that is made lives until the process ends
    try:
        output, notes = _make(given)
    except Exception:
        gc.enable()
        return False
    try:
        for stream, text in ((sys.stdout, output), (sys.stderr, notes)):
            stream.buffer.write(text.encode("utf-8", "replace"))
            stream.flush()
    except BrokenPipeError:  # the reader has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()
    return True


def _read(arguments: list[str]) -> dict[str, str] | None:
    given: dict[str, str] = {}
    words = iter(arguments)
    for word in words:
        if word in _WITH_VALUE:
            name, value = word.replace("--output", "-o"), next(words, "-")
        else:
            name, value = (word, "") if word in _SWITCHES else ("ref", word)
        is_number = value.isascii() and value.isdigit()
        if name in given or value.startswith("-") or (name in ("--budget", "--from-turn") and not is_number):
            return None
        given[name] = value
    return None if given.get("ref") == "check" else given


def _make(given: dict[str, str]) -> tuple[str, str]:
    from briefs.options import DEFAULT_BUDGET, BriefOptions
    from hub.sessions.brief_files import save_brief
    from hub.sessions.briefing import make_brief
    from schemas.codec import to_json
    from schemas.text import printable

    options = BriefOptions(
        target=given.get("--for"),
        from_turn=int(given["--from-turn"]) if "--from-turn" in given else None,
        budget=int(given.get("--budget", DEFAULT_BUDGET)),
        keep_paths="--keep-paths" in given,
    )
    notes: list[str] = []
    brief = make_brief(given.get("ref"), Path.cwd(), options, on_choice=notes.append)
    if "-o" in given:
        notes.append(save_brief(brief, Path(given["-o"]), ref=given.get("ref")))
    if "--json" in given:
        output = f"{to_json(brief)}\n"
    else:
        output = "" if "-o" in given else brief.markdown
        notes += [f"warning: {warning}" for warning in brief.warnings]
    return output, "".join(f"{printable(note)}\n" for note in notes)
