"""The hub: everything that acts on agents, sessions and tasks."""
