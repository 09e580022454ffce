import pytest
from typer.testing import CliRunner

from hub.cli.main import app


@pytest.mark.parametrize("command", [[], ["doctor"], ["tasks", "show"]])
def test_help_shows_no_value_for_a_flag(command):
    shown = CliRunner().invoke(app, [*command, "-h"])
    assert shown.exit_code == 0 and "Show this message" in shown.output and "<bool>" not in shown.output
