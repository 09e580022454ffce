"""Reading a CLI's own settings, logins and rules."""
