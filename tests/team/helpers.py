import anyio

from hub.store import tasks as store
from schemas.task import PromptPart
from tests.support import Call


def spawn(agent, prompt):
    return Call("spawn", {"agent": agent, "prompt": prompt})


def child(model, prompt, *steps):
    """A script for the child with this job. Its parent sees the job too, but never with this lead."""
    return model.script(*steps, marker=f"Your job, from the agent:\n\n{prompt}")


def children():
    return {task.name: task for task in store.newest() if task.parent}


def said(text):
    return [PromptPart("human", text)]


def write_role(sandbox, name, front, body="Do it."):
    path = sandbox.aahub_home / "roles" / f"{name}.md"
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"---\n{front}\n---\n{body}\n", encoding="utf-8")
    return path


async def until(condition):
    with anyio.fail_after(90):
        while not condition():
            await anyio.sleep(0.01)


async def finish(conversation):
    while await conversation.wait_for_news(until_idle=True):
        await conversation.send()
