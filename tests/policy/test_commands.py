import shlex
import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.policy.policy_file import allow_rule
from hub.policy.rules import judge
from hub.policy.shell import read_script
from hub.policy.subjects import exact_rule
from schemas.policy import Rule
from schemas.tools import ToolCall


def execute(command, **args):
    return ToolCall(id="1", name="execute", command=command, args=args)


def deny(match="*", tool="execute", **more):
    return Rule(tool=tool, match=match, decision="deny", **more)


@pytest.fixture
def verdict(tmp_path):
    workspace = tmp_path / "project"
    (workspace / "src").mkdir(parents=True)
    for name in ("a.txt", "src/b.py", ".env", "../outside"):
        (workspace / name).write_text("text\n")
    (workspace / "src/link").symlink_to(tmp_path / "outside")

    def of(command, access, *rules, **args):
        return judge(execute(command, **args), access=access, rules=list(rules), workspace=workspace).verdict

    of.workspace = workspace
    return of


READING = r"""
ls -la
cat a.txt src/b.py
grep -n "a > b; rm x" a.txt | head -5
grep -rn /api/users src
grep 'end$' a.txt
rg --files -g '*.py'
find . -name '*.py' -type f
sed -n '1,20p' a.txt
sed -n '/^def /,/^class/p' src/b.py
sort -u a.txt | uniq -c
git status --short && git --no-pager diff HEAD~1 -- src
git log --oneline -5 2>/dev/null
git branch --show-current
cd src && wc -l *.py
wc -l < a.txt 2>&1
echo start; cat a.txt # > x
grep -e /usr -r src
rg -n -A 3 -g '*.py' /usr src
git log --grep=/api/users
cut -d / -f 1 a.txt
git -C . status; echo "exit: $?"
[ -f a.txt ] && sed -n -e 1,5p a.txt
find . -type f | sed 's#^\./##' | sort
jq -r '.scripts.env | keys[]' a.txt
git branch -a --sort=-committerdate --contains HEAD
git tag --list 'v*'; git remote get-url origin; git reflog
which ffmpeg && command -v go || true
git config user.name; git config --global --get-all commit.gpgsign
git worktree list --porcelain; test -x a.txt
git config get --show-origin core.hooksPath
git branch --list 'fix/*'
grep -Rn text --exclude-dir=src .
shasum -a 256 a.txt
""".strip().splitlines()

WRITING = r"""
touch x
echo hi > x
echo hi >> x
echo hi >| x
echo hi &> x
echo hi >& x
echo hi 1<> x
> a.txt
ls &>/dev/null rm x
cat a.txt | tee x
ls; rm x
ls & rm x
ls $(rm x)
ls `rm x`
ls "$(rm x)"
cat <(rm x)
ls ${x:=y}
find . -delete
find . -exec rm {} +
find . -fprint x
find . {-delete,-print}
find . $'-delete'
sed -i s/a/b/ a.txt
sed -n -i 1p a.txt
sed -n 1p a.txt --in-place
sed -n 'w x' a.txt
sed -n '1p;w x' a.txt
sed '1e rm x' a.txt
sort -o x a.txt
sort -uox a.txt
sort --out=x a.txt
sort --compress-program=sh a.txt
uniq a.txt x
uniq - x
tree -o x
rg --pre sh x
git -c core.pager=sh log
git -C src status
git diff --output=x
git diff --ext-diff
git grep -Osh x
git branch new
git tag v1
git stash
git commit -m x
PATH=. ls
PATH=.; ls
printf -v PATH .
printf %n PATH
./ls
/tmp/cat a.txt
ls() { rm x; }; ls
env rm x
python -c 1
awk 1 a.txt
cat 'unclosed
test -v 'a[$(rm x)]'
sed -n -e 1p -e 'w x' a.txt
sed 's/a/b/w x' a.txt
sed s/a/b/e a.txt
sed 's/[/]/;s/w x/g' a.txt
sed 's/a/b/' -i a.txt
jq -n env
jq -n '$ENV.HOME'
jq -n 'import "../outside" as $o; $o'
jq -f ../outside a.txt
git branch --sort=refname new
git branch --list -D main
git branch -l new
git tag -n -d v1
git reflog expire --all
git config user.name me
git config user.name user.email
git config user.name --get
git config --unset user.name
git config --uns user.name
git config unset user.name
git config set core.pager core.sh
git config --remove-section remote.origin
git config --add user.name user.x
git config --file ../outside user.name
git config --edit
git worktree add --porcelain
git config --list
git config github.token
command rm x
command -p rm -v x
command -- rm x
command -v $(rm x)
which x > x
grep -R text . > x
shasum -c a.txt
echo $?[PATH=0]; ls
""".strip().splitlines()


@pytest.mark.parametrize("command", READING)
def test_reading_commands_run_unasked_at_every_level(verdict, command):
    assert {verdict(command, access) for access in ("read", "ask", "edit", "full")} == {"allow"}


@pytest.mark.parametrize("command", [*WRITING, "ls\nrm x", "ls #\nrm x", "cat <<E\n$(rm x)\nE", ""])
def test_no_allow_rule_lifts_read(verdict, command):
    assert verdict(command, "read", allow_rule("*"), exact_rule(execute(command))) == "deny"
    assert verdict(command, "edit") == "ask"
    assert verdict(command, "full") == "allow"


def test_a_harmless_command_that_is_not_reading_asks(verdict):
    assert (verdict("echo hi", "read"), verdict("echo hi", "ask")) == ("allow", "ask")


def test_a_file_named_like_an_option_is_seen_through_a_glob(verdict):
    assert verdict("sort *", "read") == "allow"
    (verdict.workspace / "-ox").touch()
    assert verdict("sort *", "read") == "deny"


def test_git_is_not_harmless_in_a_bare_repository_that_a_clone_holds(verdict):
    (verdict.workspace / "src/refs").mkdir()
    (verdict.workspace / "src/HEAD").touch()
    assert verdict("cd src && git log", "read") == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("cat ../outside", "cat src/link", "cat src/l*", "ls ~", "cd .. && ls", "wc < ../outside"),
        *(
            "grep -f../outside a.txt",
            "grep --file=../outside a.txt",
            "cd src; cat link",
            "grep -e x ../outside",
            "grep -- -x ../outside",
            "grep - ../outside",
            "grep --reg=x ../outside",
            "rg --files ..",
            *("grep -R x", "grep -nR x src", "grep --deref x .", "grep -rS x .", "grep -R x --exclude-dir=a"),
            "git diff /usr /api",
        ),
    ],
)
def test_reading_outside_the_workspace_asks(verdict, command):
    assert (verdict(command, "read"), verdict(command, "edit")) == ("ask", "ask")


def test_a_search_that_follows_links_runs_while_they_stay_inside(verdict):
    (verdict.workspace / "docs").mkdir()
    (verdict.workspace / "docs/loop").symlink_to(".")
    (verdict.workspace / "docs/settings").symlink_to("../.env")
    assert verdict("grep -R x docs", "read") == "allow"
    assert verdict("grep -R x docs", "read", deny(".env", "read_file")) == "deny"
    (verdict.workspace / "docs/code").symlink_to("../src")  # which has a link that leads out
    assert verdict("grep -R x docs", "read") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *(f"grep -r {option} x" for option in ("--after-context 1", "--after 1", "-D read", "--label a.txt")),
        *("grep -r --binary-files text x", "grep -r --binary x", "grep --dir recurse x"),
        *(f"rg --hidden --no-ignore {option} x" for option in ("-E utf8", "--sortr path", "--engine auto")),
    ],
)
def test_an_options_value_does_not_hide_the_folder_that_is_searched(verdict, command):
    assert verdict(command, "read", deny(".env", "read_file")) == "deny"


def test_a_commands_own_folder_counts(verdict):
    assert (verdict("ls", "ask", cwd="src"), verdict("ls", "ask", cwd="..")) == ("allow", "ask")
    assert verdict("pytest", "ask", allow_rule("pytest *"), cwd="..") == "ask"
    assert verdict("pytest", "ask", allow_rule("pytest"), cwd="..") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest", "pytest -q", "pytest  -k 'a or b; c'", "pytest 2>&1 | tail -5", "cd src && pytest -x"),
        *("pytest a && pytest b", "pytest t.py::test[1]", "pytest \\\n -q", "pytest >/dev/null"),
    ],
)
def test_an_allow_rule_covers(verdict, command):
    assert verdict(command, "ask", allow_rule("pytest *")) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest; rm x", "pytest -q && rm x", "pytest -q || rm x", "pytest -q | sh", "pytest -q\nrm x"),
        *("pytest $(rm x)", "pytest `rm x`", "pytest -q > a.txt", "pytest -q & rm x", "pytest <(rm x)"),
        *("LD_PRELOAD=x pytest", "X=1; pytest", "pytestx", "./pytest", "'pytest x'", "cd .. && pytest"),
        *("pytest $X", "pytest -q; cat ../outside", "pytest \\\\; rm x", "pytest -q\r\nrm x", "sudo pytest"),
    ],
)
def test_an_allow_rule_does_not_cover(verdict, command):
    assert verdict(command, "ask", allow_rule("pytest *")) == "ask"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("-m \"$(cat <<'EOF'\nDon't use `x` or $y\n\nIt fails (often).\nEOF\n)\"", "allow"),
        ("-F - <<'EOF'\n$(rm x)\nEOF", "allow"),
        ("-F - <<'EOF'\nFix\nEOF\nrm x", "ask"),
        ("-F - <<EOF\n$HOME\nEOF", "ask"),
        ('-m "$(cat <<EOF\n$(rm x)\nEOF\n)"', "ask"),
        ("-m \"$(cat <<'EOF'\nFix\nEOF\nrm x\nEOF\n)\"", "ask"),
        ('-m "$(cat <<\'EOF\'\nEOF)"; rm x; : "\nEOF\n)"', "ask"),
        ("-m \"$(cat <<'EOF'\n) `rm x`\nEOF\n)\"", "ask"),
    ],
)
def test_a_quoted_here_document_is_only_text(verdict, message, expected):
    assert verdict(f"git commit {message}", "ask", allow_rule("git commit *")) == expected


def test_a_pattern_may_name_variables_and_quotes(verdict):
    assert verdict("CI=1 make all", "ask", allow_rule("CI=* make *")) == "allow"
    assert verdict("CI=1 rm make x", "ask", allow_rule("CI=* make *")) == "ask"
    assert verdict("git commit -m 'wip: a b'", "ask", allow_rule('git commit -m "wip: *"')) == "allow"
    assert verdict("./scripts/../../rm x", "ask", allow_rule("./scripts/*")) == "ask"
    assert verdict("./scripts/test.sh -q", "ask", allow_rule("./scripts/*")) == "allow"


def test_an_exact_rule_allows_that_line_alone(verdict):
    check = "make *.o && ./test $X > log"
    rule = exact_rule(execute(check))
    assert verdict(check, "ask", rule) == "allow"
    assert verdict(check.replace("*", "x; rm a"), "ask", rule) == "ask"
    assert verdict(check, "ask", rule, deny("make *")) == "deny"


REMOVING = r"""
rm x
rm
ls && rm x
ls | xargs rm
ls | xargs -n 1 -I {} rm {}
/bin/rm x
\rm x
r''m x
"rm" x
RM x
A=1 rm x
2>/dev/null rm x
{fd}>&2 rm x
env -i A=1 rm x
env -S 'rm x'
sudo -u root rm x
timeout -s KILL 5 nice -n 3 rm x
time rm x
command rm x
uv run rm x
bash -c 'rm x'
bash -lc "cd a; sh -c 'rm x'"
bash -o pipefail -c 'rm x'
sh <<< 'rm x'
eval rm x
trap 'rm x' EXIT
echo $(rm x)
echo "a `rm x`"
echo ${a:-$(rm x)}
echo $((1 + $(rm x)))
a=$(rm x)
cat <(rm x)
ls > $(rm x)
(rm x)
{ rm x; }
! rm x
if true; then rm x; fi
for f in *; do rm "$f"; done
case a in a) rm x;; esac
f() { rm x; }; f
function f { rm x; }; f
find . -name a -exec ls {} \; -exec rm {} \;
git -c alias.z='!rm x' z
$HOME/bin/rm x
git submodule foreach --recursive 'rm x'
git rebase -x 'rm x' main
git bisect run rm x
direnv exec . rm x
mise exec node@22 -- rm x
""".strip().splitlines()


@pytest.mark.parametrize("command", [*REMOVING, "r\\\nm x", "sh <<'E'\nrm x\nE", "cat <<E\n$(rm x)\nE\nls"])
def test_deny_holds_under_full(verdict, command):
    assert verdict(command, "full", allow_rule("*"), deny("rm *")) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("echo rm x", "git commit -m 'rm x'", "rmdir x", "sudo echo rm x", "ls # rm x", "command -v rm"),
        *("cat > f <<'E'\nrm x $(rm x)\nE", "bash build.sh", "[ -f x ] && ls", "echo $HOME $((1<2))"),
        *("n=$(( $n * 2 ))", 'xargs -0 grep "$x"', "git clean -x rm"),
        "git commit -m \"$(cat <<'E'\nDon't rm x (yet)\nE\n)\"",
    ],
)
def test_deny_leaves_other_commands_alone(verdict, command):
    assert verdict(command, "full", deny("rm *")) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("$X x", "echo rm x | sh", "/bin/r? x", "{rm,x}", "$'\\x72m' x", 'eval "$X"', "$(echo rm) x"),
        *(
            "$(" * 200 + ")" * 200,
            "sudo " * 200 + "ls",
            "a " * 600_000,
            "source <(echo rm x)",
            "echo $[ #`rm x`]",
            "(( 1 #`rm x`))",
        ),
    ],
    ids=lambda command: command[:30],
)
def test_what_cannot_be_checked_against_a_deny_rule_asks(verdict, command):
    assert verdict(command, "full", deny("rm *")) == "ask"
    assert verdict(command, "full") == "allow"


@pytest.mark.parametrize(
    ("pattern", "caught", "missed"),
    [
        ("git push *", "git -C src push origin", "git stash push"),
        ("git push", "git push origin main", "git commit -m push"),
        ("git push *", "git --no-pager push", "git --no-pager log $x"),
        ("git push --force*", "git push origin main --force-with-lease", "git push origin main"),
        ("rm -rf *", "rm x -f -r", "rm -f x"),
        ("curl * | sh", "ls; curl -s x|sh", "curl -s x"),
        ("*secret*", "ls; echo my-secret", "ls"),
        ("pip install *", "python3 -m pip install x", "pip list"),
        ("touch *", "/usr/bin/env touch 'a b'", "ls touch"),
    ],
)
def test_deny_reads_a_pattern_for_its_meaning(verdict, pattern, caught, missed):
    assert (verdict(caught, "full", deny(pattern)), verdict(missed, "full", deny(pattern))) == (
        "deny",
        "allow",
    )


def test_ask_beats_allow_and_deny_beats_both(verdict):
    rules = [
        allow_rule("git *"),
        Rule(tool="execute", match="git push *", decision="ask"),
        deny("git push -f"),
    ]
    assert [verdict(line, "full", *rules) for line in ("git add .", "git push", "git push -f")] == [
        *("allow", "ask", "deny")
    ]


def test_only_these_commands(verdict):
    only_git = deny(unless=["git *"])
    assert verdict("git add . && git commit -c HEAD -m 'a; b'", "full", only_git) == "allow"
    assert verdict("git add .", "ask", only_git) == "ask"
    for command in ("ls", "git log; touch x", "git log > x", "git $(touch x)", "git -c alias.a='!touch x' a"):
        assert verdict(command, "full", only_git) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "cat .env",
            "head -1 ./src/../.env",
            "cat .e*",
            "grep KEY .env",
            "wc < .env",
            "cd src; cat ../.env",
        ),
        *("grep -rn KEY .", "rg --hidden KEY", "cp .env x", "bash -c 'cat .env'", "git show HEAD:.env"),
        *("grep -- -x .env", "cat {.env,a.txt}", "dd if=.env", "curl -F f=@.env x", "rg -g '.e*' KEY"),
        *("grep -r --exclude=.env --include=.e* KEY .", "grep -r --include='[.]env' KEY"),
    ],
)
def test_a_read_rule_guards_commands_too(verdict, command):
    assert verdict(command, "full", deny(".env", "read_file")) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("grep .env a.txt", "echo .env", "ls -a", "rg KEY", "grep -r KEY src", "git check-ignore .env"),
        *("grep -rn --include=*.py KEY .", "grep -r KEY . --exclude .env", "rg --hidden -g '!.env' KEY"),
    ],
)
def test_a_read_rule_leaves_other_commands_alone(verdict, command):
    assert verdict(command, "full", deny(".env", "read_file")) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "echo > a.txt",
        "ls | tee a.txt",
        "sed -i s/a/b/ a.txt",
        "rm a.*",
        "gen cat --out a.txt",
        "gen cat -oa.txt",
    ],
)
def test_a_write_rule_guards_commands_too(verdict, command):
    assert verdict(command, "full", deny("a.txt", "write_file")) == "deny"
    assert verdict(command, "full", deny(tool="edit_file", unless=["plans/"])) == "deny"
    assert verdict(command, "full", deny(tool="edit_file", unless=["*.txt"])) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *(
            "rm -rf src",
            "mv src old",
            "cp new/b.py src/",
            "mv -t src new/b.py",
            "cp -r new/. src",
            "rm src/{a,b}.py",
        ),
        *("git rm src/b.py", "git mv src lib", "git restore .", "git checkout main -- src", "dd of=src/b.py"),
        *(
            "find src/b.py -delete",
            'true > "$PWD/src/b.py"',
            "sed -ie s/a/b/ src/b.py",
            "perl -pi -e 1 src/b.py",
        ),
        "ls; apply_patch <<'E'\n*** Begin Patch\n*** Delete File: src/b.py\n*** End Patch\nE",
    ],
)
def test_a_write_rule_holds_where_the_file_is_not_named_plainly(verdict, command):
    (verdict.workspace / "new").mkdir()
    (verdict.workspace / "new/b.py").touch()
    assert verdict(command, "full", deny("./src/b.py", "edit_file")) == "deny"
    assert verdict(command, "full", deny("./src/c.py", "edit_file")) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *("sed -i '' s/a/b/ src/b.py", "sed -i -e s/a/b/ -e s/c/d/ src/b.py", "mkdir -m 755 src/new"),
        *("ls | tee /dev/null", "echo x > /dev/stderr", "cp a.txt src", "git checkout main"),
    ],
)
def test_what_is_no_file_does_not_trip_a_write_rule(verdict, command):
    assert verdict(command, "full", deny(tool="edit_file", unless=["src/"])) == "allow"


def test_a_rule_for_every_tool_reaches_the_files_of_a_command(verdict):
    assert verdict("cat .e*", "full", deny(".env", "*")) == "deny"


PIECES = [
    *(
        "ok",
        "ok",
        "ok ",
        "mark",
        "mark ",
        " ",
        " ",
        "a",
        ";",
        "&&",
        "||",
        "|",
        "&",
        "\n",
        "'",
        '"',
        "\\",
        "`",
    ),
    *("$(", ")", "(", "#", "$", "${a:-", "}", "{ ", ">", "<", "<<", "<<<", "2>&1", "a=", "\\\n", "$'", "!"),
    *("$?", "$((", "))", "<<'a'\n", "\"$(cat <<'a'\n", "\na\n", '\na\n)"'),
]
LINES = st.lists(st.sampled_from(PIECES), max_size=10).map(lambda pieces: "ok " + "".join(pieces))


@pytest.mark.slow
@settings(max_examples=500)
@given(LINES)
def test_the_reader_agrees_with_bash(verdict, line):
    """Whatever bash runs, a deny rule does not allow, and an allow rule for something else does not cover."""
    log = verdict.workspace.parent / "ran"
    log.unlink(missing_ok=True)
    before = set(verdict.workspace.iterdir())
    denied, allowed = verdict(line, "full", deny("mark *")), verdict(line, "ask", allow_rule("ok *"))
    functions = f'ok() {{ :; }}; mark() {{ echo >> {shlex.quote(str(log))}; }}; eval "$0"; wait'
    with suppress(subprocess.TimeoutExpired):
        command = [shutil.which("bash"), "-c", functions, line]
        subprocess.run(command, cwd=verdict.workspace, input=b"", capture_output=True, timeout=30)
    made = set(verdict.workspace.iterdir()) - before
    for path in made:
        path.unlink()
    assert not (log.exists() and denied == "allow")
    assert not ((log.exists() or made) and allowed == "allow")


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_quoted_words_are_read_back(words):
    (command,) = read_script(f"run {shlex.join(words)}").commands
    assert [word.text for word in command.words] == ["run", *words]


@given(st.text(st.characters(codec=None)) | LINES)
def test_any_text_gets_a_verdict_and_its_exact_rule_allows_it(verdict, text):
    assert verdict(text, "read", deny(".env", "read_file"), deny("rm -rf *")) in ("allow", "ask", "deny")
    assert verdict(text, "ask", exact_rule(execute(text))) == "allow"


def test_a_pattern_that_would_backtrack_is_matched(verdict):
    assert verdict("a" * 200_000, "full", deny("*a" * 40 + "b")) == "allow"
