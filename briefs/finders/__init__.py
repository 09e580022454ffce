"""Finders of secrets. Each takes linear time, and compiles its patterns only when it is first used."""
