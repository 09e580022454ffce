"""Finding an installed CLI, and asking it for its version and flags."""
