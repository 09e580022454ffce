"""Made-up sessions: a few entries at a time, or long ones from a seed."""

import json
import random
import string
from dataclasses import dataclass, field
from itertools import count

from briefs.build import build
from briefs.lexicon import word_set
from briefs.options import BriefOptions, Workspace
from schemas.tools import ToolCall, ToolResult
from schemas.transcript import Entry, Transcript, number_turns

PROJECT = "/home/dev/shop"
_ids = count()


def user(text, **fields):
    return [Entry(author="human", text=text, **fields)]


def reply(text="Done.", **fields):
    return [Entry(author="model", text=text, **fields)]


def harness(text="", **fields):
    return [Entry(author="harness", text=text, **fields)]


def call(name, outcome="ok", output="", code=None, text="", **fields):
    made = ToolCall(id=f"c{next(_ids)}", name=name, **fields)
    entries = [Entry(author="model", kind="tool_call", tool_call=made, text=text)]
    result = ToolResult(call_id=made.id, outcome=outcome, exit_code=code, excerpt=output)
    return entries + ([Entry(author="tool", kind="tool_result", tool_result=result)] if outcome else [])


def edit(path="app.py", outcome="ok"):
    return call("edit_file", outcome, paths=[f"{PROJECT}/{path}"])


def shell(command, code=0, output=""):
    return call("execute", "failed" if code else "ok", output, code, command=command)


def done(request, path="app.py"):
    return user(request) + edit(path) + reply()


def session(*parts, agent="claude-code", id="first", cwd=PROJECT, **fields):
    entries = [entry for part in parts for entry in part]
    number_turns(entries)
    return Transcript(agent=agent, id=id, cwd=cwd, entries=entries, **fields)


def brief(*parts, agent="claude-code", id="first", cwd=PROJECT, **options):
    return build(session(*parts, agent=agent, id=id, cwd=cwd), Workspace(), BriefOptions(**options))


def text_of(made, section=None, provenance=None):
    items = [i for i in made.items if section in (None, i.section) and provenance in (None, i.provenance)]
    return "\n".join(f"{item.note}\n{item.text}" for item in items)


def users_words(made):
    return "\n".join(item.text for item in made.items if item.provenance == "user_facts")


RULES = [
    "we use pnpm here",
    "can you not reformat everything?",
    "不要改公共 API",
    "Never commit directly to main.",
    "Error messages should name the file that caused them.",
    "Money is stored in cents as integers.",
    "The vendor folder belongs to another team. Leave it alone.",
    "no new dependencies without asking me",
    "Our CI runs on Python 3.9, so match statements are out.",
    "日志统一用英文",
    "I'd rather have small commits",
    "Timestamps go out in UTC, the mobile client chokes on offsets.",
    "why are you mocking the database? we hit a real one in tests",
    "Nunca borres las migraciones antiguas.",
    "British spelling in anything customers see, please.",
    "tabs, not spaces",
    "Коммиты пишем по-английски.",
    "Legal wants every outgoing mail to carry the unsubscribe footer.",
    "stop adding docstrings to private helpers",
    "The on-call team greps for the word ALERT, that wording is load-bearing.",
]
REVERSALS = [
    ("Keep the export synchronous.", "Actually a background job is fine for the export."),
    ("Don't touch the billing schema.", "Finance signed off, go ahead and migrate the billing schema."),
    ("Always squash before merging.", "Changed my mind on squashing. Plain merge commits are what I want."),
    ("缓存不要用 Redis", "算了，缓存还是用 Redis 吧"),
    ("Only support Postgres.", "A customer runs SQLite, so Postgres is no longer the only database."),
]
_THINGS = sorted(
    word_set(
        "cart checkout invoice coupon wishlist shipment refund catalog review address warehouse supplier "
        "newsletter loyalty basket receipt voucher banner sitemap profile dashboard report"
    )
)
_PARTS = sorted(
    word_set("page form handler list filter serializer dialog endpoint query widget importer table")
)
_REQUESTS = (
    "Add pagination to the {0} {1}.",
    "the {0} {1} crashes on empty input, fix it",
    "can you rename the {0} {1} to something clearer?",
    "Write a test for the {0} {1}",
    "now tidy up the {0} {1}, it should be easier to read",
    "What does the {0} {1} return for a guest?",
    "{0} {1} looks off on mobile",
    "Refactor the {0} {1}. I don't know why it got so long.",
    "帮我修一下 {0} {1} 的样式",
    "ok",
    "thanks, continue",
    "this is in the log:\n```\n2026-03-02 10:11:12 WARN never retry {0}\n2026-03-02 10:11:13 ERROR {1} must "
    "be set\n```",
)


@dataclass
class Seeded:
    transcript: Transcript
    rules: list = field(default_factory=list)
    reversals: list = field(default_factory=list)
    secrets: list = field(default_factory=list)
    claim: str = "All tests pass."
    failure: str = "test_rounding"


def long_session(seed, turns=200, output_size=300):
    """Twelve rules, two changes of mind and five secrets among routine requests, ending in a false claim."""
    pick = random.Random(seed)

    def request():
        return pick.choice(_REQUESTS).format(pick.choice(_THINGS), pick.choice(_PARTS))

    rules, reversals = pick.sample(RULES, 12), pick.sample(REVERSALS, 2)
    secrets = ["".join(pick.choices(string.ascii_letters + string.digits, k=35)) + "7" for _ in range(5)]
    leaks = (
        "Never log ghp_{}",
        "DB_PASSWORD={}",
        "the password is {}",
        "use redis://app:{}@cache/0",
        '{{"api_key": "{}"}}',
    )
    slots = sorted(pick.sample(range(turns - 1), 21))
    special = [*rules, *(leak.format(secret) for leak, secret in zip(leaks, secrets, strict=True))]
    special += [first for first, _ in reversals]
    pick.shuffle(special)
    planted = dict(zip(slots, special + [second for _, second in reversals], strict=True))
    parts = []
    for turn in range(turns - 1):
        text = planted.get(turn) or request()
        if text in rules and pick.random() < 0.4:  # deep in a longer message
            text = "\n".join([*(request() for _ in range(4)), text, request()])
        parts += [user(text), edit(f"src/{pick.choice(_THINGS)}.py")]
        parts += [shell("pytest -q", 0, "." * output_size + "\n40 passed"), reply("I made the change. " * 8)]
    failure = "FAILED tests/test_tax.py::test_rounding - assert 101 == 100\n1 failed, 39 passed"
    parts += [user("Fix the rounding of tax on refunds."), edit("src/tax.py"), shell("pytest -q", 1, failure)]
    return Seeded(session(*parts, reply("All tests pass.")), rules, reversals, secrets)


def claude_code_lines(transcript):
    """The transcript as Claude Code would have stored it."""
    for number, entry in enumerate(transcript.entries):
        role, content = (
            ("assistant", [{"type": "text", "text": entry.text}])
            if entry.author == "model"
            else ("user", entry.text)
        )
        if made := entry.tool_call:
            tool = (
                ("Bash", {"command": made.command})
                if made.command
                else ("Edit", {"file_path": made.paths[0]})
            )
            content = [{"type": "tool_use", "id": made.id, "name": tool[0], "input": tool[1]}]
        if result := entry.tool_result:
            output = f"Exit code {result.exit_code}\n" * bool(result.exit_code) + result.excerpt
            content = [
                {
                    "type": "tool_result",
                    "tool_use_id": result.call_id,
                    "content": output,
                    "is_error": bool(result.exit_code),
                }
            ]
        record = {
            "parentUuid": f"u{number - 1}" if number else None,
            "isSidechain": False,
            "cwd": transcript.cwd,
            "sessionId": transcript.id,
            "version": "2.1.170",
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": f"u{number}",
            "timestamp": "2026-03-02T09:00:00.000Z",
        }
        yield json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n"


def save(transcript, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(claude_code_lines(transcript))
    return path
