import pytest

from tests.schedules.site import Site


@pytest.fixture
def site(monkeypatch, _scratch_environment):
    """Every service's address is set to this server, so that no test can reach a real one."""
    with Site() as server:
        server.env = {
            f"AAHUB_{name.upper()}_URL": f"{server.url}/{name}" for name in ("exa", "horde", "pollinations")
        }
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
