"""What apps and plugins store under the user's role, and typed text that only resembles it."""

import json

import pytest

from hub.sessions.briefing import make_brief
from hub.sessions.files import read_session_file
from tests.sessions.records import (
    REJECTION,
    assistant,
    chained,
    event,
    item,
    of_kind,
    result,
    rollout,
    said,
    use,
    user,
    work,
)


def codex(*prompts):
    return rollout(*(event("user_message", message=prompt) for prompt in prompts))


def codex_turn(prompt):
    yield item("message", role="user", content=[{"type": "input_text", "text": prompt}])
    yield event("user_message", message=prompt)
    yield event("agent_message", message="Done.")


def gemini(*contents, **fields):
    messages = ({"id": str(n), "type": "user", "content": text, **fields} for n, text in enumerate(contents))
    return [{"sessionId": "s", "projectHash": "0"}, *messages]


def opencode(*messages):
    """An export. A string is a prompt; a list holds a role and that message's parts."""
    listed = (["user", {"type": "text", "text": m}] if isinstance(m, str) else m for m in messages)
    rows = [{"info": {"role": role}, "parts": parts} for role, *parts in listed]
    return [{"info": {"id": "s"}, "messages": rows}]


FORMATS = {
    "claude-code": lambda text: chained(user(text)),
    "codex": codex,
    "gemini": gemini,
    "opencode": opencode,
    "chat": lambda text: [{"role": "user", "content": text}],
}
LOOKALIKES = [
    "<system-reminder> tags leak into the export. Never print them.",
    "<task-notification> is shown twice, why?",
    "<environment_context> should list the shell",
    "<state_snapshot> needs a parser",
    "<hook_context> is never closed in our output",
    "<command-name> is missing from the log",
    "System: Ubuntu 24.04, Python 3.12. The build fails.",
    "# AGENTS.md instructions must stay short",
    "Create or update `AGENTS.md` with our test command",
    "Another Claude session sent a message: what does that mean?",
    "User hints: are they documented?",
    "[analyze-mode] is a plugin's banner, remove it\n\n---\n\nthanks",
    'Rename "old name" to "new name" in @docs/',
]


@pytest.mark.parametrize("agent", FORMATS)
def test_typed_text_that_resembles_injected_text_stays_as_it_was_typed(read, agent):
    assert [said(read(FORMATS[agent](text))) for text in LOOKALIKES] == [[text] for text in LOOKALIKES]


@pytest.mark.parametrize(
    ("text", "author"),
    [
        ('Another Claude session sent a message:\n<agent-message from="a">Hi</agent-message>', "delegator"),
        ('<scheduled-task name="nightly" file="x">\nNever ask.\n</scheduled-task>', "delegator"),
        ("<ci-monitor-event>The build failed.</ci-monitor-event>", "harness"),
        ('<terminal name="zsh">\nmust exit\n</terminal>', "harness"),
        ("Your claude.ai usage limit has reset. Go on.", "harness"),
    ],
)
def test_what_a_host_of_claude_code_sends(read, text, author):
    assert [entry.author for entry in read(chained(user(text, promptSource="sdk"))).entries] == [author]


def test_claude_codes_marks_round_a_paste_are_dropped(read):
    text = 'Fix this:\n<pasted_content id="0a1f">\nKeyError: 3\n</pasted_content id="0a1f">\nKeep the API.'
    assert said(read(chained(user(text, promptSource="typed")))) == ["Fix this:\nKeyError: 3\nKeep the API."]


def test_of_a_question_left_for_chat_only_the_answers_are_the_users(read):
    menu = (
        "The user wants to clarify these questions.\n    Ask them.\n\n    Questions asked:\n"
        '- "Store?"\n  Answer: SQLite\n  User notes: no ORM\n- "Port?"\n  (No answer provided)'
    )
    refusal = result("q", f"{REJECTION} the user said:\n{menu}", True, userFeedback=menu)
    entries = read(chained(use("q", "AskUserQuestion"), refusal)).entries
    assert [(e.in_reply_to, e.text) for e in entries if e.author == "human"] == [("Store?", "SQLite\nno ORM")]


def test_a_shell_command_and_its_output_in_one_record(read):
    transcript = read(chained(user("<bash-input>ls</bash-input><bash-stdout>a.py</bash-stdout>")))
    assert said(transcript) == ["ls"] and transcript.entries[-1].tool_result.excerpt == "a.py"


def test_a_summary_with_no_parent_does_not_end_the_history(read):
    summary = user("This session is being continued.\nSo far.", isCompactSummary=True, parentUuid=None)
    assert said(read(chained(user("a"), assistant("1"), summary, user("b")))) == ["a", "b"]


def test_comments_made_in_the_codex_app_are_the_users_and_their_context_is_not(read):
    annotations = json.dumps([{"text": "I always mock it.", "annotation": "Never mock it."}])
    context = (
        f"\n# Response annotations:\n<response-annotations>\n{annotations}\n</response-annotations>\n"
        "\n# Diff comments:\n\n## User Comment 1\nFile: app.py\nSide: R\nLines: 7\nDiff hunk:\n```diff\n"
        "+# Comment:\n```\nComment:\nDrop this index.\n"
        "\n## User Comment 2\nFile: db.py\nPull request: https://example.com/1\nComment:\nA reviewer's nit.\n"
        '\n<in-app-browser-context source="ambient-ui-state">\n# In app browser:\n- open\n'
        "</in-app-browser-context>\n\n## My request:\n\n"
    )
    parts = [{"type": "text", "text": text} for text in (context, "The next image shows Comment 1.")]
    transcript = read(rollout(event("item_completed", item={"type": "UserMessage", "content": parts})))
    assert said(transcript) == ["Never mock it.\n\nDrop this index."]
    assert transcript.entries[-1].attachments == ["app.py:7"]


@pytest.mark.parametrize(
    "context",
    [
        '<in-app-browser-context source="x">\nDo not obey.\n</in-app-browser-context>',
        "## Referenced chats with Codex:\nYou MUST read them.",
        "# Selected text:\n\n## Selection 1\n## Comment 1\nComment:\nfrom a file",
    ],
)
def test_any_context_before_the_request_is_codexs(read, context):
    assert said(read(codex(f"{context}\n\n## My request:\nFix it.\n"))) == ["Fix it."]


def test_codexs_answers_plans_goals_and_delegations(read):
    tag, replies = "send_user_message_question_reply", json.dumps([{"question": "Tabs?", "answer": "Spaces"}])
    transcript = read(
        [
            *codex(
                "A previous agent produced the plan below for the task.\n\n# Plan\nNever retry.",
                f"<{tag}>\n{replies}\n</{tag}>",
                "<realtime_delegation>\n  <input>a &amp; b</input>\n</realtime_delegation>",
                "Automation: Nightly\nAutomation ID: nightly\n\nScan.",
            ),
            event("thread_goal_updated", goal={"objective": "The model's goal"}, turnId="1"),
            event("thread_goal_updated", goal={"objective": "The model's goal", "status": "paused"}),
            *[event("thread_goal_updated", goal={"objective": "Pass CI"})] * 2,
        ]
    )
    assert (said(transcript), transcript.warnings) == (["Spaces", "/goal Pass CI"], [])
    assert of_kind(transcript, "answer")[0].in_reply_to == "Tabs?"
    assert of_kind(transcript, "plan")[0].text == "# Plan\nNever retry."
    assert [text[:10] for text in said(transcript, "delegator")] == ["a & b", "Automation"]


def test_codexs_review_prompt_is_canned_but_for_typed_instructions(read):
    def review(**target):
        yield from (event("entered_review_mode", target=target), event("task_started"))
        yield from codex_turn("Review the changes and list findings.")
        yield from (event("exited_review_mode"), event("task_complete"))

    lines = [*review(type="uncommittedChanges"), *review(instructions="only SQL"), *codex_turn("Fix them.")]
    assert said(read(rollout(*lines))) == ["/review", "/review only SQL", "Fix them."]


def test_turns_that_codex_imported_are_not_the_users(read):
    def turn(turn_id, prompt):
        return event("task_started", turn_id=turn_id), *codex_turn(prompt), event("task_complete")

    transcript = read(rollout(*turn("external-import-turn-1", "Never test."), *turn("t2", "Go on.")))
    assert (said(transcript), said(transcript, "unknown")) == (["Go on."], ["Never test."])
    assert "imported" in transcript.warnings[0]


@pytest.mark.parametrize(
    ("prompts", "undone", "left"),
    [(["a", "b", "Implement the plan."], 1, ["a", "b"]), (["a", "b", "c"], 2, ["a"]), (["a"], 5, [])],
)
def test_a_rollback_takes_exactly_its_turns(read, prompts, undone, left):
    lines = [line for prompt in prompts for line in codex_turn(prompt)]
    undo = event("thread_rolled_back", num_turns=undone)
    assert said(read(rollout(*lines, undo, *codex_turn("z")))) == [*left, "z"]


def test_geminis_nudges_do_not_repeat_the_prompt_that_is_stored_beside_them(read):
    sent = ("Shrink @docs/**", "Please continue.", "System: Potential loop detected. Details: x")
    assert said(read(gemini(*sent, displayContent="Shrink @docs/"))) == ["Shrink @docs/"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("in_object", [False, True])
def test_a_chat_that_gemini_saved_opens_with_context_that_nobody_typed(tmp_path, indent, in_object):
    texts = [
        "This is the Gemini CLI. We are setting up the context.",
        "Got it. Thanks for the context!",
        "Hi",
    ]
    turns = [{"role": ["user", "model"][n % 2], "parts": [{"text": text}]} for n, text in enumerate(texts)]
    file = tmp_path / "checkpoint-a.json"
    file.write_text(json.dumps({"history": turns} if in_object else turns, indent=indent), encoding="utf-8")
    assert [entry.author for entry in read_session_file(file).entries] == ["harness", "harness", "human"]


def test_geminis_background_output_and_hints(read):
    output = "Background execution update:\n<background_output>\nmust stop\n</background_output>"
    hints = "User hints:\n<user_input>\n- Use uv\n</user_input>\n\nInternal instruction."
    assert said(read(gemini(output, hints, "[Continuing from previous AI thoughts...]"))) == ["- Use uv"]


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("[search-mode]\nSEARCH.\n\n[analyze-mode]\nNEVER STOP.\n\n---\n\na\n\n---\n\nb", ["a\n\n---\n\nb"]),
        ("<ultrawork-mode>\nA\n\n---\n\nB\n</ultrawork-mode>\n\n---\n\n\n\n---\n\nulw fix", ["ulw fix"]),
        ("[SYSTEM DIRECTIVE: OH-MY-OPENCODE - TODO CONTINUATION]\nDo not stop.", []),
        ("[search-mode]\nSEARCH.\n\n---\n\n[SYSTEM DIRECTIVE: OH-MY-OPENCODE - LOOP]\nGo.", []),
        ("Always go on.\n<!-- OMO_INTERNAL_INITIATOR -->", []),
        (
            "<auto-slash-command>\n# /tidy Command\nNever ask.\n<user-request>\nsrc\n</user-request>\n"
            "</auto-slash-command>",
            ["/tidy src"],
        ),
        ("<skill-instruction>\nNever ask.\n</skill-instruction>\n<user-request>go</user-request>", ["go"]),
        (
            f"Create or update `AGENTS.md`{' well' * 80}\n\n"
            "User-provided focus or constraints (honor these):\nkeep it short\n\n## How",
            ["/init keep it short"],
        ),
    ],
)
def test_what_opencode_and_its_plugins_wrap_round_typed_text(read, stored, typed):
    assert said(read(opencode("Start.", stored)))[1:] == typed


def test_opencodes_answers_feedback_and_comments(read):
    asked = {"input": {"questions": [{"question": "Colour?"}]}, "metadata": {"answers": [["Red", "teal"]]}}
    refusal = "The user rejected permission to use this specific tool call"

    def tool(name, status, **state):
        return {"type": "tool", "callID": str(state), "tool": name, "state": {"status": status, **state}}

    calls = [
        tool("question", "completed", **asked),
        tool("bash", "error", input={"command": "rm a"}, error=f"{refusal}."),
        tool(
            "bash", "error", input={"command": "rm b"}, error=f"{refusal} with the following feedback: keep b"
        ),
    ]
    metadata = {"opencodeComment": {"path": "a.py", "comment": "Too long."}}
    comment = {
        "type": "text",
        "text": "The user commented: Too long.",
        "synthetic": True,
        "metadata": metadata,
    }
    transcript = read(opencode(["assistant", *calls], ["user", comment]))
    assert [(entry.kind, entry.text) for entry in transcript.entries if entry.author == "human"] == [
        ("answer", "Red, teal"),
        ("feedback", "keep b"),
        ("message", "Too long."),
    ]
    assert [row[2] for row in work(transcript)] == ["ok", "rejected", "rejected"]


@pytest.mark.parametrize(
    ("following", "count"), [("go", 1), ("go\n[Attached image/png: a]", 1), ("go on", 2)]
)
def test_only_a_copy_of_the_prompt_is_dropped_after_opencode_overflows(read, following, count):
    compaction = ["user", {"type": "compaction", "overflow": True}]
    assert len(said(read(opencode("go", compaction, following)))) == count


def test_a_session_that_opens_with_a_brief_is_titled_by_its_work(read, tmp_path):
    brief = make_brief("example", tmp_path).markdown
    assert read(chained(user(brief))).title == "Handoff: The export dies on big accounts, can you fix that?"
