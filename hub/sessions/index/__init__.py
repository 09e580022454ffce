"""The search index over every agent's sessions: a cache of their redacted text, in a file of its own."""
