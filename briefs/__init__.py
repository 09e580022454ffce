"""Pure functions from a transcript to a provenance-labelled brief, and back."""
