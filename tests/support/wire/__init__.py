"""One module per wire format.

Each has `API`, reads a request with `messages(body)` and `tools(body)`, answers with `whole(reply, model)`
or `stream(reply, model)`, and words errors with `error(status, message)` and `quota(step)`.
`stream` yields `(event name or None, data)`, and `END_OF_CONTENT` where a cut stream would stop.
"""

import json
import uuid

END_OF_CONTENT = object()


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def arguments(call):
    return call.args if isinstance(call.args, str) else json.dumps(call.args)


def texts(content):
    """The texts in a string or in a list of parts."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if isinstance(part.get("text"), str)]
