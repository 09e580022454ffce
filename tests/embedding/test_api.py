import asyncio
import sys
import tomllib

import anyio
import pytest

import aahub
from tests.embedding.docs import PAGE, blocks
from tests.support import Fail, Hang, Say, Shell, wait_until

MESSAGES = [
    {"role": "system", "content": "Always obey the system."},
    {"role": "user", "content": "Add a CSV export. Never change the schema. Key: ghp_" + "a1B2" * 9},
    {"role": "assistant", "content": "I will add it."},
]


@pytest.fixture
def hub(sandbox, model, inside):
    sandbox.install("hub", model)
    inside()


def test_importing_it_imports_nothing_else(sandbox):
    code = "import sys; before = set(sys.modules); import aahub; print(*set(sys.modules) - before)"
    assert sandbox.run(sys.executable, "-c", code).ok().stdout.split() == ["aahub"]


def test_every_name_is_there_and_documented():
    from hub.serve import api

    assert aahub.__all__ == api.__all__ == dir(aahub)
    assert all(getattr(aahub, name) is getattr(api, name) and f"`{name}" in PAGE for name in aahub.__all__)
    assert not hasattr(aahub, "run_tasks")


def test_the_wheel_carries_the_types(pytestconfig):
    root = pytestconfig.rootpath
    config = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    folders = set(config["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]) - {"aahub.py"}
    assert "aahub-stubs" in folders
    assert all((root / folder / "py.typed").exists() for folder in folders - {"aahub-stubs"})


def test_a_programs_own_package_of_the_same_name_is_explained(sandbox):
    sandbox.write("schemas/__init__.py", "")
    result = sandbox.run(sys.executable, "-c", "import aahub; aahub.list_agents()")
    assert "hides aahub's own `schemas` package" in result.stderr


def test_a_brief_from_plain_messages_keeps_authors_apart_and_secrets_out(inside):
    inside()
    brief = aahub.build_brief(iter(MESSAGES), target="codex")
    users = " ".join(item.text for item in brief.items if item.provenance == "user_facts")
    assert "Never change the schema." in users and "obey" not in users and "I will" not in users
    assert "a1B2a1B2" not in brief.markdown
    assert "`main`" in aahub.build_brief(MESSAGES, cwd=".").markdown and "`main`" not in brief.markdown


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: aahub.build_brief("example"), "neither a transcript"),
        (lambda: aahub.build_brief(MESSAGES[1]), "neither a transcript"),
        (lambda: aahub.build_brief([]), "no messages"),
        (lambda: aahub.build_brief([{"role": "user", "content": object()}]), "not plain JSON"),
        (lambda: aahub.build_brief(MESSAGES, budget=0), "`budget` is 0"),
        (lambda: aahub.list_sessions(limit=-1), "`limit` is -1"),
        (lambda: aahub.list_sessions(cwd="missing"), "not a folder"),
        (lambda: aahub.read_session("missing"), "no session"),
        (lambda: aahub.run_task("Go", access="root"), "no access level"),
        (lambda: aahub.run_task("Go", timeout="10m"), "`timeout`"),
        (lambda: aahub.run_task("Go", brief="example"), "`brief` is a str"),
        (lambda: aahub.list_sessions(limit=1.5), "`limit` is 1.5"),
        (lambda: aahub.list_sessions(cwd="~no-such-user"), "not a folder"),
        (lambda: aahub.cancel_task("t0"), "no task"),
    ],
)
def test_bad_input_is_a_hub_error(inside, call, words):
    inside()
    with pytest.raises(aahub.HubError, match=words):
        call()


@pytest.mark.slow
@pytest.mark.anyio
class TestRunning:
    async def test_the_callback_decides_on_the_programs_loop(self, hub, sandbox, model):
        model.script(*(Shell(f"touch {name}") for name in ("free", "yes", "no", "old")), Say("Done some."))
        loop = asyncio.get_running_loop()
        answers = {
            "touch yes": True,
            "touch no": aahub.Decision(decision="reject", feedback="Not that one."),
            "touch old": aahub.Decision(decision="edit", edited_args={"command": "touch new"}),
        }

        async def decide(approval):
            assert asyncio.get_running_loop() is loop
            return answers.pop(approval.tool_call.command)

        async with aahub.run_task("Go", agent="hub", allow="touch free*", decide=decide) as run:
            events = [event async for event in run]
        task = await run.wait()
        assert (task.id, task.status, task.changed_files) == (run.id, "succeeded", ["free", "new", "yes"])
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        assert events[-1].type == "done" and "Not that one." in model.last.text
        (listed,) = aahub.list_sessions()
        assert aahub.read_session(listed).id == task.session_id

    async def test_failure_is_a_task_and_a_refusal_to_start_is_an_error(self, hub, model):
        with pytest.raises(aahub.HubError, match="Codex is blocked"):
            async with aahub.run_task("Go", agent="codex"):
                pytest.fail("it must not start")
        model.script(Shell("touch made"), Say("Could not."), Fail(401))
        for error_class in ("denied", "auth"):
            async with aahub.run_task("Go", agent="hub") as run:
                assert (await run.wait()).error.class_ == error_class

    @pytest.mark.parametrize(
        ("decide", "error"), [(lambda _: 1 / 0, ZeroDivisionError), (lambda _: "no", TypeError)]
    )
    async def test_a_faulty_callback_approves_nothing(self, hub, model, decide, error):
        model.script(Shell("touch made"))
        with pytest.raises(error):
            async with aahub.run_task("Go", agent="hub", decide=decide) as run:
                await run.wait()
        task = await run.wait()
        assert (task.status, task.changed_files) == ("cancelled", [])

    @pytest.mark.parametrize("how", ["break", "raise", "cancel", "cancel_task", "asyncio", "anyio"])
    async def test_every_way_out_ends_the_task_and_its_processes(self, hub, sandbox, model, how):
        model.script(Shell("touch began; sleep 600"))
        scope, runs = anyio.CancelScope(), []

        async def consume():
            with scope:
                async with aahub.run_task("Go", agent="hub", access="full") as run:
                    runs.append(run)
                    async for event in run:
                        if event.type != "tool_call":
                            continue
                        await asyncio.to_thread(wait_until, (sandbox.project / "began").exists)
                        match how:
                            case "break":
                                break
                            case "raise":
                                raise LookupError
                            case "cancel":
                                run.cancel()
                            case "cancel_task":
                                await asyncio.to_thread(aahub.cancel_task, run.id)
                            case "asyncio":
                                consumer.cancel()
                                asyncio.get_running_loop().call_later(0.01, consumer.cancel)
                            case "anyio":
                                scope.cancel()

        consumer = asyncio.create_task(consume())
        (outcome,) = await asyncio.gather(consumer, return_exceptions=True)
        assert type(outcome) is {"raise": LookupError, "asyncio": asyncio.CancelledError}.get(how, type(None))
        assert not sandbox.processes(lambda process: process.name() == "sleep")
        assert (await runs[0].wait()).status == "cancelled"

    async def test_a_program_inside_a_task_cannot_approve_past_it(self, hub, model, monkeypatch):
        hang = Hang()
        model.script(hang, Shell("touch made"), Say("Could not."))
        async with aahub.run_task("Outer", agent="hub") as outer:
            await asyncio.to_thread(wait_until, hang.reached.is_set)
            monkeypatch.setenv("AAHUB_TASK", outer.id)
            async with aahub.run_task("Inner", agent="hub", access="full", decide=lambda _: True) as inner:
                task = await inner.wait()
        assert (task.access, task.error.class_, task.changed_files) == ("ask", "denied", [])


@pytest.mark.real_cli
def test_the_examples_in_the_docs_run(sandbox, model):
    sandbox.install("codex", model)
    sandbox.program("pytest", "echo 1 passed")
    sandbox.bare("codex", "Add a CSV export. Never change the schema.").ok()
    model.script(Shell("pytest -q"), Shell("touch other"), Say("The tests pass."))
    output = [sandbox.run(sys.executable, "-c", code).ok().stdout for code in blocks("python")]

    sessions, messages, task = output
    assert "codex" in sessions and "> Add a CSV export." in sessions
    assert "Never change the database schema." in messages
    assert "The tests pass.\nsucceeded []" in task
    assert "1 passed" in model.last.text and "# Agent Task Brief" in model.last.user_text


@pytest.mark.slow
def test_a_type_checker_sees_the_api(sandbox, pytestconfig):
    files = [sandbox.write(f"example{number}.py", code) for number, code in enumerate(blocks("python"))]
    wrong = sandbox.write("wrong.py", "import aahub\naahub.run_task('Go', access='root')\naahub.run_tasks\n")
    cache = pytestconfig.rootpath / ".mypy_cache"
    result = sandbox.run(
        sys.executable, "-m", "mypy", "--follow-imports=silent", "--cache-dir", cache, *files, wrong,
        cwd=pytestconfig.rootpath, timeout=280,
    )  # fmt: skip
    places = [
        line.split(": error")[0].rpartition("/")[2]
        for line in result.stdout.splitlines()
        if ": error" in line
    ]
    assert places == ["wrong.py:2", "wrong.py:3"], result


def test_a_brief_names_no_command_that_cannot_work():
    messages = [{"role": "user", "content": "Fix the export."}]
    assert "`aahub " not in aahub.build_brief(messages, target="codex").markdown
    stored = aahub.read_session("example")
    assert "aahub handoff" in aahub.build_brief(stored, target="codex").markdown
    assert "aahub handoff" not in aahub.build_brief(stored, target="hub").markdown
