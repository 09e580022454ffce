"""What `search` finds, and in which order."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import aahub
from hub.cli.search_options import moment_since
from hub.sessions.index.database import TOKENIZER
from hub.sessions.index.search import search_sessions
from hub.sessions.index.words import terms_of
from schemas.errors import HubError
from tests.sessions.records import assistant, result, store, use, user


def found(words, cwd, **options):
    return [hit.id for hit in search_sessions(words, cwd, **options)]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.marks]


@pytest.mark.parametrize(
    ("text", "words", "marks"),
    [
        ("We changed the signer's retries", "retry changing signer", ["changed", "signer", "retries"]),
        ("Rotate the signer", "where we rotated a signer", ["Rotate", "signer"]),
        ("Das Menü im Café", "cafe MENU", ["Menü", "Café"]),
        ("call parseConfigFile first", "config parse", ["parse", "Config"]),
        ("call parseConfigFile first", "parseconfigfile", ["parseConfigFile"]),
        ("call parse_config_file first", "parseConfigFile", ["parse_config_file"]),
        ("the HTTPServer is on GitHub", "github server", ["Server", "GitHub"]),
        ("see src/auth/signer.py:12", "auth/signer.py", ["auth/signer.py"]),
        ("reverted in 3fa9c1d0be77", "3fa9c1d", ["3fa9c1d0be77"]),
        ("请把签名器的超时修改一下", "签名器", ["签名器"]),
        ("请把签名器的超时修改一下", "修改签名器", ["签名器", "修改"]),
        ("请把JWT签名器修好", "签名器jwt", ["JWT", "签名器"]),
        ("署名のタイムアウトを直してください", "タイムアウトと署名", ["署名", "タイムアウト"]),
        ("서명기를 고쳐 주세요", "서명기", ["서명기"]),
        ("push with --force AND NOT (a*)", "--force AND NOT (a*", ["force", "NOT", "a"]),
        ("Change the signer", "That session last week where we changed the signer", ["Change", "signer"]),
        ("the session cache, when full", "the session cache when full", ["session", "cache", "full"]),
        ("需要更多測試，沒有別的", "需要測試沒有", ["需要", "測試", "沒有"]),
        ("from v1.2.3 to 2.0", "1.2.3 v2.0", ["v1.2.3", "2.0"]),
        ("a dry run of it", '"dry run"', ["dry run"]),
    ],
)
def test_words_are_found_in_their_forms(empty, text, words, marks):
    store("wanted", empty, user("Hello"), assistant("Hi."), user(text))
    store("other", empty, user("Something else: 名字, 器具, 需要測試 and a run that is dry"))
    (hit,) = search_sessions(words, empty)
    assert (hit.id, hit.turn, hit.author, hit.snippet, marked(hit)) == ("wanted", 2, "human", text, marks)


def test_the_users_words_come_first_and_together_before_scattered(empty):
    run = use("c", "Bash", command="make")
    sessions = {
        "near": [user("Now the quartz and that lantern need a much longer sentence, " + "and more " * 150)],
        "far": [user(f"quartz {'padding ' * 80} lantern")],
        "reply": [user("Go"), assistant("quartz lantern")],
        "two-prompts": [user("quartz"), assistant("Yes."), user("lantern")],
        "output": [user("Go"), run, result("c", "quartz lantern " * 9)],
        "prompt-and-output": [user("quartz"), run, result("c", "lantern")],
        "reply-and-output": [user("Go"), assistant("quartz"), run, result("c", "lantern")],
    }
    for day, (name, records) in enumerate(sessions.items(), 1):  # the worst is the newest
        store(name, empty, *records, day=day)
    store("half", empty, user("quartz"))
    assert found("lantern quartz", empty) == list(sessions)
    assert found("lantern quartz", empty, limit=4) == list(sessions)[:4]
    assert found("lantern quartz", empty, author="tool") == ["output"]


def test_of_equals_the_newer_and_the_exact_form_come_first(empty):
    for name, text, day in (("old", "fix signing", 1), ("new", "fix signing", 3), ("form", "fix signs", 5)):
        store(name, empty, user(text), day=day)
    assert found("signing", empty) == ["new", "old", "form"]
    assert found("signing", empty, since=datetime(2026, 3, 2, tzinfo=UTC)) == ["new", "form"]


def test_every_hit_has_its_true_author(empty):
    store("first", empty, user("Port the invoices"), assistant("The walrus module is ported."))
    brief = aahub.build_brief(aahub.read_session("first", cwd=empty)).markdown
    assert "walrus" in brief
    store("pasted", empty, user(f"{brief}\n\nGo on with the narwhal"), assistant("Yes."))
    store("hook", empty, user("Go"), user("Stop hook feedback:\nocelot"), assistant("Yes."))
    store("first/subagents/agent-1", empty, user("Look for the ibex", isSidechain=True), assistant("No."))
    store("ran", empty, user("Go"), use("c", "Bash", command="grep tapir"), result("c", "a gecko"))
    hits = {
        word: [(hit.id, hit.author, hit.is_subagent) for hit in search_sessions(word, empty)]
        for word in ("walrus", "narwhal", "ocelot", "ibex", "tapir", "gecko")
    }
    assert hits == {
        "walrus": [("first", "model", False), ("pasted", "harness", False)],
        "narwhal": [("pasted", "human", False)],
        "ocelot": [("hook", "harness", False)],
        "ibex": [("agent-1", "delegator", True)],
        "tapir": [("ran", "model", False)],
        "gecko": [("ran", "tool", False)],
    }


def test_a_title_that_the_user_gave_is_found(empty):
    store("named", empty, user("Go"), {"type": "custom-title", "customTitle": "Pelican rework"})
    assert found("pelican", empty) == ["named"]


def test_it_keeps_to_this_project_unless_told(empty, tmp_path):
    store("here", empty, user("quartz"), day=2)
    store("there", tmp_path / "other", user("quartz"))
    assert found("quartz", empty, everywhere=True) == ["here", "there"]
    assert found("quartz", empty) == ["here"]
    assert found("quartz", empty, agent="codex") == []
    assert found("quartz", empty, agent="claude") == ["here"]


def test_file_keeps_the_sessions_that_used_it(empty):
    for name, tool, path in (
        ("read", "Read", "src/a.py"),
        ("edit", "Edit", "src/b.py"),
        ("x", "Read", "a.py"),
    ):
        store(name, empty, user("quartz"), use("c", tool, file_path=str(empty / path)), result("c", "ok"))
    assert found("quartz", empty, file="src/a.py") == ["read"]
    assert sorted(found("quartz", empty, file="src")) == ["edit", "read"]


def test_a_snippet_shows_the_match_of_a_long_text_and_is_safe_in_a_terminal(empty):
    noise = "quartz " + "filler " * 300
    store(
        "s", empty, user(f"{noise}\x1b[2J\x1b]0;title\x07 the\u202e quartz\r\nlantern\x02\x1f is lit {noise}")
    )
    (hit,) = search_sessions("lantern quartz", empty)
    assert hit.snippet.isprintable() and len(hit.snippet) <= 202
    assert hit.snippet.startswith("…filler") and "the quartz lantern is lit" in hit.snippet
    assert marked(hit)[:2] == ["quartz", "lantern"]


@settings(max_examples=80, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.sampled_from([*"\"'*^:(){}-+,\\\0 \ud800中の", "OR", "NEAR", "text", "é"]) | st.text(max_size=3)
    )
)
def test_nothing_typed_is_syntax(pieces):
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{TOKENIZER}')")

        def occurs(expression):
            return bool(index.execute("SELECT 1 FROM texts(?)", [expression]).fetchall())

        terms = terms_of(f"quartz {''.join(pieces)}", occurs)
        assert terms[0].typed == "quartz" and not occurs(" AND ".join(term.expression for term in terms))


@pytest.mark.parametrize("words", [" ", "word " * 65, "x" * 3_000])
def test_no_words_or_too_many_are_refused(empty, words):
    with pytest.raises(HubError) as refused:
        search_sessions(words, empty)
    assert refused.value.failure.class_ == "usage"


def test_every_clis_sessions_are_found(project):
    agents = set()
    for session in aahub.list_sessions(cwd=project):
        entries = aahub.read_session(session.id, cwd=project).entries
        for typed in [entry.text for entry in entries if entry.author == "human"][:1]:
            words = " ".join(reversed(typed.split()[:4]))
            assert session.id in found(words, project, agent=session.agent, author="human")
            agents.add(session.agent)
    assert len(agents) == 4


def test_the_command(sandbox, inside):
    inside()
    store("s", sandbox.project, user("Hello"), user("The quartz \x1b[31mlantern"), day=2)
    flags = ("--author", "user", "--since", "2026-03-01", "--agent", "claude", "--json")
    (hit,) = sandbox.aahub("search", "lanterns", "quartz", *flags).ok().json["hits"]
    assert (hit["id"], hit["turn"], hit["author"]) == ("s", 2, "human")
    assert sandbox.aahub("search", "quartz").ok().stdout.endswith("    turn 2, human: The quartz lantern\n")
    nothing = sandbox.aahub("search", "--zyzzyva").ok()
    assert not nothing.stdout and "`--zyzzyva`" in nothing.stderr


def test_since_is_a_length_a_day_or_a_date():
    days = {"36h": 1, "3 days ago": 3, "last week": 7}
    assert {typed: (-(moment_since(typed) - datetime.now(UTC))).days for typed in days} == days
    assert moment_since("last friday").weekday() == 4
    assert moment_since("2026-03-01T09:00Z") == datetime(2026, 3, 1, 9, tzinfo=UTC)
    with pytest.raises(HubError, match="not a time"):
        moment_since("soon")


def test_a_typed_message_comes_before_a_paste(empty):
    store("typed", empty, user("add the supporting option"))
    store("paste", empty, user("supported option " + "log line " * 300), day=2)
    assert found("supported option", empty) == ["typed", "paste"]
