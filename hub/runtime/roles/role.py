"""A role, and reading one from Markdown with front matter."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, field_validator

from hub.config.keys import SettingError, folded, nearest
from hub.config.runtime_settings import RoleName, RoleSettings
from hub.policy import globs
from hub.policy.policy_file import KNOWN_TOOLS, NAMES_ELSEWHERE
from schemas.codec import parse_json
from schemas.errors import HubError
from schemas.text import one_line

SIZE_LIMIT = 64 * 1024
DEFAULT = "default"

_FENCE = re.compile(r"^ {0,3}(?:-{3,}|—-?)[ \t]*$", re.MULTILINE)
_PLAIN_ENTRY = re.compile(r"^([\w-]+)[ \t]*[:\uff1a](?!//)[ \t]*([^\s\"'\[{|>#].*)$", re.MULTILINE)
_SIMPLEST_ENTRY = re.compile(r"([a-z_]+): (\w[\w ,.'*/-]*)", re.ASCII)
_COMMENT = re.compile(r"\s+#.*")
_DEEPEST = 200
_ONLY_FOR_SHOW = {"color"}
_TOOL_NAMES = {folded(name): name for name in KNOWN_TOOLS} | {"todowrite": "write_todos"}
_TOOL_NAMES |= {folded(name): ours for name, ours in NAMES_ELSEWHERE.items()}


class Role(RoleSettings):
    """A list that is None sets no limit. `spawns` names the roles and CLIs that it may start."""

    name: RoleName
    description: str = ""
    tools: list[str] | None = None
    writes: list[str] | None = None
    commands: list[str] | None = None
    spawns: list[str] | None = None
    agents_md: bool = True
    diff: bool = False
    prompt: str = Field("", exclude=True)

    def has(self, tool: str) -> bool:
        if self.tools is None:
            return tool not in ("spawn", "abort", "list")
        return tool == "todos_open" or any(globs.matches(pattern, tool) for pattern in self.tools)

    @field_validator("name", "agent", mode="before")
    @classmethod
    def _as_name(cls, name: Any) -> Any:
        return "-".join(name.lower().split()) if isinstance(name, str) else name

    @field_validator("model")
    @classmethod
    def _unless_inherited(cls, model: str | None) -> str | None:
        return None if model == "inherit" else model

    @field_validator("tools", "writes", "commands", "spawns", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return (
            [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value
        )

    @field_validator("spawns")
    @classmethod
    def _as_names(cls, names: list[str]) -> list[str]:
        return [name for entry in names for name in entry.lower().split()]

    @field_validator("tools")
    @classmethod
    def _as_tools(cls, names: list[str]) -> list[str]:
        return [tool_name(name) for entry in names for name in entry.split()]

    @field_validator("chat_template_kwargs")
    @classmethod
    def _typed(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: _as_json_value(value) for name, value in arguments.items()}


def tool_name(written: str) -> str:
    """Other agents' names, such as `Bash`, are taken too. Raises ValueError."""
    if written == "*" or written.startswith("mcp__"):
        return written
    if name := _TOOL_NAMES.get(folded(written)):
        return name
    meant = nearest(written, KNOWN_TOOLS)
    raise ValueError(
        f"there is no tool `{one_line(written)}`" + (f" (did you mean {meant}?)" if meant else "")
    )


@lru_cache(maxsize=128)
def parse_role(text: str, path: Path) -> Role:
    """Without a `name`, the role is named after its file. Do not change the result: it is shared."""
    if len(text) > SIZE_LIMIT:
        raise _invalid(path, f"it is over {SIZE_LIMIT:,} characters")
    before, *rest = _FENCE.split(re.sub(r"\r\n?", "\n", text).replace("\xa0", " "), maxsplit=2)
    if before.strip("\ufeff\u200b \t\n") or len(rest) < 2:
        raise _invalid(path, "it must start with front matter between two lines of ---")
    fields = _fields(_front_matter(rest[0], before.count("\n"), path), path)
    try:
        return Role.model_validate({"name": path.stem, **fields, "prompt": rest[1].strip()})
    except ValidationError as error:
        raise _invalid(path, str(SettingError.from_validation(error)).rstrip(".")) from None


def _front_matter(text: str, lines_before: int, path: Path) -> dict[str, Any]:
    entries = [_SIMPLEST_ENTRY.fullmatch(line) for line in text.strip("\n").split("\n")]
    simple = {entry[1]: entry[2].rstrip() for entry in entries if entry}
    if len(simple) == len(entries):  # as the built-in roles are, so that no start pays for YAML
        return simple
    import yaml

    if sum(map(text.count, "[{-")) > _DEEPEST * 10 or text.count("[") + text.count("{") > _DEEPEST:
        raise _invalid(path, "its front matter is nested too deeply")
    # YAML refuses what people write without a thought: `description: Use when: x`, or `writes: *.md`.
    quoted = _PLAIN_ENTRY.sub(lambda entry: f"{entry[1]}: >-\n {_COMMENT.sub('', entry[2])}", text)
    lines = []
    for attempt in (text, quoted):
        try:
            if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(attempt, yaml.BaseLoader)):
                continue  # a few aliases can stand for gigabytes
            node = yaml.compose(attempt, yaml.BaseLoader)
            if node is None:
                return {}
            if isinstance(node, yaml.MappingNode):
                data: dict[str, Any] = yaml.BaseLoader("").construct_document(node)  # keeps `no` as text
                if len(data) < len(node.value):
                    raise _invalid(path, "a key is set twice")
                return data
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            if mark := getattr(error, "problem_mark", None):
                lines.append(mark.line + lines_before + 1)
    where = f", near line {lines[0]}" if lines else ""
    raise _invalid(path, f"its front matter is not `key: value` lines of YAML{where}")


def _fields(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """An unknown key is an error, since a mistyped limit would limit nothing."""
    keys = {folded(name): name for name in Role.model_fields if name != "prompt"}
    fields: dict[str, Any] = {}
    for written, value in data.items():
        if folded(written) in _ONLY_FOR_SHOW:
            continue
        if (key := keys.get(folded(written))) is None:
            meant = nearest(written, keys.values())
            hint = f"did you mean {meant}?" if meant else f"the keys are {', '.join(keys.values())}"
            raise _invalid(path, f"it has the unknown key `{one_line(written)}` ({hint})")
        if key in fields:
            raise _invalid(path, f"`{key}` is set twice")
        fields[key] = value.strip() if isinstance(value, str) else value
    lists = ("tools", "writes", "commands", "spawns")  # left empty, they mean none
    return {key: value for key, value in fields.items() if value != "" or key in lists}


def _as_json_value(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value.lower() if value.lower() in ("true", "false") else value)
    return value


def _invalid(path: Path, problem: str) -> HubError:
    return HubError(
        f"The role file {path} cannot be used: {problem}.",
        recovery="Correct it. If it is a project's, then run `aahub trust`.",
        error_class="config",
    )
