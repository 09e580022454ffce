"""Subagents, and the TODO.md that they tick."""
