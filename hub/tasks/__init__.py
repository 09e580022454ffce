"""Run a task on any agent, and control it from any process."""
