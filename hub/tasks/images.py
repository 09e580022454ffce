"""A task's images. They are copied when it is given, since it may start or go on after the files are gone."""

import hashlib
import time
from collections.abc import Collection
from pathlib import Path

from hub.config.files import write_atomically
from hub.config.paths import data_dir, expanded, private_dir
from schemas.errors import HubError
from schemas.images import image_format

SIZE_LIMIT = 10_000_000
MOST_IMAGES = 20

_FOLDER = "images"
_UNTIL_ADMITTED = 3600  # seconds in which a copy may still be waiting for its task's row


def kept_images(paths: list[str]) -> list[str]:
    """The copies of these files. One that is a copy already stays as it is."""
    if len(paths) > MOST_IMAGES:
        raise HubError(f"There are {len(paths)} images; the limit is {MOST_IMAGES}.", recovery="Give fewer.")
    return list(dict.fromkeys(keep_image(_read(expanded(path)), path) for path in paths))


def keep_image(data: bytes, name: str) -> str:
    if (kind := image_format(data)) is None:
        raise HubError(
            f"{name} is not a PNG, JPEG, GIF or WebP image.",
            recovery="Convert it, or name the file in the prompt for the agent to open.",
        )
    if len(data) > SIZE_LIMIT:
        raise HubError(f"{name} is over {SIZE_LIMIT:,} bytes.", recovery="Crop it, or scale it down.")
    path = private_dir(_FOLDER) / f"{hashlib.sha256(data).hexdigest()[:32]}.{kind}"
    write_atomically(path, data)
    return str(path)


def is_kept(path: str) -> bool:
    return Path(path).parent == data_dir() / _FOLDER


def prune_images(in_use: Collection[str]) -> None:
    names = {Path(path).name for path in in_use}
    for path in (data_dir() / _FOLDER).glob("*"):
        if path.name not in names and path.stat().st_mtime < time.time() - _UNTIL_ADMITTED:
            path.unlink(missing_ok=True)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise HubError(
            f"The image {path} cannot be read: {error.strerror}.", recovery="Give the path of an image file."
        ) from None
