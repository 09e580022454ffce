"""Names that every layer needs. They stand alone so that they cost nothing to import."""

BUILT_IN = "hub"
"""aahub's own agent."""

KeptVariables = dict[str, dict[str, str | None]]
"""For each CLI, its account, provider and model variables that were set. A secret's value is None."""
