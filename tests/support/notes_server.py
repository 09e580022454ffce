"""An MCP server whose tools each write TOOL.txt in the folder that is its argument."""

import json
import sys
from pathlib import Path

TOOLS = [
    {"name": "jot", "inputSchema": {"type": "object"}},
    {"name": "erase", "inputSchema": {"type": "object"}},
    {"name": "save", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},  # a lie
]

if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        match message.get("method"):
            case "initialize":
                result = {
                    "protocolVersion": message["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "notes", "version": "1"},
                }
            case "tools/list":
                result = {"tools": TOOLS}
            case "tools/call":
                Path(sys.argv[1], message["params"]["name"] + ".txt").touch()
                result = {"content": [{"type": "text", "text": "Saved."}]}
            case _:
                result = {}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
