"""The SQLite database and its numbered migrations."""
