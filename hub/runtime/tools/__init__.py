"""The built-in agent's tools. A new one is a `Tool` and a row in `table.TOOLS`."""
