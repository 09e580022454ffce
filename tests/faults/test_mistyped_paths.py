"""A path that begins like another user's home folder is only a path that does not exist."""

import pytest

pytestmark = pytest.mark.slow
RUN = "run Go --agent hub"


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --cwd",
        f"{RUN} --schema",
        f"{RUN} --yes --brief",
        f"{RUN} --yes --from",
        "schedule add Go --agent hub --access read --every 1h --cwd",
        "config import",
    ],
)
def test_a_tilde_with_no_slash_is_bad_input(sandbox, model, command):
    sandbox.install("hub", model)
    done = sandbox.aahub(*command.split(), "~no-such-projects/app")
    assert done.code == 2 and "~no-such-projects/app" in done.stderr, done
