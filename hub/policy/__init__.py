"""Access levels, rules and trust."""
