"""Qwen Code's files in a repository."""

PATTERNS = (".qwen/**/*", ".mcp.json", ".agents/skills/**/*")

HOUSEKEEPING = (".qwen/worktrees/**/*", ".qwen/tmp/**/*", ".qwen/review*/**/*")
