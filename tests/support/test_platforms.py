import re
from pathlib import Path

from tests.support.platforms import posix_need

TESTS = Path(__file__).parents[1]


def test_no_module_needs_posix_to_be_collected():
    at_the_top = re.compile(r"^(?:import|from) (?:fcntl|grp|pty|pwd|resource|termios|tty)\b", re.MULTILINE)
    modules = [path for folder in TESTS.iterdir() if folder.name != "clis" for path in folder.rglob("*.py")]
    assert [path for path in modules if at_the_top.search(path.read_text(encoding="utf-8"))] == []


def test_a_plain_test_runs_everywhere(request):
    assert posix_need(request.node) is None


def test_a_need_is_told_from_the_source(request):  # SIGKILL
    assert posix_need(request.node) == "POSIX signals"
