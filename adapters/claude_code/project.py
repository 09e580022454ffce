"""Claude Code's files in a repository."""

SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"

PATTERNS = (
    SETTINGS,
    LOCAL_SETTINGS,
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
