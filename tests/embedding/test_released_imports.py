"""What docs/embedding.md and the example adapter imported in 0.1.0 is still where it was."""

from importlib import import_module
from pathlib import Path

import pytest

from adapters.protocol import reading_access
from adapters.registry import Adapter

RELEASED = {
    "adapters.child": "open_child",
    "adapters.detection": "Detector Findings Machine all_capabilities",
    "adapters.jsonrpc": "Rpc RpcError open_rpc",
    "adapters.plain": "read_file",
    "adapters.protocol": "AgentRequest Emit NativeUI Outcome ProjectConfig Runner",
    "adapters.registry": "Adapter",
    "adapters.shapes": "as_object as_text",
    "adapters.shell": "run_shell",
    "adapters.stored": "SessionReader StoredSession",
    "schemas.errors": "HubError",
    "schemas.events": "Message Started TokenUsage ToolCalled ToolFinished",
    "schemas.task": "Usage",
    "schemas.tools": "ToolCall ToolResult",
    "schemas.transcript": "SessionSummary Transcript",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_name_can_still_be_imported(module):
    assert [name for name in RELEASED[module].split() if not hasattr(import_module(module), name)] == []


@pytest.mark.parametrize(
    ("package", "source", "options"),
    [("bare_ui", "", []), ("reading_ui", "def may_read(folder): return [f'--see={folder}']", ["--see=a"])],
)
def test_a_plugins_optional_members_stay_optional(tmp_path, monkeypatch, package, source, options):
    (tmp_path / package).mkdir()
    (tmp_path / package / "native.py").write_text(source)
    (tmp_path / package / "sessions.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    adapter = Adapter(id="old", label="Old", package=package)
    assert reading_access(adapter.native, [Path("a")], {"A": "b"}) == (options, {"A": "b"})
    assert adapter.sessions and not (adapter.file_reader or adapter.ordered_reader or adapter.project)
