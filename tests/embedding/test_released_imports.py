"""What docs/embedding.md and the example adapter imported in 0.1.0 is still where it was."""

from importlib import import_module

import pytest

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
