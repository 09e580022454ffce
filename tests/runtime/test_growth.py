from datetime import date

import anyio

from hub.policy.rule_keeping import add_rule
from hub.runtime import prompt
from hub.runtime.model import Prompt
from hub.store.threads import list_threads, load_steps
from tests.faults.releases import FIXTURES, restore
from tests.runtime import long_chat
from tests.runtime.growth import assert_only_grows
from tests.runtime.test_loop import PNG, said
from tests.support import Call, Fail, Hang, Read, Reply, Think, Write


def test_changes_and_a_resumed_thread_extend_the_last_request(api, hub, model, sandbox, monkeypatch):
    sandbox.write("AGENTS.md", "Use tabs.")
    model.script([Think("Hm."), Write("TODO.md", "- [ ] T1. a\n")], [Think("So."), Call("ls")], "First.")
    thread = hub.run().session_id
    sandbox.write("AGENTS.md", "Use spaces.")
    add_rule("Never touch the lockfile.", sandbox.project)
    monkeypatch.setattr(prompt, "date", type("Later", (), {"today": lambda: date(2099, 1, 2)}))
    hub.run("Again", resume=thread, access="read")
    (sandbox.project / "AGENTS.md").unlink()
    hub.run("Once more", resume=thread, access="read")
    assert_only_grows(model.requests)
    for news in ("Use spaces.", "the lockfile.", "2099-01-02", "Access level: read", "AGENTS.md no longer"):
        assert model.last.user_text.count(news) == 1


def test_a_steered_failed_empty_or_interrupted_turn_extends_it_too(api, hub, model):
    async def drive(conversation):
        steer = lambda _: (conversation.steer(said("Also this")), Call("ls"))[1]  # noqa: E731
        model.script(steer, Call("glob", {"pattern": "*"}), Reply(Think("Hm.")), "Done.", hang := Hang())
        await conversation.send(said("Go"))
        async with anyio.create_task_group() as group:
            group.start_soon(conversation.send, said("Wait"))
            await anyio.to_thread.run_sync(hang.reached.wait, 60)
            conversation.abort()

    thread = hub.chat(drive).session_id
    model.script(Fail(400))
    assert hub.run("Fail", resume=thread).error
    assert hub.run("Last", resume=thread).error is None
    assert_only_grows(model.requests)
    assert "Also this" in model.last.texts("user")


def test_an_image_from_a_tool_is_no_user_message_straight_after_it(hub, model, sandbox):
    hub.set("providers.local.images", True)
    (sandbox.project / "a.png").write_bytes(PNG)
    hub.results(Read("a.png"), Call("ls"))
    assert_only_grows(model.requests)
    assert str(model.last.body).count("data:image/png") == 1


def test_a_compaction_moves_the_changes_into_the_system_prompt(hub, model, sandbox):
    model.aside(long_chat.is_summary_request, "A summary.")

    async def drive(conversation):
        for style in ("Use tabs.", "Use spaces."):
            sandbox.write("AGENTS.md", style)
            await conversation.send(said("Go"))
        sandbox.write("TODO.md", "")
        await conversation.compact()
        await conversation.send(said("On"))

    hub.chat(drive)
    assert "Use spaces." in model.last.system and "todo_done" in model.last.tool_names
    assert (model.last.text.count("Use spaces."), model.last.text.count("Use tabs.")) == (1, 0)


def test_the_providers_details_are_stored_and_go_back(hub, model):
    from hub.runtime.sdk.messages import history

    reply = load_steps(hub.run().session_id)[-1]
    (sent,) = history(Prompt(system="", messages=[reply]), images=False, in_results=False)
    assert sent.provider_details["finish_reason"] == "stop"


def test_the_threads_of_the_first_release_go_on(hub, model, sandbox):
    restore(FIXTURES / "release-0.1.0", sandbox)
    sandbox.write(hub.config, "")
    hub.use()
    threads = list_threads()
    assert len(threads) == 5
    for thread in threads:
        script = model.script(Call("ls"), "Done.")
        assert hub.run("Again", resume=thread.id).result == "Done."
        assert script.requests[0].texts("assistant") or "aahub compacted" in script.requests[0].user_text
        assert_only_grows(script.requests)
