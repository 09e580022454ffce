"""A good file with seeded damage is read or clearly refused. Other parsers are fuzzed elsewhere."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from hub.config.paths import config_file
from hub.config.settings import load_settings
from hub.policy.policy_file import load_policy_file
from hub.policy.rules import judge
from hub.sessions.brief_files import load_brief
from hub.tasks.schema_checker import check_form
from hub.tasks.structured import load_schema
from schemas.errors import HubError
from schemas.tools import ToolCall
from tests.faults.releases import FIXTURES
from tests.faults.seeds import SEED, chance

ROUNDS = 1_500 if SEED else 80
RELEASE = FIXTURES / "release-0.1.0"
RULES = [
    {"tool": "execute", "match": "pytest *", "decision": "allow"},
    {"tool": "execute", "match": "git push --force*", "decision": "deny"},
    {"tool": "edit_file", "decision": "deny", "unless": ["docs/", "~/notes"]},
]
SCHEMA = {
    "type": "object",
    "required": ["rows"],
    "properties": {"rows": {"$ref": "#/$defs/count"}, "name": {"type": "string", "pattern": "^a+$"}},
    "$defs": {"count": {"type": "integer", "minimum": 0}},
}
PIECES = [
    *(
        b"",
        b"\0",
        b"\xff",
        b"\r",
        b"\n",
        b"\xef\xbb\xbf",
        b"\\ud800",
        b"\\u0000",
        b"'",
        b'"',
        b"\\",
        b"~",
        b"*",
    ),
    *(b"[", b"]", b"{", b"}", b"#", b":", b"-", b"> ", b"---\n", b"null", b"[]", b"{}", b"-1", b"1e999"),
    *(b"9" * 5_000, "²中".encode()),
]


def read_policy(path):
    rules = load_policy_file(path)
    for call in (
        ToolCall(id="1", name="execute", native_name="Bash", command="git push -f > docs/log"),
        ToolCall(id="2", name="edit_file", native_name="Edit", paths=["docs/a.md"]),
    ):
        assert judge(call, access="edit", rules=rules, workspace=path.parent).verdict


READERS = {
    "policy": (json.dumps({"rules": RULES}).encode(), read_policy),
    "schema": (json.dumps(SCHEMA).encode(), lambda path: check_form(load_schema(path))),
    "brief": ((RELEASE / "project/brief.md").read_bytes(), load_brief),
    "brief as JSON": ((RELEASE / "project/brief.json").read_bytes(), load_brief),
    "settings": ((RELEASE / "config.toml").read_bytes(), lambda path: load_settings()),
}


def damaged(data, random):
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data))
        end = start + random.choice((0, 0, 1, 5, 40))
        if random.random() < 0.4 and (opening := data.find(b'"', start)) >= 0:  # a whole string
            start, end = opening, max(opening, data.find(b'"', opening + 1)) + 1
        data = data[:start] + random.choice(PIECES) + data[end:] or b" "
    return data


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_file_never_gives_a_traceback(kind):
    good, read = READERS[kind]
    path = config_file() if kind == "settings" else Path.home() / "file"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(good)
    read(path)
    random = chance(kind)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(good, random))  # after a failure, the file holds the case
        with suppress(HubError):
            read(path)
