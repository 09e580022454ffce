"""Gemini CLI's files in a repository."""

PATTERNS = (".gemini/**/*", ".agents/skills/**/*")

HOUSEKEEPING = ()
