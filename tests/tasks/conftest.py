import pytest


@pytest.fixture
def run(agent, sandbox):
    """`aahub run --json` on the agent under test: the Result."""
    return lambda *args, **options: sandbox.aahub("run", "--agent", agent, "--json", *args, **options)


@pytest.fixture
def claude(sandbox, model):
    """For what does not depend on the agent: `aahub run --json` on the quickest real CLI."""
    sandbox.install("claude-code", model)
    return lambda *args, **options: sandbox.aahub("run", "--agent", "claude", "--json", *args, **options)
