import json

from adapters.codex.sessions import find


def test_a_thread_that_codex_named_after_a_briefs_header_is_left_without_that_name(tmp_path):
    names = {
        "01a2aca4-8abb-7da3-8793-fac654724a1a": "Fix the parser",
        "01a2aca4-8abb-7da3-8793-fac654724a1b": "source: aahub kind: agent-task-brief schema_version: 1 se…",
    }
    day = tmp_path / "sessions/2026/03/02"
    day.mkdir(parents=True)
    for thread in names:
        (day / f"rollout-2026-03-02T09-00-00-{thread}.jsonl").write_text("{}\n", encoding="utf-8")
    index = "".join(json.dumps({"id": thread, "thread_name": name}) + "\n" for thread, name in names.items())
    (tmp_path / "session_index.jsonl").write_text(index, encoding="utf-8")
    found = sorted(find({"CODEX_HOME": str(tmp_path)}, []), key=lambda session: session.id)
    assert [session.title for session in found] == ["Fix the parser", None]
