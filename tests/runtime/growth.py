"""What a server's cache and chat template need of a run of requests."""

import json
from itertools import pairwise

HISTORY = ("messages", "input", "contents")


def _without_cache_marks(value):
    if isinstance(value, dict):
        return {key: _without_cache_marks(each) for key, each in value.items() if key != "cache_control"}
    return list(map(_without_cache_marks, value)) if isinstance(value, list) else value


def _pieces(request):
    """All that is not history, and then each message, as they were sent."""
    body = _without_cache_marks(request.body)
    history = next(body.pop(key) for key in HISTORY if key in body)
    return [json.dumps(piece) for piece in (body, *history)]


def assert_only_grows(requests):
    assert len(requests) > 1
    for earlier, later in pairwise(map(_pieces, requests)):
        assert later[: len(earlier)] == earlier
    roles = [role for role, _ in requests[-1].messages]
    assert ("tool", "user") not in pairwise(roles)
