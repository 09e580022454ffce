"""Find and read sessions, and brief them."""
