"""The types that cross a boundary. No I/O."""
