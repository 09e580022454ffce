import pytest

from adapters.protocol import ReadsByOption, ReadsByVariable
from adapters.registry import CLIS
from hub.agents.catalog import HUB
from tests.adapters import typed_parts


@pytest.mark.parametrize("adapter", [*CLIS, HUB], ids=lambda adapter: adapter.id)
def test_mypy_is_shown_every_module_that_the_registry_loads(adapter):
    shown = getattr(typed_parts, adapter.id.replace("-", "_"))()._asdict()
    reads_folders = isinstance(adapter.native, ReadsByOption | ReadsByVariable)
    assert shown.pop("reading_access") is (adapter.native if reads_folders else None)
    assert shown == {name: getattr(adapter, name) for name in shown}
