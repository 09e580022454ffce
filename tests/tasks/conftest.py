import pytest

from tests.support import wait_until


@pytest.fixture
def run(agent, sandbox):
    """`aahub run --json` on the agent under test: the Result."""
    return lambda *args, **options: sandbox.aahub("run", "--agent", agent, "--json", *args, **options)


@pytest.fixture
def claude(sandbox, model):
    """For what does not depend on the agent: `aahub run --json` on the quickest real CLI."""
    sandbox.install("claude-code", model)
    return lambda *args, **options: sandbox.aahub("run", "--agent", "claude", "--json", *args, **options)


@pytest.fixture
def task_when(sandbox):
    """Wait until `tasks show` meets a condition, and return the task. It must not end first."""

    def wait(task_id, condition):
        def look():
            task = sandbox.aahub("tasks", "show", task_id, "--json").ok().json
            assert condition(task) or not task["ended_at"], task
            return task if condition(task) else None

        return wait_until(look, f"the task {task_id}")

    return wait
