import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from briefs.tokens import estimate_tokens
from hub.config.providers import choose_model, is_local
from hub.config.settings import load_settings, validate
from hub.policy.trust import grant
from hub.runtime.roles import catalog
from hub.runtime.roles.catalog import Roles
from hub.runtime.roles.role import parse_role
from schemas.errors import HubError
from schemas.policy import Decision, Rule
from tests.support import Call, Read, Shell, Write
from tests.team.helpers import child, spawn, write_role

READING = {"ls", "read_file", "glob", "grep", "outline", "todos_open"}
WEB, WRITING = {"web_search", "webfetch"}, {"write_file", "edit_file"}
PATHS = ["AGENTS.md", "TODO.md", "app.py", "designs/a.md", "docs/a.md", "plans/a.md", "reviews/a.md"]
TEAM_TOOLS = {"spawn", "abort", "list", "glob", "grep", "todos_open", "todo_done", "todo_block"}
EVERYTHING = READING | WEB | WRITING | {"execute", "subagent", "write_todos", "config_read", "config_write"}


@pytest.mark.parametrize(
    ("role", "tools", "written", "has_instructions"),
    [
        ("orchestrator", TEAM_TOOLS, [], True),
        ("planner", READING | WEB | WRITING, ["AGENTS.md", "TODO.md", "plans/a.md"], True),
        ("reviewer", READING | WEB | WRITING, ["reviews/a.md"], True),
        ("documenter", READING | WEB | WRITING, ["docs/a.md"], True),
        ("coder", EVERYTHING, PATHS, True),
        ("debugger", READING | WEB | {"execute"}, [], True),
        ("researcher", READING | WEB, [], False),
        ("designer", READING - {"outline"} | WEB | WRITING | {"execute"}, ["designs/a.md"], False),
        ("gitter", READING | {"execute"}, [], False),
    ],
)
@pytest.mark.slow
def test_each_role_has_its_tools_and_limits(hub, model, sandbox, role, tools, written, has_instructions):
    sandbox.write("AGENTS.md", "The house style.")
    sandbox.commit()
    model.script(Read("AGENTS.md"), [Write(path, "x") for path in [*PATHS, "plans/../app.py"]])
    assert hub.run(role=role).changed_files == written
    first = model.requests[0]
    assert (set(first.tool_names), "The house style." in first.system) == (tools, has_instructions)


@pytest.mark.slow
def test_a_shell_for_one_program(hub, model, monkeypatch):
    for name in ("AAHUB_HORDE_URL", "AAHUB_POLLINATIONS_URL"):
        monkeypatch.setenv(name, model.url)
    status, *others = hub.results(
        [Shell("git status"), Shell("touch a"), Shell("git log > a"), Shell("git log; touch a")],
        role="gitter",
    )
    assert "exit code 0" in status and all("gitter may not" in result for result in others)
    commands = ["gen --help -o designs/a.png", "gen x --out app.py", "gen x --out=designs/../a", "pw stop"]
    helped, *others = hub.results(list(map(Shell, commands)), role="designer")
    assert "Usage: aahub gen" in helped
    assert ["designer may not" in result for result in others] == [True] * 3


def test_the_reviewer_sees_the_diff_but_no_closed_file(hub, model, sandbox):
    sandbox.write("README.md", "A changed line\n")
    sandbox.write("new.py", "a_new_line = 1\n")
    sandbox.write("private.txt", "Not for agents\n")
    rules = [Rule(tool="read_file", match="private.txt", decision="deny")]
    for label in ("uncommitted changes", "last commit"):
        if label == "last commit":
            sandbox.commit()
        reviewer = child(model, "Review")
        model.script(spawn("reviewer", "Review"))
        hub.run(role="orchestrator", rules=rules)
        text = reviewer.requests[0].user_text
        assert "+A changed line" in text and "+a_new_line" in text and "Not for agents" not in text
        assert f"The diff of the {label}" in text


def test_the_users_role_overrides_and_a_projects_only_once_trusted(hub, sandbox):
    def coder():
        return Roles(sandbox.project, load_settings()).find("coder").prompt

    write_role(sandbox, "mine", "name: Coder", "The user's.")
    sandbox.write(".aahub/roles/coder.md", "---\n---\nThe project's.")
    sandbox.write(".aahub/roles/extra.md", "---\n---\n")
    assert coder() == "The user's." and hub.run(role="extra").error.class_ == "untrusted"
    grant(sandbox.project)
    assert coder() == "The project's."
    sandbox.write(".aahub/roles/coder.md", "---\n---\nChanged.")
    assert coder() == "The user's."


def test_a_broken_role_spoils_only_itself(hub, sandbox):
    write_role(sandbox, "coder", "write: src/")
    assert "did you mean writes?" in hub.run(role="coder").error.message
    task = hub.run(role="planner")
    assert task.error is None and "coder.md" in task.warnings[0]


def test_sampling_and_switches_apply_on_the_next_call_and_are_logged_without_keys(
    hub, model, sandbox, monkeypatch
):
    monkeypatch.setenv("LOCAL_KEY", "a-very-private-value")
    hub.set("providers.local.api_key_env", "LOCAL_KEY")
    front = "temperature: 0.2\ntop-p: 0.9\ntop_k: 20\nmax_tokens: 500\nmin_p: 0.05\nrepeat_penalty: 1.1"
    write_role(sandbox, "tuned", f"{front}\nchat_template_kwargs: {{enable_thinking: false}}\nmodel: small")

    def change(_):
        hub.set("roles.tuned.temperature", 0)
        hub.set("tools.disabled", ["execute", "webfech"])
        hub.set("log_requests", True)
        return Call("ls")

    model.script(change, Call("execute", {"command": "touch a"}))
    task = hub.run("My key is a-very-private-value", role="tuned")
    first, second, third = model.requests
    sent = {"temperature": 0.2, "top_p": 0.9, "top_k": 20, "min_p": 0.05, "repeat_penalty": 1.1}
    sent |= {"chat_template_kwargs": {"enable_thinking": False}, "model": "small"}
    assert sent.items() <= first.body.items() and second.body["temperature"] == 0
    assert 500 in (first.body.get("max_tokens"), first.body.get("max_completion_tokens"))
    assert "execute" not in second.tool_names and "Unknown tool" in third.tool_results[-1]
    assert "did you mean webfetch?" in task.warnings[0]
    log = (sandbox.aahub_home / "logs/requests.jsonl").read_text(encoding="utf-8")
    lines = [json.loads(line) for line in log.splitlines()]
    assert [(line["task"], line["role"], line["body"]["top_k"]) for line in lines] == [
        (task.id, "tuned", 20)
    ] * 2
    assert "a-very-private-value" not in log and first.key == "a-very-private-value"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("api", "sent"),
    [("anthropic", '"top_k": 20'), ("google", '"topK": 20'), ("openai-responses", '"temperature": 0.5')],
)
def test_a_vendors_api_gets_only_what_it_knows(hub, model, api, sent):
    hub.use(api)
    hub.set("roles.default", {"temperature": 0.5, "top_k": 20, "min_p": 0.1})
    hub.run()
    assert sent in json.dumps(model.last.body) and "min_p" not in json.dumps(model.last.body)


def test_the_prompts_stay_small(hub, model, sandbox):
    def whole():
        system = model.last.system.replace(str(sandbox.project), "/home/dev/code/project")
        return system + json.dumps(model.last.body["tools"], separators=(",", ":"))

    sandbox.write("TODO.md", "")
    hub.run(access="ask", answers=[Decision(decision="approve")])
    assert len(whole().encode()) < 5_000 and {"todo_done", "ask_user"} <= {*model.last.tool_names}
    hub.run(role="orchestrator")
    assert estimate_tokens(whole()) <= 1_200


def test_outline_and_a_private_page(hub, model, sandbox):
    sandbox.write("a.py", "\ndef main(): ...\n")
    page = Call("webfetch", {"url": f"{model.url}/v1/models"})
    answers = [Decision(decision="approve"), Decision(decision="reject")]
    outlined, fetched, refused = hub.results(Call("outline", {"path": "a.py"}), page, page, answers=answers)
    assert outlined == "2 main()" and "scripted" in fetched and "Rejected" in refused and len(hub.asked) == 2


@pytest.mark.parametrize(
    ("url", "local"),
    [("http://localhost:1", True), ("http://192.168.1.9/v1", True), ("https://api.example.com/v1", False)],
)
def test_which_models_are_local(url, local):
    settings = validate({"providers": {"p": {"api": "openai-chat", "base_url": url}}})
    assert is_local(choose_model(settings, "p:x")) == local and not is_local(
        choose_model(settings, "openai:x")
    )


@pytest.mark.parametrize(
    "text",
    [
        "---\nname: scout\ndescription: 'Use when: lost'\ntools: [read_file, execute]\n"
        "writes: ['*.md']\n---\nLook.",
        "\ufeff\r\n--- \r\nName: Scout\r\ndescription: Use when: lost\r\ntools: Read, Bash\r\n"
        "writes: *.md # docs\r\nmodel: inherit\r\ncolor: blue\r\n---\r\n\r\nLook.\r\n",
        "---\ndescription: >\n  Use when:\n  lost\ntools:\n  - read_file\n  - execute\n"
        "writes: '*.md'\nagent:\n---\nLook.",
    ],
)
def test_role_files_as_people_write_them(text):
    role = parse_role(text, Path("scout.md"))
    assert (role.name, role.description, role.prompt) == ("scout", "Use when: lost", "Look.")
    assert (role.tools, role.writes, role.model, role.agent) == (
        ["read_file", "execute"],
        ["*.md"],
        None,
        None,
    )


@pytest.mark.parametrize(
    ("front", "problem"),
    [
        ("tools: reed_file", "did you mean read_file"),
        ("temperature: hot", "`temperature` is not valid"),
        ("tools: ls\ntools: execute", "set twice"),
        ("name: a/b", "`name` is not valid"),
        ("a: b\nc: 'd", "near line"),
        ("tools: " + "[" * 5_000, "nested too deeply"),
    ],
)
def test_a_mistake_in_a_role_is_named(front, problem):
    with pytest.raises(HubError, match=problem):
        parse_role(f"---\n{front}\n---\n", Path("x.md"))


PIECES = [
    *"\n\t :-[]{},'\"*&!|>#\0é",
    "\n",
    "tools: ",
    "name: ",
    "top_k: ",
    "chat_template_kwargs: ",
    "ls",
    "1",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_front_matter_is_a_role_or_a_clear_error(front):
    try:
        assert parse_role(f"---\n{front}\n---\nBody", Path("x.md")).prompt.endswith("Body")
    except HubError as error:
        assert "x.md cannot be used" in str(error)


def test_the_built_in_roles_need_no_yaml_and_mean_what_it_would(monkeypatch):
    for path in Path(catalog.__file__).parent.glob("*.md"):
        text = path.read_text(encoding="utf-8")
        by_yaml = parse_role(text.replace("---\n", "---\n# a comment\n", 1), path)
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "yaml", None)
            assert parse_role.__wrapped__(text, path) == by_yaml
