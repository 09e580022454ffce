import pytest

from tests.worktrees.rig import LINES


@pytest.fixture
def box(sandbox, inside):
    inside()
    sandbox.write("a.txt", LINES)
    sandbox.write("src/old.py", "print('old')\n")
    sandbox.write("gone", "gone\n")
    sandbox.write(".gitignore", ".env\nbuild/\n__pycache__/\n")
    sandbox.commit()
    return sandbox
