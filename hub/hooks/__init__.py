"""The front end that a CLI's hooks call."""
