"""The CLIs' own allow rules hold on every agent after one yes, and allow no more than they did."""

import json

import pytest

from hub.policy import allowances
from hub.policy.rules import judge
from schemas.tools import ToolCall
from tests.support import Say, Shell

USERS = ".claude/settings.json"


def claude(allow, **others):
    return json.dumps({"permissions": {"allow": allow, **others}})


@pytest.fixture
def allows(sandbox, inside):
    """Agrees to all that is offered, then judges a command, or a call, on another agent."""
    inside()

    def allows(call, *, agrees=True, agent="hub", cwd=sandbox.project, access="ask"):
        if agrees:
            allowances.agree(allowances.find_allowances(sandbox.project).new)
        call = ToolCall(id="", name="execute", command=call) if isinstance(call, str) else call
        return allowances.is_allowed(
            call, cwd, agent, {}, lambda rules: judge(call, access=access, rules=rules, workspace=cwd)
        )

    return allows


# What the real Claude Code does with each of these lines, under these rules.
RULES = [
    *("Bash(make test:*)", "Bash(mk a?)", "Bash(mk * z)", "Bash(mk * w:*)", "Bash(flock *)"),
    *(f"Bash({program}:*)" for program in ("cat", "ls", "rm", "find", "touch", "git")),
]
RUNS = ["make test", "make test -j2", "mk a?", "mk 1 2 z", "rm README.md", "touch new", "git commit -m x"]
ASKS = [
    *("make tests", "make test:unit", "make test; mk", "make test > log", "mk ab", "mk 1 w 2", "flock f mk"),
    *("cat ../outside", "make test && ls /", "rm ../outside", "touch .git/hooks/x", "git push origin"),
    *("find . -exec mk {} +", "find . -name x -delete", "cat secret.txt"),
]


def test_claude_codes_rules_reach_no_further_on_another_agent(sandbox, allows):
    sandbox.write(sandbox.home / USERS, claude(RULES, ask=["Bash(git push:*)"], deny=["Read(secret.txt)"]))
    sandbox.write("secret.txt", "x")
    sandbox.write(sandbox.project.parent / "outside", "x")
    assert not allows("make test", agrees=False)
    assert [line for line in RUNS + ASKS if allows(line)] == RUNS
    assert not allows("make test", access="read")


@pytest.mark.parametrize(
    ("file", "text", "runs", "asks"),
    [
        (USERS, claude(["Bash", "Bash(*)", "Bash(* --help)", "Edit", "Bash(:*)"]), [], ["mk", "mk --help"]),
        (USERS, claude(["Bash(mk *)"], deny=["Bash"]), [], ["mk"]),
        (
            ".codex/rules/default.rules",
            'prefix_rule(pattern=["mk", ["a", "b*"]])\nprefix_rule(["mk", "a", "x"], "forbidden")\n'
            'prefix_rule(pattern=["mk", "c"], decision=D)\nprefix_rule(pattern=["mk", W])\n'
            'prefix_rule(pattern=["bash", "-lc", "mk d > f"], decision="allow")\nprefix_rule(pattern=[])',
            ["mk a 1", "mk 'b*'", "mk d > f"],
            ["mk a x", "mk bb", "mk c", "mk d", "mk 'a 1'", "other"],
        ),
        (
            ".gemini/settings.json",
            '{"tools": {"allowed": ["run_shell_command(mk a)", "ShellTool"]}}',
            ["mk a 1"],
            ["mk ab"],
        ),
        (
            ".gemini/policies/saved.toml",
            "".join(
                f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "mk {word}"\n'
                f'decision = "allow"\n{more}\n'
                for word, more in (
                    ("a", "priority = 100"),
                    ("b", 'modes = ["yolo"]'),
                    ("c", 'subagent = "x"'),
                )
            ),
            ["mk a"],
            ["mk b", "mk c"],
        ),
        (
            ".config/opencode/opencode.json",
            '{"permission": {"bash": {"*": "ask", "mk *": "allow", "mk x *": "ask"}, "edit": "allow"}}',
            ["mk", "mk a"],
            ["mk x 1", "other"],
        ),
        (
            ".config/opencode/opencode.json",
            '{"permission": {"bash": {"mk *": "allow", "*": "ask"}}}',
            [],
            ["mk"],
        ),
        (USERS, '\ufeff{\r\n// mine\r\n"Permissions": {"Allow": [" Bash(mk:*) ", 3,],}}\r\n', ["mk"], []),
        (USERS, '{"permissions": {"allow": ["Bash(mk:*)"', [], ["mk"]),
    ],
)
def test_each_clis_form(sandbox, allows, file, text, runs, asks):
    sandbox.write(sandbox.home / file, text)
    assert [line for line in runs + asks if allows(line)] == runs


def test_files_addresses_and_mcp_tools(sandbox, allows):
    entries = [
        "Edit(docs/**)",
        "Edit(*.md)",
        "Edit(.git/**)",
        "Edit(~/x)",
        "WebFetch(domain:a.test)",
        "mcp__notes",
    ]
    sandbox.write(USERS, claude(entries))

    def edit(path):
        return allows(ToolCall(id="", name="write_file", paths=[path]))

    assert edit("docs/a/b.txt") and not any(map(edit, ["src/docs/a", "src/a.md", ".git/config", "~/x"]))
    fetches = [
        ToolCall(id="", name="webfetch", args={"url": f"https://{it}/x"}) for it in ("a.test", "a.test.b")
    ]
    assert [allows(call) for call in fetches] == [True, False]
    jot = ToolCall(id="", name="mcp__notes__jot")
    assert allows(jot, agent="claude-code") and not allows(jot, agent="codex")


def test_a_rule_holds_only_where_and_while_it_was_agreed(sandbox, allows):
    sandbox.write(USERS, claude(["Bash(mk a)"]))
    sandbox.write(sandbox.home / USERS, claude(["Bash(mk b)"]))
    sandbox.write((other := sandbox.root / "other") / USERS, claude(["Bash(mk a)"]))
    sandbox.git("worktree", "add", "-q", "--detach", str(tree := sandbox.root / "tree"))
    assert allows("mk a", cwd=tree) and allows("mk b", cwd=other) and not allows("mk a", cwd=other)
    sandbox.write(USERS, claude(["Bash(mk *)"]))
    assert not allows("mk a", agrees=False)


@pytest.mark.slow
def test_only_the_users_yes_to_trust_widens(sandbox):
    sandbox.write(sandbox.home / USERS, claude(["Bash(make test:*)", "Bash"]))

    def agreed():
        return [it["agreed"] for it in sandbox.aahub("trust", "--json").ok().json["allow_rules"]]

    shown = sandbox.aahub("trust").ok().stderr
    assert "make test *" in shown and "Left out" in shown
    sandbox.aahub("trust", "--yes").ok()
    sandbox.aahub("trust", "--yes", "--allow-rules", env={"CODEX_THREAD_ID": "some"}).ok()
    assert agreed() == [False]
    terminal = sandbox.terminal("trust")
    terminal.answer("Allow these?", "y")
    assert terminal.wait() == 0 and agreed() == [True]
    sandbox.aahub("trust", "forget", "make test *").ok()
    assert agreed() == [False]


@pytest.mark.real_cli
def test_a_task_of_another_agent_runs_what_was_agreed_or_kept(sandbox, model):
    sandbox.install("codex", model)
    sandbox.program("make", "echo made")
    sandbox.write(USERS, claude(["Bash(make test:*)"]))

    def run(command, *flags):
        model.script(Shell(command), Say("Ran."))
        return sandbox.aahub("run", "Go", "-a", "codex", "--json", *flags).json

    assert "aahub trust" in run("make test")["error"]["recovery"]
    sandbox.aahub("trust", "--yes", "--allow-rules").ok()
    assert run("make test")["status"] == "succeeded"

    task = sandbox.waiting_task(run("make lint", "--detach", "--worktree")["id"])["id"]
    assert sandbox.aahub("tasks", "approve", task, "--project", env={"CODEX_THREAD_ID": "some"}).code == 4
    sandbox.aahub("tasks", "approve", task, "--project").ok()
    sandbox.aahub("tasks", "wait", task).ok()
    assert run("make lint")["status"] == "succeeded"
    sandbox.aahub("trust", "--revoke").ok()
    assert run("make lint")["error"]["class"] == "denied"
