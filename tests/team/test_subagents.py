import anyio
import pytest

from hub.runtime.team.member import BUDGET_NOTICES
from hub.store import tasks as store
from hub.store.threads import list_threads
from hub.tasks.control import answer
from schemas.policy import Decision, Rule
from schemas.task import PromptPart
from schemas.tools import ToolCall
from tests.runtime import long_chat
from tests.runtime.growth import assert_only_grows
from tests.support import Call, Fail, Hang, Reply, Shell, Usage, Wait, Write, wait_until
from tests.team.helpers import child, children, finish, said, spawn, until, write_role

LEAD = {"role": "orchestrator"}


def test_a_child_is_a_task_whose_reply_wakes_its_parent(hub, model, sandbox):
    wait = Wait()
    coder = child(model, "Make a", wait, Write("a.txt", "a"), "Made a.")
    parent = model.script(spawn("coder", "Make a"), lambda _: (wait.release(), "Started.")[1], "All made.")
    task = hub.run("Build the exporter. Never use tabs.", **LEAD)

    made = children()["coder#1"]
    assert (task.result, task.changed_files) == ("All made.", ["a.txt"])
    assert (made.parent, made.status, made.prompt, made.result) == (task.id, "succeeded", "Make a", "Made a.")
    assert (made.usage.input_tokens, task.usage.input_tokens) == (200, 500)
    _, during, woken = parent.requests
    assert during.tool_results[0].startswith("Spawned coder#1.\n\n[Subagents at work")
    assert woken.text.count("Made a.") == 1 and woken.text.count("Subagents at work") == 1
    assert_only_grows(parent.requests)
    assert_only_grows(coder.requests)
    rows = [event.subagents[0] for event in hub.of_type("subagents")]
    assert list(dict.fromkeys(row.status for row in rows)) == ["queued", "running", "succeeded"]
    assert "write_file a.txt" in [row.activity for row in rows]

    first = coder.requests[0]
    assert first.system.startswith("You are the coder") and "README.md" in first.user_text
    ((_, parts),) = store.prompts(made.id)
    spoken = [(part.author, part.text) for part in parts if part.author != "harness"]
    assert spoken == [("human", "Never use tabs."), ("delegator", "Make a")]
    assert [(info.title, info.role) for info in list_threads() if info.is_subagent] == [
        ("coder#1: Make a", "coder")
    ]


def test_replies_in_the_middle_of_a_turn_come_once_and_are_capped(hub, model):
    hub.set("team.max_running", 0)
    child(model, "Long", "Start. " + "x" * 20_000 + " The end.")
    child(model, "Short", "A short reply.")
    child(model, "Broken", Fail(400))

    def after_all_ended(_):
        wait_until(lambda: not any(task.is_live for task in children().values()))
        return "Still waiting."

    jobs = [spawn("coder", job) for job in ("Long", "Short", "Broken")]
    parent = model.script(jobs, after_all_ended)
    assert hub.run(**LEAD).error is None
    text = parent.requests[-1].user_text
    assert [text.count(mark) for mark in ("The end.", "A short reply.", "[coder#3 failed")] == [1, 1, 1]
    assert 7_500 < text.count("x") < 8_000 and f"aahub tasks show {children()['coder#1'].id}" in text


def test_the_cap_queues_in_order_and_a_change_applies_while_idle(hub, model):
    waits = [Wait() for _ in range(3)]
    for number, wait in enumerate(waits):
        child(model, f"Job {number}", wait)
    model.script([spawn("coder", f"Job {number}") for number in range(3)])

    def statuses():
        return [task.status for _, task in sorted(children().items())]

    async def drive(conversation):
        await conversation.send(said("Go"))
        await until(waits[0].reached.is_set)
        assert statuses() == ["running", "queued", "queued"]
        hub.set("team.max_running", 2)
        await until(waits[1].reached.is_set)
        assert statuses() == ["running", "running", "queued"]
        waits[0].release()
        await until(waits[2].reached.is_set)

    hub.chat(drive, **LEAD)
    assert statuses() == ["succeeded", "cancelled", "cancelled"]


def test_abort_stops_a_running_and_a_queued_child(hub, model):
    hang = Hang()
    child(model, "First", hang)
    second = child(model, "Second", "Never.")
    aborts = [Call("abort", {"handle": name}) for name in ("coder#2", "Coder#1", "coder#1", "x#9")]
    parent = model.script(
        [spawn("coder", "First"), spawn("coder", "Second")],
        lambda _: (hang.reached.wait(60), [*aborts, Call("list")])[1],
        "Stopped them.",
    )
    assert hub.run(**LEAD).result == "Stopped them."
    *_, again, unknown, listing = parent.requests[-1].tool_results
    assert "has ended already" in again and "no subagent's handle" in unknown
    assert listing == "coder#1 cancelled: First\ncoder#2 cancelled: Second" and not second.requests


def test_a_call_that_is_approved_as_its_child_is_aborted_does_not_run(hub, model, sandbox):
    async def drive(conversation):
        member = conversation.team.start(conversation.team.roster.recruit("coder"), "Job")
        decisions = []

        async def approve_late(call, **_):
            member.abort()
            return Decision(decision="approve")

        async def make_calls(_, request, emit):
            call = ToolCall(id="1", name="execute", command="touch a")
            decisions.extend([await request.decide(call), await request.decide(call)])

        conversation.request.decide = approve_late
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(member, "_run_built_in", make_calls)
            await member.run(conversation.request, conversation.emit)
        assert [(each.decision, "aborted" in each.feedback) for each in decisions] == [("reject", True)] * 2

    hub.chat(drive, **LEAD)


def test_cancelling_the_parent_cancels_its_children_and_their_commands(hub, model, sandbox):
    child(model, "Sleep", Shell("touch began; sleep 300"))

    def cancel(_):
        wait_until((sandbox.project / "began").exists)
        store.request_cancel(children()["coder#1"].parent)
        return "Started."

    model.script([spawn("coder", "Sleep"), spawn("coder", "Later")], cancel)
    assert hub.run(**LEAD).status == "cancelled"
    assert [task.status for task in children().values()] == ["cancelled"] * 2 and not sandbox.processes()


def test_the_parent_hears_of_a_child_that_the_user_cancelled(hub, model):
    child(model, "Hang", Hang())
    parent = model.script(
        spawn("coder", "Hang"), lambda _: (store.request_cancel(children()["coder#1"].id), "Started.")[1]
    )
    hub.run(**LEAD)
    assert (
        "coder#1 was aborted" in parent.requests[-1].user_text
        and "The user stopped it" in parent.requests[-1].user_text
    )


def test_approvals_reach_the_user_under_the_childs_name(hub, model, sandbox):
    coder = child(model, "Touch", Shell("touch a"), Shell("touch b"), Shell("rm README.md"))
    model.script(spawn("coder", "Touch"))
    answers = [Decision(decision="approve"), Decision(decision="reject", feedback="Not b.")]
    rules = [Rule(tool="execute", match="rm *", decision="deny")]
    task = hub.run(access="ask", answers=answers, rules=rules, **LEAD)
    assert [approval.name for approval in hub.asked] == ["coder#1"] * 2 and task.changed_files == ["a"]
    _, refused, denied = coder.requests[-1].tool_results
    assert "Not b." in refused and "a rule denies" in denied and children()["coder#1"].access == "ask"


@pytest.mark.parametrize("answered_on", ["id", "parent"])
def test_a_childs_request_can_be_answered_on_either_task(hub, model, sandbox, answered_on):
    from hub.tasks.approvals import ask_later
    from hub.tasks.runner import run_task
    from hub.work.chat import chat_runner
    from schemas.task import TaskSpec

    child(model, "Touch", Shell("touch a"))
    model.script(spawn("coder", "Touch"))

    async def drive(conversation):
        await conversation.send(said("Go"))
        await until(lambda: store.get(conversation.request.task_id).pending)
        assert conversation.team.rows()[0].status == "waiting"
        target = getattr(children()["coder#1"], answered_on)
        await anyio.to_thread.run_sync(answer, target, Decision(decision="approve"))
        await finish(conversation)
        return ""

    spec = TaskSpec(prompt=[], cwd=str(sandbox.project), agent="hub", kind="chat", **LEAD)
    task = anyio.run(lambda: run_task(spec, ask=ask_later, run=chat_runner(drive)))
    assert (task.error, task.changed_files) == (None, ["a"])


def test_with_nobody_to_ask_a_childs_call_fails_the_whole(hub, model):
    child(model, "Touch", Shell("touch a"))
    model.script(spawn("coder", "Touch"))
    task = hub.run(access="ask", **LEAD)
    assert (task.exit_code, task.changed_files) == (4, [])


def test_a_child_cannot_spawn(hub, model, sandbox):
    write_role(sandbox, "greedy", "tools: *")
    greedy = child(model, "Job", [spawn("coder", "x"), Call("subagent", {"agent": "coder", "prompt": "x"})])
    model.script(spawn("greedy", "Job"))
    hub.run(**LEAD)
    assert all("Unknown tool" in result for result in greedy.requests[-1].tool_results)
    assert list(children()) == ["greedy#1"] and "execute" in greedy.requests[0].tool_names


@pytest.mark.slow
def test_a_child_cannot_pass_the_depth_limit_from_its_shell(hub, model, sandbox):
    hub.set("tasks.max_depth", 2)
    coder = child(model, "Nest", Shell("aahub run Deeper --agent hub"))
    model.script(spawn("coder", "Nest"))
    hub.run(**LEAD)
    assert "already nested 2 deep" in coder.requests[-1].tool_results[0] and len(store.newest()) == 2


def test_whom_a_role_may_start(hub, model, sandbox):
    write_role(sandbox, "lead", "tools: spawn\nspawns: Coder, remote, orchestrator, gemini\nwrites: src/")
    write_role(sandbox, "remote", "agent: codex")
    sandbox.program("codex", "exit 1")
    coder = child(model, "Job", [Write("a", "x"), Write("src/a", "x")])
    names = ("planner", "nobody", "orchestrator", "gemini", "remote", "coder")
    parent = model.script([spawn(name, "Job") for name in names])
    task = hub.run(role="lead", rules=[Rule(tool="subagent", match="codex", decision="deny")])
    planner, nobody, leader, gemini, remote, _ = parent.requests[1].tool_results
    assert "may not start planner. You can start: coder, remote." in planner and "no role or agent" in nobody
    assert "only delegates" in leader and "not installed" in gemini and "codex may not be started" in remote
    assert task.changed_files == ["src/a"] and "for all but `src/`" in coder.requests[-1].tool_results[0]


def test_the_budget_presses_the_child_then_tells_the_parent_and_never_aborts(hub, model):
    heavy = [Reply(Call("ls", {"path": "./" * n}), usage=Usage(input=41_000)) for n in range(1, 6)]
    wait = Wait()
    coder = child(model, "Read", *heavy, wait, "Read it all.")
    parent = model.script(spawn("coder", "Read"), "Started.", lambda _: (wait.release(), "Let it be.")[1])
    hub.run(**LEAD)
    counts = [request.text.count("[Context budget") for request in coder.requests]
    assert counts == [0, 1, 2, 3, 3, 3] and all(text in coder.requests[-1].text for text in BUDGET_NOTICES)
    assert parent.requests[-1].text.count("ignored three notices") == 1
    assert children()["coder#1"].result == "Read it all."


def test_a_raised_budget_applies_on_the_next_call(hub, model):
    def step(request):
        hub.set("roles.coder.context_budget", 90_000)
        return Reply(Call("ls"), usage=Usage(input=41_000))

    coder = child(model, "Read", step)
    model.script(spawn("coder", "Read"))
    hub.run(**LEAD)
    assert len(coder.requests) == 2 and "Context budget" not in coder.requests[-1].text


def test_a_reopened_thread_gets_what_it_missed_once(hub, model):
    child(model, "Quick", wait := Wait(), "The quick reply.")
    child(model, "Slow", Hang())
    model.script([spawn("coder", "Quick"), spawn("coder", "Slow")])

    async def leave_early(conversation):
        await conversation.send(said("Go"))
        wait.release()
        await conversation.wait_for_news()

    thread = hub.chat(leave_early, **LEAD).session_id
    model.script(spawn("coder", "Third"))
    hub.run("Go on", resume=thread)
    parent = model.script()
    hub.run("And again", resume=thread)
    text = parent.requests[-1].text
    marks = ("The quick reply.", "coder#2 did not finish", "coder#3 finished")
    assert [text.count(mark) for mark in marks] == [1, 1, 1]


def test_subagent_runs_one_or_a_chain(hub, model):
    child(model, "Ask")
    child(model, "One", "First result.")
    two, three = child(model, "Two", Fail(400)), child(model, "Three")
    jobs = [{"agent": "coder", "prompt": prompt} for prompt in ("One", "Two", "Three")]
    parent = model.script(
        Call("Task", {"subagent_type": "researcher", "description": "Asks", "prompt": "Ask"}),
        Call("subagent", {"tasks": jobs, "chain": True}),
        Call("subagent", {"tasks": jobs * 3}),
    )
    hub.run()
    single, chain, too_many = parent.requests[-1].tool_results
    assert single.startswith("[researcher#1 finished") and single.endswith("Done.")
    assert "First result." in two.requests[0].user_text and not three.requests
    assert "coder#2 failed" in chain and "1 more did not run" in chain and "at most 8" in too_many
    assert parent.requests[-1].texts("user") == ["Go"]


def test_subagent_runs_four_at_once_and_stops_with_the_turn(hub, model):
    hub.set("team.max_running", 0)
    waits = [Wait() for _ in range(8)]
    for number, wait in enumerate(waits):
        child(model, f"Job {number}", wait)
    model.script(Call("subagent", {"tasks": [{"agent": "coder", "prompt": f"Job {n}"} for n in range(8)]}))

    async def drive(conversation):
        async with anyio.create_task_group() as group:
            group.start_soon(conversation.send, said("Go"))
            await until(lambda: all(wait.reached.is_set() for wait in waits[:4]))
            assert len(children()) == 4
            waits[2].release()
            await until(waits[4].reached.is_set)
            conversation.abort()
        assert not await conversation.wait_for_news(until_idle=True)
        assert sorted(task.status for task in children().values()) == ["cancelled"] * 4 + ["succeeded"]

    hub.chat(drive)


@pytest.mark.parametrize(("flag", "childs"), [(None, "scripted"), ("chosen", "chosen")])
def test_a_child_takes_the_chats_model_and_not_its_parent_roles(hub, model, flag, childs):
    hub.set("roles.orchestrator.model", "large")
    coder = child(model, "Job")
    parent = model.script(spawn("coder", "Job"))
    hub.run(model=flag, **LEAD)
    assert (parent.requests[0].model, coder.requests[0].model) == (flag or "large", childs)


def test_more_replies_than_the_window_holds_come_over_several_steps(hub, model):
    hub.use(window=16_384)
    model.aside(long_chat.is_summary_request, "A summary.")
    reports = [f"[coder#{number} finished.]\n" + "word " * 1_600 for number in range(12)]

    async def drive(conversation):
        for report in reports:
            conversation.steer([PromptPart("tool", report)])
        assert await conversation.send() == "Done."
        assert [step.text for step in conversation.thread.steps if step.type == "said"] == reports

    hub.chat(drive)
    assert all(any(report in request.user_text for request in model.requests) for report in reports)
    assert max(map(long_chat.request_tokens, model.all_requests)) <= 16_384


def test_a_job_that_is_given_twice_is_pointed_out(hub, model):
    model.script(Hang(), marker="Your job, from the agent")
    model.script([Call("spawn", {"agent": "coder", "prompt": prompt}) for prompt in ("T1: a", "b", "T1: c")])

    async def drive(conversation):
        await conversation.send([PromptPart("human", "Go")])
        results = [step.text for step in conversation.thread.steps if step.type == "returned"]
        assert ["coder#1 has this job" in result for result in results] == [False, False, True]

    hub.chat(drive, role="orchestrator")
