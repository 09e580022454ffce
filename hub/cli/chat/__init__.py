"""The built-in agent on a terminal."""
