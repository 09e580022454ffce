"""What the readers of stored sessions share."""
