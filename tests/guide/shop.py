"""The guide's project, and what the scripted model does in it."""

import json
import os
import re
import time
from datetime import date, timedelta

from tests.support import Call, Quota, Read, Say, Shell, Write
from tests.support.clis import BARE, skip_first_run_screens
from tests.support.hooks import allow_codex_plugins

CLAUDE, CODEX = "anthropic", "openai-responses"

INVOICES = '''\
def total(invoice):
    """In cents."""
    return sum(cents for _, cents in invoice["lines"])
'''
EXPORT = """\
from shop.invoices import total


def to_csv(invoices):
    return [f"{each['number']};{total(each)}" for each in invoices]
"""
EXPORT_IN_EUROS = EXPORT.replace("{total(each)}", "{total(each) / 100:.2f}")
TEST_INVOICES = """\
from shop.invoices import total


def test_total():
    assert total({"lines": [("Tea", 450), ("Pot", 1500)]}) == 1950
"""
TEST_EXPORT = """\
from shop.export import to_csv


def test_row():
    assert to_csv([{"number": 7, "lines": [("Tea", 1950)]}]) == ["7;19.50"]
"""
DISCOUNT = """\
def discounted(cents, percent):
    return round(cents * (100 - percent) / 100)
"""
DISCOUNT_HALF_UP = """\
def discounted(cents, percent):
    return (cents * (100 - percent) + 50) // 100
"""
TEST_DISCOUNT = """\
from shop.discount import discounted


def test_ten_percent():
    assert discounted(2000, 10) == 1800
"""
FINDING = {
    "file": "shop/discount.py",
    "line": 2,
    "severity": "medium",
    "text": "round() sends half a cent to the even side, not up.",
}
FILES = {
    "shop/__init__.py": "",
    "shop/invoices.py": INVOICES.replace("cents for", "cents / 100 for"),
    "tests/test_invoices.py": TEST_INVOICES,
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1.0"\n',
    "uv.lock": "version = 1\n",
    ".gitignore": "__pycache__/\n",
    "CLAUDE.md": "Run the tests with `pytest -q`.\n",
    ".claude/settings.json": json.dumps(
        {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash(pytest:*)"]}}
    ),
}


def open_shop(sandbox, model):
    """`~/shop`, both CLIs logged in to a plan, and a session from last week. aahub has never run."""
    sandbox.project = sandbox.project.rename(sandbox.home / "shop")
    del sandbox.env["AAHUB_HOME"]
    sandbox.aahub_home = sandbox.home / ".local/share/aahub"
    sandbox.install("claude-code", model, subscription=True)
    sandbox.install("codex", model, subscription=True, default_model=True)
    _, answer = model.pages["/accounts/check"]  # Codex's screen wants HTTPS there, though it calls nothing
    answer["accounts"][0]["workspace_backend_origin"] = model.url.replace("http:", "https:")
    model.aside(lambda request: "single-line task title" in request.user_text, Say('{"title": "Export"}'))
    allow_codex_plugins(sandbox)
    skip_first_run_screens(sandbox)
    sandbox.program("pytest", 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec python -m pytest "$@"')
    for path, content in FILES.items():
        sandbox.write(path, content)
    sandbox.commit("Add invoices")
    _last_week(sandbox, model)


def _last_week(sandbox, model):
    model.script(
        Say("They are added up as floats. How should they be rounded?"),
        Write("shop/invoices.py", INVOICES),
        Say("Amounts are whole cents now. Avoid round(): it sends a half to the even side."),
    )
    sandbox.bare("codex", "Some invoice totals are a cent off. Find out why.").ok()
    answer = "The tax office wants half a cent rounded up."
    sandbox.cli("codex", *BARE["codex"].split()[:-1], "resume", "--last", answer).ok()
    sandbox.commit("Add up in cents")

    (file,) = sandbox.home.glob(".codex/sessions/**/*.jsonl")
    ago = timedelta(days=8)
    days = re.compile(r"\d{4}-\d\d-\d\d(?=T)")
    sandbox.write(file, days.sub(lambda day: str(date.fromisoformat(day[0]) - ago), sandbox.read(file)))
    os.utime(file, (time.time() - ago.total_seconds(),) * 2)


def morning(model):
    """Claude Code runs out of quota with a test failing, and Codex finishes. Returns that quota."""
    quota = Quota()
    model.script(
        [Write("shop/export.py", EXPORT), Write("tests/test_export.py", TEST_EXPORT)],
        Write("uv.lock", "version = 2\n"),
        Shell("pytest -q"),
        [Say("The test fails because total() is in cents. It must be divided."), Read("shop/invoices.py")],
        quota,
        api=CLAUDE,
    )
    model.script(
        Write("shop/export.py", EXPORT_IN_EUROS),
        Shell("pytest -q", escalate=False),
        Say("The export now writes euros, with semicolons. Both tests pass."),
        api=CODEX,
    )
    return quota


def reset(sandbox, quota):
    """In place of a wait of two hours, the time of the reset is moved to now wherever it was stored."""
    now = int(time.time())
    for file in sandbox.home.glob(".claude/projects/*/*.jsonl"):
        sandbox.write(file, sandbox.read(file).replace(str(quota.resets_at), str(now)))
    sandbox.sql("UPDATE agent_limits SET resets_at = ? WHERE spent", now)


def afternoon(model):
    """Codex writes, and Claude Code finds a fault in its first try."""
    model.script(
        [Write("shop/discount.py", DISCOUNT), Write("tests/test_discount.py", TEST_DISCOUNT)],
        Say("I added discounted(), with a test."),
        Write("shop/discount.py", DISCOUNT_HALF_UP),
        Say("discounted() now rounds half a cent up."),
        api=CODEX,
    )
    model.script(*(Call("StructuredOutput", {"findings": found}) for found in ([FINDING], [])), api=CLAUDE)
