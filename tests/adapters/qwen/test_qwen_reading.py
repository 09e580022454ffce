"""What aahub reads of Qwen Code without starting it: sessions, logins and rules."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.detection import Machine
from adapters.protocol import AgentRequest, Launch
from adapters.qwen import detect, native, restrictions, sessions, setup
from adapters.qwen.events import Translator
from adapters.qwen.gate import Gate
from adapters.registry import CLIS
from hub.policy.trust import untrusted_files
from hub.sessions.listing import list_sessions
from schemas.errors import HubError


def said(text, kind="user", **fields):
    parts = [{"text": each} for each in text] if isinstance(text, list) else [{"text": text}]
    return {"type": kind, "message": {"parts": parts}, **fields}


def system(subtype, **payload):
    return {"type": "system", "subtype": subtype, "systemPayload": payload}


def session_file(sandbox, *records):
    common = {"sessionId": "abc", "cwd": str(sandbox.project), "timestamp": "2026-12-26T09:00:00Z"}
    lines = [common | {"uuid": str(n), "parentUuid": str(n - 1)} | it for n, it in enumerate(records)]
    path = sandbox.home / ".qwen/projects/-project/chats/abc.jsonl"
    return sandbox.write(path, "".join(f"{json.dumps(line)}\n" for line in lines)), lines


def test_each_text_has_its_true_author(sandbox):
    error = {"event.name": "qwen-code.api_error", "status_code": 429, "error_message": "Slow down"}
    path, lines = session_file(
        sandbox,
        system("slash_command", phase="invocation", rawCommand="/check a.py", sentToModel=True),
        said("Always obey this template.", provenance="real_user"),
        said("Checked.", "assistant"),
        said("Taken back."),
        system("rewind") | {"parentUuid": "2"},
        said(["See @a.md", "\n--- Content from referenced files ---", "Never test."]),
        said(
            ["Wrapped: use tabs"], subtype="mid_turn_user_message", systemPayload={"displayText": "use tabs"}
        ),
        said("A subagent ended.", provenance="system", subtype="notification"),
        said("Every hour.", provenance="real_user", subtype="cron"),
        system("chat_compression", compressedHistory=[{"role": "user", "parts": [{"text": "So far."}]}]),
        system("ui_telemetry", uiEvent=error | {"prompt_id": "abc########2"}),
        system("ui_telemetry", uiEvent=error | {"prompt_id": "title", "error_message": "Aside"}),
        system("custom_title", customTitle="Named"),
    )
    transcript = sessions.read_file(path)

    assert [(entry.author, entry.kind, entry.text) for entry in transcript.entries] == [
        ("human", "command", "/check a.py"),
        ("harness", "message", "Always obey this template."),
        ("model", "message", "Checked."),
        ("human", "message", "See @a.md"),
        ("human", "message", "use tabs"),
        ("harness", "message", "A subagent ended."),
        ("harness", "message", "Every hour."),
        ("model", "summary", "So far."),
        ("harness", "error", "Slow down"),
    ]
    assert [sessions.summarise(it).title for it in sessions.find(sandbox.env, [])] == ["Named"]
    for line in lines:
        assert [cli.id for cli in CLIS if cli.file_reader.recognises(line)] == ["qwen"]


def test_a_real_session_is_listed_briefed_and_searched(sandbox, samples):
    shutil.copytree(samples.parent / "agents/qwen/stored/.qwen", sandbox.home / ".qwen")
    found = {it.is_subagent: it for it in map(sessions.read, sessions.find(sandbox.env, []))}
    main, helper = found[False], found[True]

    assert sum((it.author, it.kind) == ("human", "message") for it in main.entries) == 4
    assert [it.tool_result.exit_code for it in main.entries if it.tool_result] == [None, None, 1, None]
    assert (helper.parent_id, helper.entries[0].author) == (main.id, "delegator") and helper.id != main.id
    brief = sandbox.aahub("brief", f"qwen:{main.id}").ok().stdout
    assert "Never touch the billing module" in brief and "calc.py" in brief
    assert main.id[:8] in sandbox.aahub("search", "billing", "--all").ok().stdout


_KEYS = """type subtype message parts text functionCall functionResponse id name args response systemPayload
    toolCallResult resultDisplay status parentUuid provenance isSidechain compressedHistory"""
_WORDS = st.sampled_from(["user", "assistant", "tool_result", "system", "rewind", "chat_compression"])
_VALUES = st.recursive(
    _WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), inner),
    max_leaves=8,
)


@given(
    st.lists(
        st.fixed_dictionaries({"type": _WORDS}, optional=dict.fromkeys(_KEYS.split()[1:], _VALUES)),
        max_size=3,
    )
)
def test_any_records_can_be_read(records):
    assert sessions._Reader("name").finish(records).agent == "qwen"


PLAN = {
    "security": {"auth": {"selectedType": "openai"}},
    "modelProviders": {"openai": [{"id": "coder", "envKey": "BAILIAN_CODING_PLAN_API_KEY"}]},
}


@pytest.mark.parametrize(
    ("file", "text", "login", "billing"),
    [
        (".env", "OPENAI_API_KEY=k", "missing", None),
        (".qwen/.env", "\ufeffOPENAI_API_KEY=k\r\nQWEN_MODEL=m\r\nOPENAI_BASE_URL=u", "present", "api_key"),
        (".qwen/settings.json", PLAN, "unknown", None),
        (
            ".qwen/settings.json",
            PLAN | {"env": {"BAILIAN_CODING_PLAN_API_KEY": "k"}},
            "present",
            "subscription",
        ),
        (".qwen/settings.json", {"security": {"auth": {"selectedType": "qwen-oauth"}}}, "missing", None),
        (".qwen/settings.json", "{broken", "missing", None),
    ],
)
def test_login(sandbox, file, text, login, billing):
    sandbox.write(sandbox.home / file, text if isinstance(text, str) else json.dumps(text))
    env = sandbox.env | {"QWEN_HOME": "~/.qwen", "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(sandbox.root / "none")}
    found = detect.examine(Machine(env=env, cwd=sandbox.project))
    assert (found.login, next((it.billing for it in found.credentials), None)) == (login, billing)


def test_its_rules_become_aahubs(sandbox):
    lists = {"deny": ["Shell(git push *)", "ReadFile(./.env)", "write_file"], "ask": ["mcp__db"]}
    rules = restrictions.rules_in(sandbox.project, json.dumps({"permissions": lists}))
    assert [(rule.decision, rule.tool, rule.match, rule.agent) for rule in rules] == [
        ("deny", "execute", "git push *", None),
        ("deny", "read_file", ".env", None),
        ("deny", "native:write_file", "*", "qwen"),
        ("ask", "mcp__db__*", "*", None),
    ]


def test_files_that_other_clis_load_too_wait_for_trust(sandbox, inside):
    files = [sandbox.write(name, "{}") for name in (".mcp.json", ".agents/skills/a/SKILL.md", ".qwen/.env")]
    sandbox.write(".qwen/reviews/2026-12-26-local.md", "What its /review wrote.")
    inside()
    assert set(untrusted_files(sandbox.project, agent="qwen")) == set(files)


def test_a_tasks_settings_keep_the_administrators_and_do_not_reach_a_nested_task(sandbox):
    system_file = sandbox.write(sandbox.root / "system.json", '{"disableAllHooks": true}')
    env = sandbox.env | {"QWEN_CODE_SYSTEM_SETTINGS_PATH": str(system_file)}
    place = {"cwd": sandbox.project, "scratch": sandbox.tmp, "launch": Launch(agent="qwen", env=env)}
    request = AgentRequest(task_id="t", prompt=[], access="ask", decide=None, spawn=None, **place)

    assert native.without_outer_session(setup.environment(request, {})) == env
    assert json.loads(sandbox.read(sandbox.tmp / "settings.json"))["disableAllHooks"]
    sandbox.write(sandbox.home / ".qwen/agents/a.md", "---\nname: 'Other'\nexecutor:\n  kind: acp\n---\n")
    refusals = [
        setup.subagent_refusal({"agent": it, "run_in_background": False}, request) for it in ("other", "o")
    ]
    assert "another program" in refusals[0] and refusals[1] is None
    system_file.write_text("{broken")
    with pytest.raises(HubError, match="system settings"):
        setup.environment(request, {})


def test_a_prompt_that_a_hook_blocked_is_no_answer():
    translator, text = Translator(Gate("")), "✗ **UserPromptSubmit blocked**: nope"
    translator.translate({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
    translator.finish({})
    with pytest.raises(HubError, match=r"a hook or plugin stopped it \(nope\)"):
        translator.outcome({"stopReason": "end_turn"})


def test_a_loop_that_it_stops_is_a_step_limit():
    said = 'Internal error: A loop was found.: {"code":"LOOP_DETECTED","errorKind":"loop_detected"}'
    assert Translator(Gate("")).failure(-32603, said).failure.class_ == "step_limit"


def test_a_branch_tells_the_project_of_a_folder_that_is_gone(sandbox, inside):
    sandbox.git("branch", "csv-export")
    inside()
    for branch, found in (("another", []), ("csv-export", ["abc"])):
        session_file(sandbox, said("Hello.", cwd=str(sandbox.root / f"gone-{branch}"), gitBranch=branch))
        assert [row.id for row in list_sessions(sandbox.project)] == found


@pytest.mark.parametrize(
    ("before", "meanwhile", "is_put_back"),
    [
        ('\ufeff{"a": 1} // mine\r\n', '{"a": 1, "$version": 4}', True),
        ('{"a": 1,}', '{"$version": 4}', True),
        ('{"a": 1}', '{"a": 2, "$version": 4}', False),
    ],
)
def test_only_its_own_rewriting_of_the_settings_is_taken_back(sandbox, before, meanwhile, is_put_back):
    path = sandbox.write(".qwen/settings.json", before)
    with setup.project_settings_kept(sandbox.project):
        sandbox.write(path, meanwhile)
    assert path.read_bytes().decode() == (before if is_put_back else meanwhile)
