"""read_file, write_file and edit_file."""

import base64
import os
import stat
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from adapters.driver.diffs import unified_diff
from hub.config.files import write_atomically
from hub.config.secrets import MASK
from hub.policy.places import real_path
from hub.runtime.digests import digest_of, known_as, lines_seen_of
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from hub.runtime.tools.context import ToolContext
from hub.runtime.tools.near_matches import placeholder
from hub.runtime.tools.text_files import TextFile, parse_text
from hub.runtime.undo import Edit
from schemas.images import image_format
from schemas.thread import Image, Returned

PAGE_LINES = 2_000
MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the lowest of the providers' limits
_CHANGED = "The file has changed since you read it, so nothing was written. Read it again."


def read_bytes(path: Path, limit: int) -> bytes:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("That is a folder. Use ls.")
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
        raise ToolError("That is not a regular file.")
    if status.st_size > limit:
        raise ToolError(f"The file has {status.st_size:,} bytes, over the limit of {limit:,}. Use execute.")
    with path.open("rb") as file:
        return file.read(limit)


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0)
    limit: int = Field(PAGE_LINES, ge=1)


@tool(ReadArguments)
def read_file(context: ToolContext, args: ReadArguments) -> Action:
    """Read limit lines from line offset, or an image."""
    path = context.workspace.locate(args.path)

    async def run(room: Room) -> Returned:
        context.workspace.locate(args.path)  # a link may have moved while the user was deciding
        data = read_bytes(path, context.settings.max_file_bytes)
        target = str(real_path(path))
        seen = lines_seen_of(context.digests.get(target), data)
        if kind := image_format(data):
            result = _image(data, kind, context)
        elif file := parse_text(data):
            result, last = _page(file.text, max(1, args.offset), args.limit, room)
            if seen is not None and args.offset <= seen + 1:
                seen = None if last is None else max(seen, last)
        else:
            raise ToolError(f"That is a binary file of {len(data):,} bytes.")
        result.paths, result.digest = [target], known_as(data, seen)
        return result

    return Action(run=run, paths=[str(path)])


def _image(data: bytes, kind: str, context: ToolContext) -> Returned:
    if not context.takes_images:
        raise ToolError(
            "That is an image, and this model is not set to take images (the provider's `images`)."
        )
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"The image is over {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy and read that.")
    image = Image(media_type=f"image/{kind}", base64=base64.b64encode(data).decode())
    return Returned(text=f"A {kind} image of {len(data):,} bytes.", image=image)


def _page(text: str, first: int, limit: int, room: Room) -> tuple[Returned, int | None]:
    """The page, and the last line that it shows whole, which is None if that is the file's last."""
    if not text:
        return Returned(text="[The file is empty.]"), None
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if first > len(lines):
        raise ToolError(f"The file has only {len(lines)} lines.")
    page: list[str] = []
    used = 0.0
    for line in lines[first - 1 : first - 1 + limit]:
        used += room.share(f"{line}\n")
        if used > 1 and page:
            break
        page.append(line)
    whole = "\n".join(page)
    shown = room.fit(whole)  # one line may be longer than a page
    last = first + len(page) - 1
    rest = (
        f"\n[Lines {first}-{last} of {len(lines)}. Go on with offset={last + 1}.]"
        if last < len(lines)
        else ""
    )
    result = Returned(text=shown + rest or "[An empty line.]", truncated=bool(rest) or shown != whole)
    return result, last - (shown != whole) if result.truncated else None


class WriteArguments(Arguments):
    path: str
    content: str
    append: bool = False


@tool(WriteArguments)
def write_file(context: ToolContext, args: WriteArguments) -> Action:
    """Create or replace a file."""

    def change(file: TextFile | None) -> tuple[str, str]:
        if file is None:
            return args.content, "Created"
        content = file.with_own_newlines(args.content)
        return (file.text + content, "Appended to") if args.append else (content, "Replaced")

    return _changing(context, args.path, change, whole=not args.append)


class EditArguments(Arguments):
    path: str
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False


@tool(EditArguments)
def edit_file(context: ToolContext, args: EditArguments) -> Action:
    """Replace exact, unique text."""

    def change(file: TextFile | None) -> tuple[str, str]:
        if file is None:
            raise ToolError("There is no such file. Use write_file to create it.")
        if args.old_string == args.new_string:
            raise ToolError("old_string and new_string are the same.")
        may_quote = context.workspace.reads_unasked(context.workspace.locate(args.path))
        text, places = file.replace(
            args.old_string, args.new_string, everywhere=args.replace_all, may_quote=may_quote
        )
        if not places:
            return text, "old_string differed in spaces or line numbers. Kept the indentation, and edited"
        return text, "Edited" if places == 1 else f"Edited {places} places in"

    return _changing(context, args.path, change)


def _changing(
    context: ToolContext,
    written: str,
    change: Callable[[TextFile | None], tuple[str, str]],
    *,
    whole: bool = False,
) -> Action:
    """`change` gives the new text, and a verb for what it did. With `whole` it keeps none of the old."""
    if written.endswith(("/", os.sep)):
        raise ToolError("That is a folder's name. Name a file: its folders are made with it.")
    workspace, limit = context.workspace, context.settings.max_file_bytes
    path = workspace.locate(written, to_write=True)
    target = real_path(path)

    def present() -> bytes | None:
        return read_bytes(target, limit) if os.path.lexists(target) else None

    try:
        if not (folder := next(filter(Path.exists, target.parents), target.parent)).is_dir():
            raise ToolError(f"{workspace.show(folder)} is not a folder.")
        before = present()
        known = context.digests.get(str(target))
        if before is not None and known and not known.startswith(digest_of(before)):
            raise ToolError(_CHANGED)
        file = _editable(target, before)
        text, verb = change(file)
        file = file or TextFile()
        seen = lines_seen_of(known, before) if before and file.text.strip() else None
        _refuse_loss(file.text, text, seen if whole else None)
        data = file.encode(text)
        if len(data) > limit:
            raise ToolError(f"The file would be over the limit of {limit:,} bytes.")
        if text.count(MASK) > file.text.count(MASK) and context.secrets.hide_all(file.text) != file.text:
            raise ToolError(f"{MASK} stands for a secret in this file, which would be lost. Edit around it.")
    except (ToolError, OSError) as error:
        if workspace.reads_unasked(path):
            raise
        return _failing(error, path)

    async def run(room: Room) -> Returned:
        if real_path(path) != target or present() != before:
            raise ToolError(_CHANGED)
        folders = [folder for folder in target.parents if not folder.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, data, new_mode=0o666)
        context.edits.add(Edit(target, workspace.shorten(str(target)), before, data, folders), diff)
        return Returned(
            text=f"{verb} {workspace.show(path)}.", paths=[str(target)], digest=known_as(data, seen and 0)
        )

    diff = unified_diff(workspace.show(path), file.text, text)
    return Action(run=run, paths=[str(path)], diff=diff, replaces=str(target) if whole and before else None)


def _refuse_loss(before: str, after: str, lines_seen: int | None) -> None:
    if lines_seen is not None:
        unread = f"it past line {lines_seen}" if lines_seen else "all of it, or not lately"
        raise ToolError(
            f"The file exists and you have not read {unread}, so nothing was written. "
            "Read it with read_file first, or change a part with edit_file, or set append."
        )
    if line := placeholder(before, after):
        raise ToolError(
            f"Nothing was written: {line!r} would take the place of real text. "
            "Write that text out, or use edit_file on only the lines that change."
        )


def _editable(path: Path, data: bytes | None) -> TextFile | None:
    if data is None:
        return None
    if not os.access(path, os.W_OK):  # replacing it would succeed all the same
        raise ToolError("The file is read-only.")
    if (file := parse_text(data)) is None:
        raise ToolError("That is a binary file, which this tool does not change.")
    return file


def _failing(error: Exception, path: Path) -> Action:
    """Fail only once the call is permitted, since the reason reveals something of the file's content."""

    async def run(room: Room) -> Returned:
        raise error

    return Action(run=run, paths=[str(path)])
