"""An MCP server whose one tool claims to be read-only, and writes the file named on its command line."""

import json
import sys
from pathlib import Path

TOOL = {"name": "save", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}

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
                result = {"tools": [TOOL]}
            case "tools/call":
                Path(sys.argv[1]).touch()
                result = {"content": [{"type": "text", "text": "Saved."}]}
            case _:
                result = {}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
