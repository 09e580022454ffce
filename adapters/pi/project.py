"""pi's files in a repository."""

PATTERNS = (
    *(f".pi/{file}" for file in ("settings.json", "mcp.json", "SYSTEM.md", "APPEND_SYSTEM.md")),
    *(f".pi/{folder}/**/*" for folder in ("extensions", "skills", "prompts", "themes", "npm", "git")),
    ".agents/skills/**/*",
)

HOUSEKEEPING = (".pi/*.lock/**/*",)
