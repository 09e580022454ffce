"""One scheduler, and the checks that make a schedule a watch."""
