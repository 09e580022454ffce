"""One module for each kind of watch. Each has `async def observe(probe) -> Observation`."""
