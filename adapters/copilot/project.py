"""Copilot CLI's files in a repository."""

SETTINGS = (".github/copilot/settings.json", ".github/copilot/settings.local.json")

PATTERNS = (
    *SETTINGS,
    ".github/hooks/**/*",
    ".github/agents/**/*",  # their front matter can hold MCP servers
    ".github/extensions/**/*",
    ".github/mcp.json",
    ".github/lsp.json",
    # It also takes hooks and MCP servers from Claude Code's files.
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/agents/**/*",
    ".mcp.json",
)

HOUSEKEEPING: tuple[str, ...] = ()
