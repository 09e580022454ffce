"""pi: its RPC mode with an extension of aahub's as the gate, and its stored sessions."""
