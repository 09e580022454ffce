"""Sessions on a terminal. Their text is printed as text, always indented under a label of ours."""

import shutil
import sys
from itertools import pairwise

from hub.cli.output import console
from hub.config.paths import from_home
from hub.wording.sessions import entry_body, entry_label, session_mark
from hub.wording.times import relative_time
from schemas.text import one_line, printable
from schemas.transcript import SessionSummary, Transcript

_SHORTEST_ID = 13  # a UUID that starts with its time is unique only from here on
_OUTPUT_LINES = 6
_COLOURS = {"human": "1;32", "delegator": "1;35", "model": "1;36"}


def print_sessions(sessions: list[SessionSummary], *, with_folders: bool) -> None:
    """Laid out by hand, since a Rich table takes seconds for thousands of rows."""
    ids = short_ids([one_line(session.id) for session in sessions])
    folders = {cwd: one_line(from_home(cwd or ""), 200) for cwd in {session.cwd for session in sessions}}
    rows = [["ID", "Agent", "Updated", *(["Folder"] if with_folders else []), "Title"]]
    for session, short_id in zip(sessions, ids, strict=True):
        folder = folders[session.cwd]
        shown = [folder if len(folder) <= 30 else f"…{folder[-29:]}"] if with_folders else []
        title = session_mark(session) + (session.title or "")
        rows.append([short_id, session.agent, relative_time(session.updated_at), *shown, title])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if sys.stdout.isatty():
        columns = shutil.get_terminal_size().columns
        lines = [_fitted(line, columns) for line in lines]
    print("\n".join([styled(lines[0], "1"), *lines[1:]]))


def print_transcript(transcript: Transcript, *, in_full: bool) -> None:
    """Unless `in_full`, tool output and injected text are cut to a few lines."""
    print(styled(one_line(f"{transcript.ref}  {transcript.title or ''}", 300), "1"))
    if facts := [
        fact for fact in (from_home(transcript.cwd or ""), transcript.branch, transcript.model) if fact
    ]:
        print(one_line(", ".join(facts), 300))
    turn = 0
    for entry in transcript.entries:
        if entry.turn != turn:
            turn = entry.turn
            print(styled(f"\nTurn {turn}", "1"))
        print(styled(one_line(entry_label(entry), 200), _COLOURS.get(entry.author, "2")))
        lines = printable("\n".join(entry_body(entry, transcript.cwd))).strip("\n").splitlines()
        if not in_full and entry.author in ("tool", "harness") and len(lines) > _OUTPUT_LINES + 1:
            half = _OUTPUT_LINES // 2
            lines = [
                *lines[:half],
                f"[… {len(lines) - _OUTPUT_LINES} lines; --turn shows them]",
                *lines[-half:],
            ]
        sys.stdout.writelines(f"    {line}".rstrip() + "\n" for line in lines)


def short_ids(ids: list[str]) -> list[str]:
    """A prefix of each id that no other in the list has."""
    ordered = sorted(ids)
    lengths = dict.fromkeys(ids, _SHORTEST_ID)
    for pair in pairwise(ordered):
        shared = next((i for i, (a, b) in enumerate(zip(*pair, strict=False)) if a != b), len(pair[0]))
        for session_id in pair:
            lengths[session_id] = max(lengths[session_id], shared + 2)
    return [session_id[: lengths[session_id]] for session_id in ids]


def _fitted(line: str, columns: int) -> str:
    from rich.cells import cell_len, set_cell_size

    return line if cell_len(line) <= columns else set_cell_size(line, columns - 1) + "…"


def styled(text: str, code: str) -> str:
    if not sys.stdout.isatty():
        return text
    has_colour = console().color_system not in (None, "windows") and not console().no_color
    return f"\x1b[{code}m{text}\x1b[0m" if has_colour else text
