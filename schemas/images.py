"""The kinds of image that every vendor's models take."""

_SIGNATURES = {
    "png": (0, b"\x89PNG"),
    "jpeg": (0, b"\xff\xd8\xff"),
    "webp": (8, b"WEBPVP8"),
    "gif": (0, (b"GIF87a", b"GIF89a")),
}


def image_format(data: bytes) -> str | None:
    """By its first bytes, whatever the file is called."""
    return next((kind for kind, (at, start) in _SIGNATURES.items() if data.startswith(start, at)), None)
