import json

from hub.sessions.reading import read_session
from schemas.transcript import is_prompt
from tests.sessions.records import of_kind, said


def test_every_sample_meets_its_expectations(samples):
    expectations = json.loads((samples / "expected.json").read_text(encoding="utf-8"))
    assert expectations
    for name, expected in expectations.items():
        transcript = read_session(name, samples)
        typed = "\n".join(said(transcript))
        assert {
            "agent": transcript.agent,
            "human_turns": sum(entry.author == "human" and is_prompt(entry) for entry in transcript.entries),
            "human": [piece for piece in expected["human"] if piece in typed],
            "rules": [piece for piece in expected["rules"] if piece in typed],
            "not_human": [piece for piece in expected["not_human"] if piece not in typed],
        } == expected, name
        assert transcript.warnings == [], name
        assert transcript.is_subagent == ("subagent" in name), name


def test_no_text_that_no_person_typed_is_the_users(samples):
    for folder in (samples / "takeover", samples / "faults"):
        for expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")):
            typed = "\n".join(said(read_session(expected["file"], folder)))
            assert [piece for piece in expected.get("not_human", ()) if piece in typed] == []
            assert [piece for piece in expected.get("rules", ()) if piece not in typed] == []


def test_samples_carry_what_a_brief_needs(samples):
    assert of_kind(read_session("codex/standing-rules.jsonl", samples), "error")[0].error_class == "quota"
    planned = read_session("claude-code/starts-with-plan.jsonl", samples)
    assert of_kind(planned, "plan")[0].text.startswith("# Plan: Update Multi-Session")
    attached = read_session("codex/desktop-attachments.jsonl", samples)
    assert next(entry.attachments for entry in attached.entries if entry.attachments) == ["image (2).png"]
    summary = of_kind(read_session("claude-code/ends-in-compaction.jsonl", samples), "summary")[0]
    assert "chronologically" not in summary.text and "Please continue" not in summary.text
