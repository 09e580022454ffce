import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.runtime.tools.todo_file import (
    Marker,
    closing_marker,
    flip,
    flipped,
    parse_items,
    read_todos,
    tracked_id,
)
from schemas.errors import HubError
from schemas.policy import Rule
from tests.support import Call
from tests.team.helpers import child, spawn

TODO = """# Café
```
- [ ] T5. an example
```
<!--
- [ ] T5. hidden
-->
- [ ] T50. another\t
  - [x] T4. nested
* [ ] **T5.** Parse it  
    Accept: `pytest` passes
1. [ ] r2: Mend it
- [ ] no id
- [a](link)"""  # noqa: W291


def test_items_are_read_as_people_write_them():
    assert [(item.id, item.title, item.state, item.accept) for item in parse_items(TODO)] == [
        ("T50", "another", "open", ""),
        ("T4", "nested", "done", ""),
        ("T5", "Parse it", "open", "`pytest` passes"),
        ("R2", "Mend it", "open", ""),
        ("", "no id", "open", ""),
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")],
)
def test_a_flip_changes_no_other_byte(tmp_path, newline, bom, encoding):
    def saved(text):
        return bom + text.replace("\n", newline).encode(encoding)

    path = tmp_path / "TODO.md"
    path.write_bytes(saved(TODO))
    flip(tmp_path, Marker("T5", "blocked", "no key\n(yet)"))
    blocked = TODO.replace("[ ] **T5.** Parse it", "[!] **T5.** Parse it (blocked: no key (yet))")
    assert path.read_bytes() == saved(blocked)
    flip(tmp_path, Marker("T5", "blocked", "没有"))
    flip(tmp_path, Marker("T5", "done"))
    assert path.read_bytes() == saved(TODO.replace("[ ] **T5", "[x] **T5"))


def test_writers_at_once_lose_no_tick(tmp_path):
    (tmp_path / "TODO.md").write_text("".join(f"- [ ] T{n}. x\n" for n in range(16)), encoding="utf-8")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: flip(tmp_path, Marker(f"T{n}", "done")), range(16)))
    assert [item.state for item in read_todos(tmp_path)] == ["done"] * 16


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"- [ ] T1. a\n- [ ] T1. b", "2 open items"),
        (b"- [ ] T2.", "no item T1"),
        (b"a\0\0\0\0b", "not text"),
    ],
)
def test_what_cannot_be_flipped_is_left_alone(tmp_path, content, problem):
    (tmp_path / "TODO.md").write_bytes(content)
    with pytest.raises(HubError, match=problem):
        flip(tmp_path, Marker("T1", "done"))
    assert (tmp_path / "TODO.md").read_bytes() == content


@pytest.mark.parametrize(
    ("reply", "marker"),
    [
        ("Wrote it.\n\n**DONE: T5**\n", Marker("T5", "done")),
        ("All good. DONE: R2.", Marker("R2", "done")),
        ("```\nDONE: T5\n```", Marker("T5", "done")),
        ("BLOCKED: T5 — no key", Marker("T5", "blocked", "no key")),
        ("BLOCKED: T5 - so no DONE: T5", Marker("T5", "blocked", "so no DONE: T5")),
        ("DONE: T5\nBut one test fails.", None),
        ("NOT DONE: T5", None),
        ("DONE: T5 is what I cannot say", None),
        ("", None),
    ],
)
def test_only_a_closing_marker_counts(reply, marker):
    assert closing_marker(reply) == marker


def test_only_a_leading_id_is_tracked():
    assert list(map(tracked_id, ["T5: a", " r2: b", "See T5: c", "T5 d"])) == ["T5", "R2", None, None]


NOISE = st.lists(st.sampled_from([*"\n\r -[]x!()`*.é", "T1", "T2", "- [ ] ", "<!--", " (blocked: "])).map(
    "".join
)


@given(NOISE, NOISE, st.text(max_size=20))
def test_blocking_and_then_ticking_changes_one_character(before, after, why):
    text = f"{before}\n- [ ] T7. title\n{after}"
    items = [item for item in parse_items(text) if item.id == "T7"]
    if not items:  # the noise has opened a block of code or a comment
        return
    done = flipped(flipped(text, Marker("T7", "blocked", why)), Marker("T7", "done"))
    assert done == f"{before}\n- [x] T7. title\n{after}"


def test_replies_flip_their_own_boxes_with_no_model_step(hub, model, sandbox):
    hub.set("team.max_running", 0)
    sandbox.write("TODO.md", "".join(f"- [ ] T{n}. job\n  accept: check {n}\n" for n in range(1, 7)))
    replies = {"T1: a": "DONE: T1", "T2: b": "DONE: T2", "T3: c": "BLOCKED: T3 — no key"}
    replies |= {"T4: d": "DONE: T5", "Untracked": "DONE: T6"}
    scripts = [child(model, prompt, reply) for prompt, reply in replies.items()]
    parent = model.script([spawn("coder", prompt) for prompt in replies])
    hub.run(role="orchestrator", access="ask")
    states = [item.state for item in read_todos(sandbox.project)]
    assert states == ["done", "done", "blocked", "open", "open", "open"]
    assert (
        "accept: check 1" in scripts[0].requests[0].user_text
        and "T4 is not ticked" in parent.requests[-1].text
    )


@pytest.mark.parametrize(
    "limits", [{"access": "read"}, {"rules": [Rule(tool="edit_file", match="TODO.md", decision="deny")]}]
)
def test_no_box_is_flipped_where_writing_is_refused(hub, model, sandbox, limits):
    sandbox.write("TODO.md", "- [ ] T1. job\n")
    child(model, "T1: a", "DONE: T1")
    model.script([Call("todo_done", {"id": "T1"}), spawn("coder", "T1: a")])
    assert hub.run(role="orchestrator", **limits).changed_files == []
    assert "T1 is not ticked: " in model.last.user_text


def test_the_three_tools(hub, sandbox):
    sandbox.write("TODO.md", "- [ ] T1. a\n- [ ] T2. b\n  accept: c\n")
    *_, missing, listing = hub.results(
        Call("todo_done", {"id": "t1"}),
        Call("todo_block", {"id": "T2", "reason": "later"}),
        Call("todo_done", {"id": "T3"}),
        Call("todos_open"),
    )
    assert "no item T3" in missing and listing == "[!] T2. b (blocked: later)\n  accept: c\n1 of 2 done."
