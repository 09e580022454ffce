"""Codex's files in a repository."""

PATTERNS = (
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/hooks/**/*",
    ".codex/rules/**/*",
    ".codex/agents/**/*",
    ".agents/plugins/**/*",
)

HOUSEKEEPING = ()
