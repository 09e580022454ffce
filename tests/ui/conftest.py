import pytest


@pytest.fixture
def box(sandbox, model, inside):
    """This process in a sandbox where the built-in agent works."""
    sandbox.install("hub", model)
    inside()
    return sandbox
