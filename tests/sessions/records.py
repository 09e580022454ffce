"""Short ways to write the CLIs' records and to look at a Transcript."""

import json
from pathlib import Path

STORED = Path(__file__).parent / "stored"
REJECTION = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def stored_file(pattern):
    return next(STORED.rglob(pattern))


def said(transcript, author="human"):
    return [entry.text for entry in transcript.entries if entry.author == author and entry.text]


def of_kind(transcript, kind):
    return [entry for entry in transcript.entries if entry.kind == kind]


def work(transcript):
    """(tool, command or file names, outcome, exit code) of each call."""
    results = {entry.tool_result.call_id: entry.tool_result for entry in of_kind(transcript, "tool_result")}
    rows = []
    for call in (entry.tool_call for entry in of_kind(transcript, "tool_call")):
        result = results.get(call.id)
        subject = call.command or " ".join(Path(path).name for path in call.paths)
        rows.append((call.name, subject, result and result.outcome, result and result.exit_code))
    return rows


def tree(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def assistant(*blocks, **fields):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return {"type": "assistant", "message": {"role": "assistant", "content": content}, **fields}


def use(call_id, name, **arguments):
    return assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments})


def result(call_id, text, is_error=False, **fields):
    return user(
        [{"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": is_error}], **fields
    )


def chained(*records, cwd="/work"):
    """Claude Code records, each the child of the one before unless it names a parent."""
    parent, linked = None, []
    for index, record in enumerate(records):
        if record["type"] != "queue-operation":
            record = {"parentUuid": parent, "uuid": f"u{index}", "sessionId": "s", "cwd": cwd, **record}
            parent = record["uuid"]
        linked.append(record)
    return linked


def rollout(*lines, **meta):
    return [{"type": "session_meta", "payload": {"id": "t", "cwd": "/work", **meta}}, *lines]


def event(kind, **payload):
    return {"type": "event_msg", "payload": {"type": kind, **payload}}


def item(kind, **payload):
    return {"type": "response_item", "payload": {"type": kind, **payload}}


def function(call_id, name, arguments, output):
    call = item("function_call", call_id=call_id, name=name, arguments=json.dumps(arguments))
    return call, item("function_call_output", call_id=call_id, output=output)


def store(name, cwd, *records, day=1):
    """A Claude Code session in the test's home folder, from a day of March 2026."""
    dated = [{"timestamp": f"2026-03-{day:02}T12:00:00Z", **record} for record in records]
    return write_lines(Path.home() / f".claude/projects/p/{name}.jsonl", chained(*dated, cwd=str(cwd)))
