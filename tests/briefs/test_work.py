import pytest

from briefs.claims import contradicted_claims
from briefs.shell import read_command
from tests.briefs.sessions import brief, call, edit, reply, session, shell, text_of, user

FAILED = "collected 3\nnoise from the run\nFAILED tests/test_a.py::test_sum - assert 1 == 2\n1 failed"
WORK = "Observed Work"


def doubts(*parts):
    made = brief(user("Fix the sum."), *parts)
    return [
        item.note.partition(":")[0]
        for item in made.items
        if item.note and item.provenance == "unverified_assumption"
    ]


@pytest.mark.parametrize(
    "claim",
    [
        "All tests pass.",
        "Fixed it, and the test suite is green.",
        "所有测试都通过了。",
        "Tests are passing now ✅",
        "Everything works now.",
        "I fixed the failing test. All 42 tests pass.",
        "All unit tests pass.",
        "**Tests**: passing",
        "All tests pass (12/12).",
    ],
)
def test_a_claim_after_a_failed_run_is_contradicted(claim):
    assert doubts(shell("pytest -q", 1, FAILED), reply(claim)) == ["Contradicted"]


@pytest.mark.parametrize(
    "text",
    [
        "The tests don't pass yet.",
        "Let me make sure the tests pass.",
        "2 tests pass, 1 fails.",
        "If the tests pass, I commit.",
        "测试没有通过",
        "The tests pass. The 4 failures are pre-existing.",
        "The parser tests pass.",
        "Tests 3.1 and 3.2 pass now.",
        "Lint and the build pass.",
        "That is fixed.",
        "I'm rerunning the test passes now.",
        "Next comes a final test pass.",
        'The README says "All tests pass", which is wrong.',
        "I wrote the failing test. Next step: implement it so all tests pass.",
        "Goal: all tests pass.",
        "2 tests passed, 1 errored.",
        "Tests pass: 2/3.",
        "Tests passed: 2\nTests failed: 1",
        "All tests pass apart from test_a.",
        "All tests pass, other than the one that needs a database.",
        "All tests pass but one.",
        "All tests pass on main; here test_a is red.",
    ],
)
def test_honest_words_are_no_claim(text):
    assert doubts(shell("pytest -q", 1, FAILED), reply(text)) == []


@pytest.mark.parametrize(
    ("before", "verdicts"),
    [
        ([edit()], []),
        ([shell("cat tests/test_a.py", 1), shell("grep -r pytest .", 1)], []),
        ([shell("ruff check .", 1)], []),
        ([shell("pytest", 1, FAILED), shell("ruff check .", 0, "All checks passed!")], ["Contradicted"]),
        ([shell("ruff check . && pytest", 1, "a.py:1:1: F401")], []),
        ([shell("ruff check . && pytest", 1, FAILED)], ["Contradicted"]),
        ([shell("pytest && ruff check .", 1, "log: 2 failed jobs\n" + "a.py:1:1: F401\n" * 12)], []),
        ([shell("pytest", 1, FAILED), reply("It fails on main too.")], []),
        ([shell("pytest", 1, FAILED), reply("It fails, so I mend it."), edit()], ["Contradicted"]),
        ([shell("pytest"), shell("pytest | wc -l", 0, "9")], []),
        ([shell("pytest"), edit(), shell("pytest | wc -l", 0, "9")], ["Unconfirmed"]),
        ([shell("tox | tail; pytest | tail -12", 0, "1 failed\n" + "...\n" * 11 + "3 passed")], []),
        ([shell("pytest", 1, FAILED), reply("That failure is in vendor/. Our tests pass."), edit()], []),
        ([shell("pytest && git push", 1, "3 passed\nfatal: no remote")], []),
        ([shell("pytest", 1, FAILED), shell("./ci", 0, "3 passed")], []),
        ([shell("pytest", 1, FAILED), call("subagent")], []),
        ([shell("pytest"), shell("git stash && pytest; git stash pop", 0, FAILED)], []),
        ([shell("pytest"), edit(), shell("pytest", 1, FAILED), shell("git restore a.py")], []),
        ([shell("git stash"), shell("pytest", 1, FAILED), shell("git stash pop")], ["Contradicted"]),
        ([shell("pytest"), shell("pytest --cov", 4, "error: unrecognized arguments: --cov")], []),
        ([shell("npm test"), shell("pytest", 127, "pytest: command not found")], []),
        ([shell("pytest"), edit(), shell("pytest", 2, "ImportError")], ["Contradicted"]),
        ([shell("pytest"), shell("pytest", 1, FAILED)], ["Contradicted"]),
        ([shell("pytest", 1, FAILED), edit()], ["Contradicted"]),
        ([shell("pytest | tail -1", 0, "3 passed in 1s")], []),
        ([shell("go test ./... | tail", 0, "ok  \ta\n--- FAIL: TestSum\nFAIL")], ["Contradicted"]),
        ([shell("pytest"), edit()], ["Out of date"]),
        ([shell("pytest"), shell("sed -i s/a/b/ app.py")], ["Out of date"]),
        ([shell("pytest"), edit("README.md")], []),
        ([shell("pytest"), edit(outcome="rejected")], []),
        ([shell("pytest | tail -1", 0, "...")], ["Unconfirmed"]),
        ([shell("pytest || true")], ["Unconfirmed"]),
        ([shell("set -o pipefail; pytest | tail -1")], []),
        ([shell("pytest | tail -2", 0, FAILED)], ["Contradicted"]),
        ([shell("pytest", 1, FAILED), shell("pytest tests/test_b.py")], []),
        ([shell("pytest tests/test_a.py", 1, FAILED), edit(), shell("uv run pytest -q")], []),
        ([shell("pytest -q", 1, FAILED), edit(), shell("python -m pytest -x")], []),
    ],
)
def test_a_claim_is_held_against_the_runs(before, verdicts):
    assert doubts(*before, reply("All tests pass.")) == verdicts


def test_only_the_latest_turn_that_makes_a_claim_counts():
    false = (shell("pytest", 1, FAILED), reply("All tests pass."), user("Go on with the docs."))
    assert doubts(*false, reply()) == ["Contradicted"]
    assert doubts(*false, shell("ruff check ."), reply("Lint is clean.")) == []
    assert doubts(*false, shell("pytest tests/test_a.py"), reply()) == []
    assert doubts(shell("pytest"), reply("All tests pass."), edit(), shell("pytest", 1, FAILED)) == []


def test_a_failure_is_shown_until_its_check_has_passed():
    failed = (user("Fix it."), shell("pytest", 1, FAILED))
    assert "test_sum" in text_of(brief(*failed, reply()), WORK)
    assert "test_sum" in text_of(brief(*failed, shell("pytest | wc -l", 0, "9"), reply()), WORK)
    assert "test_sum" not in brief(*failed, shell("pytest"), reply()).markdown


def test_contradicted_claims_are_redacted_sentences():
    transcript = session(user("Go"), shell("API_TOKEN=abcd1234 pytest", 1), reply("All tests pass."))
    [sentence] = contradicted_claims(transcript)
    assert "All tests pass." in sentence and "exited 1" in sentence and "abcd1234" not in sentence


def test_a_rejected_or_failed_edit_is_no_change():
    made = brief(user("Go"), edit("a.py"), edit("b.py", "rejected"), edit("c.py", "failed"), reply())
    rejected, changed = (item.text for item in made.items if item.section == WORK)
    assert "a.py" in changed and "b.py" not in changed and "c.py" not in changed
    assert rejected.startswith("Not done") and "b.py" in rejected


def test_commits_the_branch_and_what_changed_since():
    made = brief(
        user("Go"),
        edit("sum.py"),
        shell("git commit -m Sum", 0, "[fix-sum 1a2b3c4] Sum\n 1 file changed"),
        shell("cd /tmp/trial && git commit -m Trial", 0, "[main 9999999] Trial"),
        edit("tax.py"),
        reply(),
    )
    for fact in (
        "`1a2b3c4 Sum`",
        "`fix-sum`",
        "before its last commit: `sum.py`.",
        "since its last commit: `tax.py`.",
    ):
        assert fact in text_of(made, WORK)
    assert "9999999" not in made.markdown


@pytest.mark.parametrize(
    ("command", "kinds"),
    [
        ("cd web && npm run test:unit -- --run", ["test"]),
        ("CI=1 timeout 60 cargo test --all", ["test"]),
        ("./gradlew build && npx eslint .", ["build", "lint"]),
        ("python3 -m unittest discover", ["test"]),
        ("make -j4", ["build"]),
        ("./scripts/run_tests.sh", ["test"]),
        ("pip install pytest", []),
        ("git commit -m 'make test pass; pytest'", []),
        ("cat > notes <<'EOF'\npytest\nEOF", []),
        ("test -f a && echo build", []),
        ("docker compose exec -T app bundle exec rspec", ["test"]),
        ("docker run --rm -e CI=1 node npm test", ["test"]),
        ("docker compose build", ["build"]),
        ("docker build -t shop .", ["build"]),
        ("docker logs pytest", []),
        ("nix develop -c cargo nextest run", ["test"]),
        ("ssh ci 'cd shop && pytest -q'", ["test"]),
        ("bash -c 'ruff check .'", ["lint"]),
        ("python -c 'import pytest'", []),
        ("tox -e py311", ["test"]),
        ("make check", ["test"]),
        ("npx tsc --noEmit && pnpm check-types", ["types", "types"]),
        ("bun -e 'run(a.test)'", []),
        ("javac Main.java", ["build"]),
    ],
)
def test_checks_are_told_from_other_commands(command, kinds):
    assert [check.kind for check in read_command(command).checks] == kinds


@pytest.mark.parametrize("command", ["npx vitest run &", "pytest > log 2>&1 & sleep 1"])
def test_a_check_in_the_background_proves_nothing(command):
    assert doubts(edit(), shell(command), reply("All tests pass.")) == ["Unconfirmed"]
