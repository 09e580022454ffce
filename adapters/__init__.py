"""All that aahub knows about other programs' formats and processes."""
