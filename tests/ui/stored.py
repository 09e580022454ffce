from tests.sessions.records import chained, write_lines


def store_session(sandbox, digit, *records, cwd=None):
    """A Claude Code session. A higher digit is a newer one."""
    name = f"{digit * 8}-1111-4111-8111-111111111111"
    stamp = {"sessionId": name, "timestamp": f"2026-03-0{digit}T09:00:00Z"}
    linked = chained(*(record | stamp for record in records), cwd=str(cwd or sandbox.project))
    write_lines(sandbox.home / ".claude/projects/p" / f"{name}.jsonl", linked)
