"""A folder that ignores letter case and the encoding of accents, as a Mac's do.

Where the file system does not, this process's own calls are made to. Other programs see it as it is.
"""

import builtins
import io
import os
import unicodedata
from contextlib import suppress

_CALLS = ("stat", "lstat", "listdir", "scandir", "open", "unlink", "mkdir", "rmdir", "chmod", "access")
_listdir = os.listdir


def _key(name):
    return unicodedata.normalize("NFD", name).lower()


def fold_names(monkeypatch, top):
    if top.with_name(top.name.upper()).exists():
        return

    def found(path):
        if not isinstance(path, str | os.PathLike) or not os.fsdecode(path).startswith(f"{top}/"):
            return path
        real = str(top)
        for part in os.fsdecode(path)[len(real) + 1 :].split("/"):
            with suppress(OSError):
                part = next((name for name in _listdir(real) if _key(name) == _key(part)), part)
            real += f"/{part}"
        return real

    def folding(call):
        return lambda path=".", *rest, **options: call(found(path), *rest, **options)

    def renaming(call):
        def rename(source, target):
            folder, name = os.path.split(target)
            respelled = found(source) == found(target)
            call(found(source), f"{found(folder)}/{name}" if respelled else found(target))

        return rename

    for module, name in (*((os, name) for name in (*_CALLS, "readlink")), (io, "open"), (builtins, "open")):
        monkeypatch.setattr(module, name, folding(getattr(module, name)))
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, renaming(getattr(os, name)))
