"""The kinds of image that every vendor's models take."""

_STARTS = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


def image_format(data: bytes) -> str | None:
    """By its first bytes, whatever the file is called."""
    if data.startswith(b"RIFF") and data.startswith(b"WEBP", 8):
        return "webp"
    return next((kind for start, kind in _STARTS.items() if data.startswith(start)), None)
