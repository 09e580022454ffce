import json
import os
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.child import open_child
from adapters.host import lines, system
from adapters.jsonrpc import RpcError, open_rpc
from adapters.shell import run_shell
from schemas.codec import parse_json
from schemas.errors import HubError


def split(data, size):
    splitter = lines.LineSplitter()
    found = [
        line for start in range(0, len(data), size) for line in splitter.feed(data[start : start + size])
    ]
    return [*found, *filter(None, [splitter.finish()])]


@given(st.lists(st.text()), st.integers(1, 50), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_lines_are_the_same_however_the_stream_is_cut(texts, size, ending):
    data = ending.join(json.dumps(text, ensure_ascii=False) for text in texts).encode()
    assert [parse_json(line) for line in split(data, size)] == texts


@given(st.text(st.sampled_from('a"\\\n中\x01'), min_size=1, max_size=9), st.integers(1, 300), st.booleans())
def test_a_line_past_the_limit_keeps_its_shape(monkeypatch, unit, size, escaped):
    monkeypatch.setattr(lines, "LINE_LIMIT", 1_000)
    monkeypatch.setattr(lines, "STRING_KEEP", 100)
    data = (
        json.dumps({"before": 1, "long": unit * 3_000, "after": "x"}, ensure_ascii=escaped).encode()
        + b"\n[2]\n"
    )
    first, second = map(parse_json, split(data, size))
    assert (first["before"], first["after"], second) == (1, "x", [2])
    assert first["long"].startswith(unit) and len(first["long"]) < 200


def test_a_line_that_cannot_be_shortened_is_dropped(monkeypatch):
    monkeypatch.setattr(lines, "LINE_LIMIT", 1_000)
    assert split(b"1" * 10_000 + b"\nnext\n", 64) == [b"next"]


@pytest.mark.anyio
async def test_a_command_is_cut_in_output_and_in_time_and_leaves_nothing(sandbox):
    place = {"cwd": sandbox.project, "env": sandbox.env}
    done = await run_shell(
        "seq 100000; echo oops >&2; setsid sleep 600 & exit 3", timeout=None, limit=20, **place
    )
    assert (done.exit_code, done.stderr, done.truncated) == (3, "oops\n", True)
    assert done.stdout.startswith("1\n2\n") and done.stdout.endswith("100000\n")
    late = await run_shell("trap '' TERM; sleep 600", timeout=0.2, **place)
    assert late.exit_code is None
    assert sandbox.processes() == []


PEER = """
import json, sys
def send(**message): print(json.dumps(message), flush=True)
first = json.loads(input())
print("not JSON")
send(method="told", params={"n": 1})
send(id=first["id"], method="asked")  # its ids overlap with ours
send(id=first["id"], result=json.loads(input())["result"])
send(id=json.loads(input())["id"], error={"code": 7, "message": "no"})
input()
sys.exit("it broke")
"""


@pytest.mark.anyio
async def test_requests_go_both_ways_and_a_crash_ends_the_wait(tmp_path):
    told = []

    async def answer(method, params):
        return f"answer to {method}"

    async with (
        open_child([sys.executable, "-c", PEER], label="Peer", cwd=tmp_path, env=os.environ) as child,
        open_rpc(child, on_notification=lambda *message: told.append(message), on_request=answer) as rpc,
    ):
        assert await rpc.request("first", {}) == "answer to asked"
        with pytest.raises(RpcError, match="no"):
            await rpc.request("second", {})
        with pytest.raises(HubError, match=r"(?s)Peer exited 1.*it broke"):
            await rpc.request("third", {})
    assert told == [("told", {"n": 1})]


@pytest.mark.anyio
@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs waitid")
async def test_a_killed_child_is_left_for_asyncio_to_reap(tmp_path, monkeypatch, caplog):
    waitpid, signal_group = os.waitpid, system.signal_group

    def late_waitpid(pid, options):
        if not options:  # asyncio's own, on a busy machine
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            time.sleep(0.2)
        return waitpid(pid, options)

    def signal_and_pause(pid, force):
        signal_group(pid, force=force)
        time.sleep(0.1)

    monkeypatch.setattr(os, "waitpid", late_waitpid)
    monkeypatch.setattr(system, "signal_group", signal_and_pause)
    stubborn = ["sh", "-c", "trap '' TERM; echo up; exec sleep 100"]
    async with open_child(stubborn, label="Peer", cwd=tmp_path, env=os.environ) as child:
        await child.read_line()
    assert child.process.returncode == -9 and "Unknown child" not in caplog.text
