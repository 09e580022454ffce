"""What a repository can bring for Gemini CLI."""

PATTERNS = (".gemini/**/*", ".agents/skills/**/*")

HOUSEKEEPING: tuple[str, ...] = ()
