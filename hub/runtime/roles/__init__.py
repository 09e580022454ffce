"""Roles: what an agent is told, and which tools it has. The built-in ones are the Markdown files here."""
