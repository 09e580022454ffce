"""OpenCode's files in a repository."""

CONFIGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")

PATTERNS = (
    *CONFIGS,
    ".opencode/tui.json",
    ".opencode/tui.jsonc",
    *(
        f".opencode/{kind}{plural}/**/*"
        for kind in ("agent", "command", "mode", "plugin", "skill", "tool")
        for plural in ("", "s")
    ),
)

HOUSEKEEPING = (
    ".opencode/.gitignore",
    ".opencode/bun.lock",
    ".opencode/node_modules/**/*",
    ".opencode/package-lock.json",
    ".opencode/package.json",
)
