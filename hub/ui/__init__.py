"""The dashboard. Each screen calls the functions that the commands call, off the thread that draws."""
