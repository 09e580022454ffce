"""Which agents work, and which one to use."""
