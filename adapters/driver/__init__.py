"""What the adapters share to run a turn."""
