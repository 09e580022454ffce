import json
import os
from pathlib import Path

import pytest

from hub.policy.policy_file import allow_rule, load_policy_file, parse_rules
from hub.policy.rules import judge, may_read
from hub.policy.subjects import exact_rules
from schemas import tools
from schemas.catalog import json_schema
from schemas.errors import HubError
from schemas.policy import ACCESS_LEVELS, Rule
from schemas.tools import ToolCall


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/out").symlink_to(tmp_path)
    return tmp_path / "project"


def verdicts(workspace, name, *paths, rules=(), **args):
    """At read, ask, edit and full."""
    call = ToolCall(id="1", name=name, paths=[str(path) for path in paths], args=args)
    found = (judge(call, access=level, rules=list(rules), workspace=workspace) for level in ACCESS_LEVELS)
    return " ".join(judgement.verdict for judgement in found)


def rule(tool, match="*", decision="deny", **more):
    return Rule(tool=tool, match=match, decision=decision, **more)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (tools.READ_TOOLS | tools.BOOKKEEPING_TOOLS | tools.SUBAGENT_TOOLS, "allow allow allow allow"),
        (tools.EDIT_TOOLS | {"todo_done"}, "deny ask allow allow"),
        (tools.WEB_TOOLS, "ask ask ask allow"),
        ({"mcp__db__query", "NotebookThing"}, "deny ask ask allow"),
        ({"config_write"}, "deny ask ask ask"),
    ],
)
def test_the_levels(workspace, names, expected):
    assert {verdicts(workspace, name, "src/a.py") for name in names} == {expected}


@pytest.mark.parametrize("path", ["../x", "src/../../x", "out/x", "out/../x", "~/x", "/etc/x", "a/" * 5000])
def test_leaving_the_workspace_asks(workspace, path):
    assert verdicts(workspace, "read_file", path) == "ask ask ask allow"
    assert (
        verdicts(workspace, "write_file", "src/a", path, rules=[allow_rule("write_file:*")])
        == "deny ask ask allow"
    )


def test_links_are_followed_even_where_they_dangle_or_loop(workspace):
    (workspace / "dangling").symlink_to("../missing")
    (workspace / "loop").symlink_to("loop")
    assert verdicts(workspace, "write_file", "dangling") == "deny ask ask allow"
    assert verdicts(workspace, "write_file", "loop/../out/x") == "deny ask ask allow"
    assert verdicts(workspace / "out/project", "write_file", workspace / "a") == "deny ask allow allow"


def test_a_glob_pattern_cannot_lead_outside(workspace):
    assert verdicts(workspace, "glob", pattern="../*") == "ask ask ask allow"


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/pre-commit",
        ".GIT/config",
        "sub/.git",
        ".aahub/config.toml",
        ".mcp.json",
        "src/.claude/hooks/a",
    ],
)
def test_edits_to_what_runs_code_ask(workspace, path):
    assert verdicts(workspace, "edit_file", path, rules=[allow_rule("edit_file:*")]) == "deny ask ask allow"
    assert (
        verdicts(workspace, "edit_file", path, rules=[allow_rule(f"edit_file:{path}")])
        == "deny allow allow allow"
    )
    assert verdicts(workspace, "read_file", path) == "allow allow allow allow"


def test_files_with_like_names_are_ordinary(workspace):
    assert (
        verdicts(workspace, "edit_file", ".gitignore", ".github/a.yml", "AGENTS.md") == "deny ask allow allow"
    )


def test_an_edit_that_names_no_file_asks(workspace):
    assert verdicts(workspace, "edit_file") == "deny ask ask allow"
    assert verdicts(workspace, "edit_file", rules=[rule("edit_file", ".env")]) == "deny ask ask ask"


def test_aahubs_folders_are_closed_but_for_a_tasks_own_worktree(workspace):
    own = Path(os.environ["AAHUB_HOME"])
    (workspace / "door").symlink_to(own)
    everything = [allow_rule("read_file:/*")]
    for path in (own / "config.toml", "door/aahub.db"):
        assert verdicts(workspace, "read_file", path, rules=everything) == "deny deny deny deny"
    assert verdicts(own.parent, "write_file", "aahub/config.toml") == "deny deny deny deny"
    assert verdicts(own, "write_file", "config.toml") == "deny deny deny deny"
    assert not may_read(own / "aahub.db", rules=[], workspace=own.parent)
    worktree = own / "worktrees/t1/src"
    assert verdicts(worktree, "write_file", "a") == "deny ask allow allow"
    assert verdicts(worktree, "write_file", "../a") == "deny ask ask allow"
    assert verdicts(worktree, "write_file", "../../t2/a") == "deny deny deny deny"


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        *(
            (".env", "src/.ENV"),
            ("*.pem", "a/b/c.pem"),
            ("secrets/", "secrets/a/b"),
            ("secrets/**", "secrets/a"),
        ),
        *(
            ("**/key", "key"),
            ("./key", "src/../key"),
            ("~/.ssh/*", "~/.ssh/id"),
            ("app/[id]/*", "app/[id]/a"),
        ),
        *(("key", "alias"), ("caf\u00e9", "cafe\u0301"), ("../shared/*", "out/shared/a")),
    ],
)
def test_a_path_rule_holds_for_every_tool_that_shows_content(workspace, pattern, path):
    (workspace / "alias").symlink_to("key")
    rules = [rule("read_file", pattern)]
    for tool in ("read_file", "grep", "outline"):
        assert verdicts(workspace, tool, path, rules=rules) == "deny deny deny deny"
    assert not may_read(path, rules=rules, workspace=workspace)
    assert verdicts(workspace, "read_file", "src/a.py", rules=rules) == "allow allow allow allow"


def test_only_these_paths(workspace):
    (workspace / "plans").mkdir()
    (workspace / "plans/link").symlink_to("../src/a.py")
    rules = [rule("write_file", unless=["plans/", "TODO.md"])]
    assert verdicts(workspace, "edit_file", "plans/a/b.md", "TODO.md", rules=rules) == "deny ask allow allow"
    for path in ("src/a.py", "src/TODO.md", "plans/../src/a.py", "plans/link", "plans2/a", "../plans/a"):
        assert verdicts(workspace, "edit_file", "TODO.md", path, rules=rules) == "deny deny deny deny"


def test_an_allow_rule_can_have_exceptions(workspace):
    rules = [rule("edit_file", "src/*", "allow", unless=["*.lock"])]
    assert verdicts(workspace, "edit_file", "src/a", rules=rules) == "deny allow allow allow"
    assert verdicts(workspace, "edit_file", "src/a.lock", rules=rules) == "deny ask allow allow"


def test_exact_rules_allow_the_same_files_again(workspace):
    rules = exact_rules(ToolCall(id="1", name="edit_file", paths=["a*", "../b"]))
    assert verdicts(workspace, "edit_file", "a*", "../b", rules=rules) == "deny allow allow allow"
    assert verdicts(workspace, "edit_file", "ab", rules=rules) == "deny ask allow allow"


def test_urls_are_matched_by_their_parts(workspace):
    rules = [allow_rule("webfetch:https://*.example.com/docs/*"), rule("webfetch", "bad.test")]
    assert verdicts(workspace, "webfetch", url="https://A.example.com/docs/x", rules=rules).startswith(
        "allow"
    )
    for url in (
        *("https://other.test/.example.com/docs/x", "https://a.example.com@other.test/docs/x"),
        *("https://a.example.com/docs/../x", "https://[bad"),
    ):
        assert verdicts(workspace, "webfetch", url=url, rules=rules) == "ask ask ask allow"
    assert (
        verdicts(workspace, "webfetch", url="http://u@BAD.test.:80/x", rules=rules) == "deny deny deny deny"
    )


def test_mcp_tools_go_by_name(workspace):
    rules = [allow_rule("mcp__db__*"), rule("mcp__db__drop")]
    assert verdicts(workspace, "mcp__db__query", rules=rules) == "deny allow allow allow"
    assert verdicts(workspace, "mcp__db__drop", rules=rules) == "deny deny deny deny"


POLICY = json.dumps({"rules": [{"tool": "execute", "match": "curl //a *", "decision": "deny"}]}, indent=2)


@pytest.mark.parametrize(
    "content",
    [
        *(POLICY.encode(), POLICY.encode("utf-8-sig"), POLICY.encode("utf-16")),
        POLICY.replace("\n", "\r\n\r\n").encode(),
        POLICY.replace("curl ", "curl\u00a0").encode(),
        b'// mine\n{"Rules": [/*1*/ {"Tool": "Execute", "MATCH": " curl //a * ", "decision": "DENY",},],}',
        b'[{"tool": "execute", "match": "curl //a *", "decision": "deny", "comment": "why"}]',
    ],
)
def test_a_policy_file_as_people_save_it(tmp_path, content):
    (tmp_path / "policy.json").write_bytes(content)
    assert load_policy_file(tmp_path / "policy.json") == [rule("execute", "curl //a *")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "not valid JSON"),
        ('{\n"rules": [oops]}', "line 2"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 1_000_001, "over 1,000,000 bytes"),
        ('{"permissions": {}}', 'no "rules"'),
        ('{"rules": [], "rules": []}', "twice"),
        ('{"rules": ["rm *"]}', "rule 1, is not an object"),
        (POLICY.replace("execute", "Bash"), 'Did you mean "execute"'),
        (POLICY.replace("execute", "raed_file"), 'Did you mean "read_file"'),
        (POLICY.replace("match", "mtach"), 'Did you mean "match"'),
        (POLICY.replace("curl", "curl\\u0000"), "hidden characters"),
        (POLICY.replace("deny", "block"), "'block'"),
        (POLICY.replace('"curl //a *"', "null"), "is not text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_policy_file_is_named(tmp_path, content, said):
    (tmp_path / "policy.json").write_text(content)
    with pytest.raises(HubError) as raised:
        load_policy_file(tmp_path / "policy.json")
    failure = raised.value.failure
    assert said in f"{failure.message} {failure.recovery}" and "policy.json" in failure.message
    assert failure.exit_code == 2


def test_every_url_of_a_fetch_is_judged(workspace):
    urls = ["https://docs.example/a", "https://other.example/b"]
    allowing = [rule("webfetch", "https://docs.example/*", "allow")]
    assert verdicts(workspace, "webfetch", rules=allowing, url=urls[0], urls=urls) == "ask ask ask allow"
    denying = [rule("webfetch", "other.example")]
    assert verdicts(workspace, "webfetch", rules=denying, url=urls[0], urls=urls) == "deny deny deny deny"


@pytest.mark.parametrize("name", ["mcp__my-db__drop", "mcp__my_db__drop", "mcp__my__db_drop"])
def test_an_mcp_server_is_denied_however_a_cli_spells_it(workspace, name):
    assert verdicts(workspace, name, rules=[rule("mcp__my-db__*")]) == "deny deny deny deny"
    assert verdicts(workspace, name, rules=[rule("mcp__my.db__*", decision="allow")]) == "deny ask ask allow"


def test_starting_in_a_guarded_folder_lifts_no_guard(workspace):
    (workspace / ".git/hooks").mkdir(parents=True)
    (workspace / ".git/HEAD").touch()
    assert verdicts(workspace / ".git/hooks", "write_file", "pre-commit") == "deny ask ask allow"
    for pattern in ("src/", "src/a.py", "./src/*.py"):
        rules = [rule("edit_file", pattern)]
        assert verdicts(workspace / "src", "edit_file", "a.py", rules=rules) == "deny deny deny deny"
    assert (
        verdicts(workspace / "src", "edit_file", "a.py", rules=[rule("edit_file", "project/")])
        == "deny ask allow allow"
    )


def test_a_policy_file_may_be_named_from_home_where_no_shell_expands_it():
    (Path.home() / "policy.json").write_text('[{"tool": "execute", "decision": "deny"}]', encoding="utf-8")
    assert load_policy_file(Path("~/policy.json")) == [rule("execute")]


def test_the_published_schema_has_just_the_fields_that_a_policy_file_takes():
    fields = json.loads(json_schema("PolicyFile"))["$defs"]["Rule"]["properties"]
    assert parse_rules([dict.fromkeys(fields, "*") | {"decision": "deny"}], "The file")
