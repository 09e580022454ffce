"""A task's own checkout: made from what the user sees, then accepted, discarded or brought back."""
