"""A long chat with rules strewn through it, for the tests and the benchmark."""

import json

from hub.runtime.summarize import SUMMARISER
from schemas.task import PromptPart
from tests.support import Read, Say

RULES = (
    "Never edit anything under vendor/.",
    "Always use pnpm, not npm.",
    "Don't add new dependencies without asking me.",
    "Commit messages must be in the imperative.",
    "不要修改数据库迁移文件。",
    "Keep the public API of parser.py unchanged.",
    "From now on, dates are always UTC.",
    "I prefer small functions over classes.",
    "Do not run the e2e suite, it costs money.",
    "Only use the staging database.",
)
VERBS = ("Fix", "Rename", "Document", "Speed up", "Look at", "Simplify", "Test")
THINGS = (
    "loader",
    "cache",
    "router",
    "exporter",
    "login form",
    "scheduler",
    "search index",
    "mailer",
    "cart",
)


def is_summary_request(request):
    return SUMMARISER in request.system


def request_tokens(request):
    """Not aahub's estimate: a token for every three bytes, which is more than real tokenizers count."""
    return len((request.text + json.dumps(request.body.get("tools", []))).encode()) // 3


def assert_calls_are_paired(request):
    roles = [role for role, _ in request.messages]
    assert roles.count("call") == roles.count("tool")
    assert "tool" not in roles or roles.index("call") < roles.index("tool")


def prepare(sandbox, model):
    sandbox.write("module.py", "".join(f"def step_{n}(value):\n    return value + {n}\n" for n in range(60)))
    answer = Say("That is done, and the change is small. " * 8)
    model.default = lambda request: answer if request.messages[-1][0] == "tool" else Read("module.py")


async def hold(conversation, turns):
    for turn in range(turns):
        text = f"{VERBS[turn % 7]} the {THINGS[turn % 9]} in pkg{turn}/main.py, see ticket {1000 + turn}."
        index, rest = divmod(turn, turns // (len(RULES) + 1))
        if not rest and index < len(RULES):
            text += f" {RULES[index]}"
        await conversation.send([PromptPart("human", text)])
