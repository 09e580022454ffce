"""What only OpenCode 2 needs: its server, its events and its stored messages are not those of version 1."""
