import json

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.runtime import connection
from hub.serve.rpc_lines import COMMANDS, parse_command
from hub.store import tasks as store
from hub.tasks.control import get_task
from schemas.errors import HubError
from tests.runtime.rpc_client import talk
from tests.support import Hang, Shell, Wait


def test_every_command_in_one_session(hub, model, sandbox):
    wait, hang = Wait(), Hang("Half")
    model.script(Shell("touch a"), wait, "First.", "Steered.", hang, "A summary.", "Last.")

    async def script(client):
        client.send("start", prompt="Go")
        interrupt = await client.until("interrupt")
        client.send("decide", id="nope", decision="approve")
        assert interrupt["id"] in (await client.until("notice"))["text"]
        client.send("decide", id=interrupt["id"], decision="edit", edited_args={"command": "touch b"})
        await anyio.to_thread.run_sync(wait.reached.wait, 60)
        client.send("steer", prompt="Also this")
        client.send("list")
        assert [thread["title"] for thread in (await client.until("threads"))["threads"]] == ["Go"]
        wait.release()
        assert (await client.until("turn_end"))["result"] == "Steered."
        client.send("continue", prompt="Hang")
        await client.until("token")
        client.send("abort")
        assert (await client.until("turn_end"))["error"]["class"] == "cancelled"
        client.send("compact")
        client.send("context")
        assert (await client.until("context"))["compactions"][0]["summary"] == "A summary."
        client.send("continue", prompt="Finish")

    code, output = talk(sandbox, script)
    assert code == 0 and (sandbox.project / "b").exists() and not (sandbox.project / "a").exists()
    ends = [line for line in output if line["type"] in ("done", "error")]
    assert [end.get("result", end["type"]) for end in ends] == ["Steered.", "error", "", "Last."]
    tasks = [get_task(end["task"]) for end in ends]
    assert [task.previous for task in tasks] == [None, *(task.id for task in tasks[:-1])]
    assert len({task.session_id for task in tasks}) == 1


def test_a_task_ends_while_the_input_is_open_and_always_outlasts_it(hub, model, sandbox):
    model.script(Shell("echo x >> a"), "One.", Shell("echo x >> a"), "Two.")

    async def script(client):
        client.send("start")
        await client.until("done")
        client.send("continue", prompt="Go")
        await client.until("interrupt")
        client.send("decide", decision="approve", always=True)
        assert (await client.until("done"))["result"] == "One."
        client.send("steer", prompt="Again")
        assert (await client.until("done"))["result"] == "Two."

    code, output = talk(sandbox, script)
    assert code == 0 and sandbox.read("a") == "x\nx\n" and model.last.texts("user") == ["Go", "Again"]
    assert len({line["session_id"] for line in output if line["type"] == "started"}) == 1


@pytest.mark.parametrize("command", ["abort", "steer"])
def test_a_command_reaches_a_turn_whose_task_is_still_starting(hub, model, sandbox, monkeypatch, command):
    connect = connection.connect

    async def script(client):
        async def connect_slowly(choice):
            client.send(command, **({"prompt": "Also this"} if command == "steer" else {}))
            client.send("list")
            await client.until("threads")
            connected.set()
            return await connect(choice)

        connected = anyio.Event()
        monkeypatch.setattr(connection, "connect", connect_slowly)
        client.send("start", prompt="Go")
        await connected.wait()

    code, _ = talk(sandbox, script)
    expected = (130, []) if command == "abort" else (0, ["Go\n\nAlso this"])
    assert (code, [request.user_text for request in model.requests]) == expected


def test_a_new_start_ends_the_session_and_can_resume(hub, model, sandbox):
    async def script(client):
        client.send("continue", prompt="Too early")
        client.send("start", prompt="x", resume="nothing")
        assert (await client.until("error"))["error"]["class"] == "unknown_session"
        client.send("start", prompt="One")
        thread = (await client.until("started"))["session_id"]
        client.send("start", resume=thread)
        client.send("continue", prompt="Two")

    code, output = talk(sandbox, script)
    assert code == 0 and "no session" in output[0]["text"] and model.last.texts("user") == ["One", "Two"]
    assert len({line["task"] for line in output if line["type"] == "done"}) == 3


def test_the_record_of_a_takeover_is_for_the_first_session_alone(hub, sandbox):
    async def script(client):
        client.send("start", prompt="One")
        client.send("start", prompt="Two")

    _, output = talk(sandbox, script, record=(record := str(sandbox.tmp / "record.md")))
    done = [line["task"] for line in output if line["type"] == "done"]
    assert [store.spec_of(task).record for task in done] == [record, None]


def test_an_approval_after_the_end_of_input_is_denied(hub, model, sandbox):
    model.script(Shell("touch a"))

    async def script(client):
        client.send("start", prompt="Go")

    code, output = talk(sandbox, script)
    assert code == 4 and output[-1]["error"]["class"] == "denied" and not (sandbox.project / "a").exists()


@pytest.mark.slow
def test_the_command_answers_bad_lines_and_finishes_the_turn_at_the_end_of_input(hub, sandbox):
    bad = [
        b"not json",
        b"[]",
        b'{"type":"x"}',
        b'{"type":"session.start","prompt":1}',
        b"\xff",
        b"x" * 9_000_000,
    ]
    lines = b"\r\n".join([*bad, b"", b'{"type":"session.start","prompt":"Go \\ud800"}'])
    events = sandbox.aahub("chat", "--mode", "rpc", input=lines).ok().events
    assert [event["type"] for event in events[:7]] == ["notice"] * 6 + ["started"]
    assert (events[-1]["type"], events[-1]["result"]) == ("done", "Done.")


VALUES = st.none() | st.integers() | st.text(max_size=5) | st.lists(st.booleans(), max_size=2)
FIELDS = st.dictionaries(st.sampled_from(["prompt", "id", "decision", "edited_args", "x"]), VALUES)


@given(
    st.binary(max_size=30)
    | st.builds(
        lambda kind, more: json.dumps({"type": kind, **more}).encode(),
        st.sampled_from(list(COMMANDS)),
        FIELDS,
    )
)
def test_any_line_is_a_command_or_a_clear_error(line):
    try:
        assert parse_command(line).type in COMMANDS
    except HubError as error:
        assert str(error).startswith("A line was ignored: ")
