"""The entry point. Every listing imports it, so the other modules load only when they are needed."""

from adapters.registry import Adapter

ADAPTER = Adapter(id="mini", label="Mini", package=__name__)
