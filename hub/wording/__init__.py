"""How things are put to a person, the same in the commands and on the dashboard."""
