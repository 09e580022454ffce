from tests.runtime.conftest import hub

__all__ = ["hub"]
