"""What a repository can bring for Codex."""

PATTERNS = (
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/hooks/**/*",
    ".codex/rules/**/*",
    ".codex/agents/**/*",
    ".agents/plugins/**/*",
)

HOUSEKEEPING: tuple[str, ...] = ()
