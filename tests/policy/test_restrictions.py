"""The deny and ask rules in the CLIs' own settings, as they bind a task."""

import json
from pathlib import Path

import pytest

from hub.policy.project import project_defaults
from hub.policy.project_files import files_needing_trust
from hub.policy.restrictions import removed, restrictions
from hub.policy.rules import judge, may_read
from hub.policy.trust import grant, untrusted_files
from schemas.errors import HubError
from schemas.policy import Rule, binding
from schemas.tools import ToolCall

CLAUDE, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
CODEX, RULES = ".codex/config.toml", ".codex/rules/team.rules"
GEMINI, POLICY = ".gemini/settings.json", ".gemini/policies/team.toml"
OPENCODE, OWN = "opencode.json", ".aahub/config.toml"
DENY_ENV = '{"permissions": {"deny": ["Read(./.env)"]}}'


@pytest.fixture
def project(sandbox, inside):
    inside()
    return sandbox.project


def verdict(cwd, call, agent="hub"):
    """`call` is `TOOL SUBJECT`, or `TOOL:NATIVE SUBJECT`. Under `full`, only a rule can stop it."""
    tool, _, subject = call.partition(" ")
    name, _, native = tool.partition(":")
    made = ToolCall(id="", name=name, native_name=native, args={"url": subject, "agent": subject})
    if name == "execute":
        made.command = subject
    elif name.endswith("_file"):
        made.paths = [subject]
    return judge(made, access="full", rules=binding(restrictions(cwd, agent), agent), workspace=cwd).verdict


def claude(deny=(), ask=()):
    return CLAUDE, {"permissions": {"deny": [*deny], "ask": [*ask], "allow": ["Bash"]}}


def policy(*rules):
    return POLICY, "".join(f"[[rule]]\n{rule}\n" for rule in rules)


PROFILE = """default_permissions = "team"
[permissions.base.filesystem]
"~/.ssh" = "deny"
[permissions.team]
extends = "base"
filesystem.":minimal" = "read"
filesystem.":workspace_roots" = {"." = "write", "**/*.env" = "deny", "vendor" = "read"}
network.domains = {"**.ads.test" = "deny"}
[permissions.unused.filesystem]
"/" = "deny"
"""

# A file, and the verdict on each call. `AGENT>` is the agent that calls; else it is one of another make.
CASES = [
    (
        *claude(["Read(./.env)", "Read(secrets/**)", "Read(a/b.txt)", "Read(/top.txt)", "Read(~/.ssh/**)"]),
        {
            "deny": "read_file .env, read_file sub/.env, execute cat .env, read_file x/secrets/k,"
            " read_file a/b.txt, read_file top.txt, read_file ~/.ssh/id",
            "allow": "read_file .envrc, read_file sub/a/b.txt, read_file sub/top.txt",
        },
    ),
    (
        *claude(
            ["Read(*.key)", "Read(!pub.key)", "read(**/*.{pem,p12})", "Write(//etc/**)", "Edit(v[0-9]/**)"]
        ),
        {
            "deny": "read_file a/k.key, read_file c.p12, edit_file /etc/hosts, write_file v1/a",
            "allow": "read_file a/pub.key, read_file /etc/hosts",
        },
    ),
    (
        *claude(["Bash(curl:*)", "Bash(npm run deploy:*)", "Bash(git * main)"], ["Bash(git push *)"]),
        {
            "deny": "execute curl, execute ls && curl x, execute npm run deploy:prod,"
            " execute git push x main",
            "ask": "execute git push",
            "allow": "execute curlie, execute npm run dev",
        },
    ),
    (
        *claude(["WebFetch(domain:a.test)", "WebSearch", "mcp__db", "mcp__gh__merge", "Agent(Explore)"]),
        {
            "deny": "webfetch https://a.test/x, web_search x, mcp__db__drop, mcp__gh__merge,"
            " claude-code>subagent Explore",
            "allow": "webfetch https://b.test, mcp__dbx__drop, mcp__gh__list, claude-code>subagent Plan",
        },
    ),
    (
        *claude(["Write", "Glob", "PowerShell"], ["Bash"]),
        {
            "deny": "claude-code>write_file:Write a, claude-code>glob:Glob",
            "ask": "claude-code>execute:Bash make",
            "allow": "claude-code>edit_file:Edit a, write_file a, glob, execute make",
        },
    ),
    (
        *claude(["Read(../**)", "Write(//**)"]),
        {"deny": "read_file ../a, edit_file /etc/a", "allow": "read_file a, edit_file src/a"},
    ),
    (*claude(["Write", "Edit", "Bash(*)", "Task"]), {"deny": "write_file a, execute make, subagent x"}),
    (
        RULES,
        'prefix_rule(pattern=["git", ["push", "reset"]], decision="forbidden")\n'
        'prefix_rule(["make", "clean"], "prompt")\nprefix_rule(["ls"])\n'
        '[prefix_rule(pattern=["helm", verb], decision="forbidden") for verb in ["delete"]]',
        {
            "deny": "execute git push -f, execute git reset",
            "ask": "execute make clean, execute helm delete x",
            "allow": "execute git status, execute make, execute ls",
        },
    ),
    (
        CODEX,
        'web_search = "disabled"\nagents.enabled = false\nmcp_servers.db.disabled_tools = ["drop"]\n'
        'mcp_servers.db.tools.put.approval_mode = "prompt"\nmcp_servers.old.enabled = false',
        {
            "deny": "web_search x, subagent x, mcp__db__drop, codex>mcp__old__get",
            "ask": "mcp__db__put",
            "allow": "mcp__db__get, mcp__old__get",
        },
    ),
    (
        CODEX,
        PROFILE,
        {
            "deny": "read_file a/prod.env, read_file ~/.ssh/id, edit_file vendor/a, webfetch https://x.ads.test",
            "allow": "read_file vendor/a, edit_file src/a",
        },
    ),
    (
        GEMINI,
        {
            "tools": {"exclude": ["run_shell_command(rm)", "web_fetch", "replace"]},
            "mcp": {"excluded": ["db"]},
            "mcpServers": {"gh": {"excludeTools": ["merge"]}},
        },
        {
            "deny": "execute rm x, webfetch https://a.test, gemini>edit_file:replace a,"
            " mcp__db__x, mcp__gh__merge",
            "allow": "execute rmdir x, edit_file a, gemini>write_file:write_file a",
        },
    ),
    (
        GEMINI,
        {"tools": {"core": ["ShellTool(git)", "read_file", "replace"], "confirmationRequired": ["replace"]}},
        {
            "deny": "gemini>execute:run_shell_command make, gemini>write_file:write_file a",
            "ask": "gemini>edit_file:replace a",
            "allow": "gemini>execute:run_shell_command git log, gemini>read_file:read_file a, execute make",
        },
    ),
    (
        *policy(
            'toolName = "run_shell_command"\ncommandPrefix = ["git"]\ndecision = "deny"\npriority = 1',
            'commandPrefix = "git status"\ndecision = "allow"\npriority = 2',
            'commandRegex = "npm (publish|login)"\ndecision = "ask_user"',
            'toolName = "read_file"\nargsPattern = \'"file_path":".*\\.pem"\'\ndecision = "deny"',
            'toolName = "write_file"\nargsPattern = "[0-9]{3}"\ndecision = "ask_user"',
            'mcpName = "db"\ndecision = "deny"',
        ),
        {
            "deny": "execute git push, read_file a/k.pem, mcp__db__x",
            "ask": "execute npm login, gemini>write_file:write_file a",
            "allow": "execute git status, execute npm test, read_file k.pem.txt",
        },
    ),
    (
        ".geminiignore",
        "# ours\r\n/dist/\r\n*.key\r\n!pub.key\r\n",
        {
            "deny": "gemini>read_file:read_file dist/a, gemini>read_file:read_file a/k.key",
            "allow": "gemini>read_file:read_file a/pub.key, gemini>execute cat dist/a, read_file dist/a",
        },
    ),
    (
        OPENCODE,
        {
            "permission": {
                "bash": {"*": "ask", "git *": "deny", "git log *": "allow", "git tag *": "ask"},
                "read": {"*": "allow", "*.env": "deny"},
                "edit": {"*": "deny", "docs/*": "allow"},
                "external_directory": {"~/private/**": "deny"},
            },
            "tools": {"webfetch": False, "db_*": False},
        },
        {
            "deny": "execute git push, read_file .env, edit_file a, read_file ~/private/a,"
            " webfetch x, mcp__db__x",
            "ask": "execute git tag v1, opencode>execute make",
            "allow": "execute git log, execute make, edit_file docs/a, read_file a",
        },
    ),
    (
        ".opencode/opencode.jsonc",
        '{"port": {env:PORT}, "permission": "deny", "agent": {"build": {"permission": {"read": "allow"}}}}',
        {"deny": "execute make, edit_file a, opencode>glob", "allow": "read_file a, glob"},
    ),
    (
        OWN,
        'allow = ["rm *"]\n[[rules]]\ntool = "execute"\nmatch = "rm *"\ndecision = "deny"',
        {"deny": "execute rm x", "allow": "execute ls"},
    ),
]


@pytest.mark.parametrize(("name", "content", "expected"), CASES)
def test_what_an_untrusted_file_restricts(sandbox, project, name, content, expected):
    sandbox.write(name, content if isinstance(content, str) else json.dumps(content))
    wanted = {call: verdict for verdict, calls in expected.items() for call in calls.split(", ")}
    callers = {call: call.rpartition(">") for call in wanted}
    assert {call: verdict(project, parts[2], parts[0] or "hub") for call, parts in callers.items()} == wanted
    assert all(rule.decision != "allow" and rule.source == name for rule in restrictions(project))


@pytest.mark.parametrize(
    "content",
    [
        DENY_ENV.encode("utf-8-sig"),
        DENY_ENV.encode("utf-16"),
        b'// ours\r\n{"Permissions": {"Deny": [" Read( .env ) ",], /* more */}}\r\n\r\n',
        b'{"permissions": {"deny": ["Read(.env)"]}, "permissions": {"deny": ["WebSearch"]}}',
        b'{"permissions": {"deny": ["// secrets (all)", "# ours", "", 7, "Read(.env"]}}',
        b'{"permissions": {"deny": "Read(.env)", "ask": null}}',
    ],
)
def test_a_file_as_people_save_it(sandbox, project, content):
    sandbox.write(CLAUDE, content)
    assert verdict(project, "read_file .env") == "deny"


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        (CLAUDE, DENY_ENV[:-1]),
        (CLAUDE, '{"deny": ' + "[" * 100_000),
        (CLAUDE, json.dumps({"permissions": {"deny": [f"Bash(x{n})" for n in range(2_001)]}})),
        (RULES, 'prefix_rule(["rm"], "forbidden"'),
        (CODEX, 'web_search = "disabled'),
        (GEMINI, '{"tools": {"exclude": '),
        (POLICY, "[[rule]]\ndecision = deny"),
        (OPENCODE, '<<<<<<< HEAD\n{"permission": "deny"}'),
        (OWN, '[[rule]]\ntool = "execute"\ndecision = "deny"'),
        (OWN, '[[rules]]\ntool = "bash"\ndecision = "deny"'),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_stops_the_start_only_if_it_may_restrict(sandbox, project, name, broken):
    sandbox.write(name, broken)
    with pytest.raises(HubError, match=Path(name).name):
        restrictions(project)
    for harmless in ("", '{"model": '):
        sandbox.write(name, harmless)
        assert restrictions(project) == []


def test_rules_hold_in_a_subfolder_and_in_a_worktree_that_lacks_their_file(sandbox, project):
    sandbox.write(".gitignore", "*.local.json\n")
    sandbox.write(OWN, '[[rules]]\ntool = "execute"\nmatch = "rm *"\ndecision = "deny"')
    sandbox.write(f"app/{OWN}", 'access = "Read"')
    sandbox.write("app/opencode.json", '{"permission": {"edit": {"*": "deny", "docs/*": "allow"}}}')
    sandbox.commit()
    local = sandbox.write(LOCAL, json.dumps(claude(["Read(/app/keys/**)"])[1]))
    sandbox.git("worktree", "add", "-q", str(sandbox.root / "tree"))
    for app in (project / "app", sandbox.root / "tree/app"):
        calls = ("read_file keys/a", f"read_file {project}/app/keys/a", "execute rm x", "edit_file a")
        assert [verdict(app, call) for call in calls] == ["deny"] * 4
        assert verdict(app, "edit_file docs/a") == verdict(app, "read_file app/keys/a") == "allow"
        assert project_defaults(app).access == "read"
        assert untrusted_files(app, agent="claude-code") == [local]  # Claude Code would load it


def test_to_take_a_rule_out_of_a_trusted_file_needs_trust(sandbox, project):
    settings = sandbox.write(CLAUDE, DENY_ENV)
    grant(project)
    for change in (lambda: settings.write_text("{}"), settings.unlink):
        change()
        assert verdict(project, "read_file .env") == "deny" and len(removed(project)) == 1
    assert sandbox.aahub("trust", "--revoke", env={"AAHUB_TASK": "t1"}).code == 0
    shown = sandbox.aahub("trust")
    assert shown.code == 2 and "deny read_file .env" in shown.stderr
    sandbox.aahub("trust", "--yes").ok()
    assert verdict(project, "read_file .env") == "allow"


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude-code", CLAUDE, '{"permissions": {"ask": ["Bash(git push:*)"]}}'),
        ("codex", ".codex/rules/default.rules", 'prefix_rule(["git", "push"], "prompt")'),
        ("gemini", POLICY, '[[rule]]\ncommandPrefix = "git push"\ndecision = "ask_user"'),
        (
            "opencode",
            ".config/opencode/opencode.json",
            '{"permission": {"bash": {"*": "ask", "git push *": "ask"}}}',
        ),
    ],
)
def test_the_users_own_rules_bind_a_task_on_that_agent(sandbox, project, agent, name, content):
    sandbox.write(sandbox.home / name, content)
    assert (verdict(project, "execute git push", agent), verdict(project, "execute ls", agent)) == (
        "ask",
        "allow",
    )
    assert verdict(project, "execute git push") == "allow"


def test_the_user_can_keep_each_clis_rules_to_that_cli(sandbox, project):
    sandbox.write(CLAUDE, DENY_ENV)
    sandbox.write(sandbox.aahub_home / "config.toml", "tasks.share_restrictions = false")
    assert [verdict(project, "read_file .env", agent) for agent in ("claude-code", "codex")] == [
        "deny",
        "allow",
    ]


def test_an_empty_git_folder_is_not_a_repositorys_top(sandbox, project):
    sandbox.write(CLAUDE, DENY_ENV)
    (project / "app/.git").mkdir(parents=True)
    assert verdict(project / "app", "read_file .env") == "deny"
    plain = sandbox.tmp / "plain"
    sandbox.write(plain / CLAUDE, DENY_ENV)
    grant(plain, files_needing_trust(plain))
    (sandbox.tmp / ".git").mkdir()
    assert not untrusted_files(plain)
    rules = [Rule(tool="read_file", match="plain/", decision="deny")]
    assert may_read("notes", rules=rules, workspace=plain)
