"""aahub as a part of other programs."""
