"""Ids that every layer needs. They stand alone so that they cost nothing to import."""

BUILT_IN = "hub"
"""aahub's own agent."""
