"""What a repository can bring for Claude Code."""

PATTERNS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks/**/*",
    # The front matter of these can hold hooks, MCP servers and allow rules.
    ".claude/agents/**/*",
    ".claude/commands/**/*",
    ".claude/skills/**/*",
    ".claude/plugins/**/*",
    ".claude/workflows/**/*",
    ".mcp.json",
)

HOUSEKEEPING = (".claude/*.lock", ".claude/.cc-writes/**/*")
