"""The built-in agent's tools. A new one is a function under `@tool`, listed in `toolbox.tools_of`."""
