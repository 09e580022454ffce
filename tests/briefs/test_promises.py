"""What holds of every brief, tried on seeded random sessions."""

import random
import re

import pytest

from briefs.budget import TABLE, Why
from briefs.parse import parse
from briefs.shorten import GAP, Emphasis, quoted_size, shorten
from briefs.tokens import estimate_tokens
from tests.briefs.sessions import brief, call, edit, harness, reply, shell, text_of, user, users_words

SEEDS = range(25)
SECRET = "ghp_Zq7xK2mPv9Lw4Rt8Yb3Nc6Hd1Fg5Js0Ab12c"


def sentence(pick):
    words = ("".join(pick.choices("bcdfgklmprtvz", k=pick.randint(3, 8))) for _ in range(pick.randint(4, 14)))
    return f"{' '.join(words).capitalize()}."


def prose(pick, most=12):
    def block():
        if pick.random() < 0.3:
            return "\n".join(f"- {sentence(pick)}" for _ in range(pick.randint(2, 6)))
        return " ".join(sentence(pick) for _ in range(pick.randint(1, 4)))

    return "\n\n".join(block() for _ in range(pick.choice([1, 1, 2, most])))


class Made:
    """A session that is cut off in its last turn."""

    def __init__(self, seed):
        pick = random.Random(seed)
        self.typed, self.said, self.rules, self.parts = [], [], [], []
        for turn in range(pick.choice([1, 3, 10, 40]), 0, -1):
            self.typed.append(prose(pick))
            if pick.random() < 0.15:
                self.rules.append(f"Never touch {sentence(pick).lower()}")
                self.typed[-1] += f"\n\n{self.rules[-1]}"
            self.parts.append(user(self.typed[-1]))
            for _ in range(pick.randint(1, 8)):
                self.said.append(prose(pick, 3))
                self.command = f"tool {sentence(pick)}"
                output = f"{prose(pick)}\nkey {SECRET} in /home/dev/private/x.py"
                work = [edit(f"m{pick.randint(1, 9)}.py"), shell(self.command, pick.randint(0, 1), output)]
                self.parts += [reply(self.said[-1]), *work]
            if turn > 1:
                self.said.append(prose(pick))
                self.parts.append(reply(self.said[-1]))
        self.parts.append(harness("Limit", kind="error", error_class="quota"))


def is_whole_lines_of(text, originals):
    pieces = [piece.strip("\n") for piece in text.split(GAP)]
    return len(pieces) <= 3 and any(
        all(f"\n{piece}\n" in f"\n{each}\n" for piece in pieces if piece) for each in originals
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_at_any_budget(seed):
    session = Made(seed)
    for budget in (900, 2_500, 5_000):
        made = brief(*session.parts, budget=budget)
        assert estimate_tokens(made.markdown) <= budget
        assert made.markdown == brief(*session.parts, budget=budget).markdown
        assert parse(made.markdown).items == made.items
        assert {item.why for item in made.items} <= {why.value for why in Why}
        assert SECRET[4:12] not in made.markdown and "/home/" not in made.markdown
        assert all(
            is_whole_lines_of(i.text, session.typed) for i in made.items if i.provenance == "user_facts"
        )
        request = next(item for item in made.items if item.why == Why.REQUEST)
        assert is_whole_lines_of(request.text, session.typed[-1:]) and request.unfinished
        last_lines = [line for line in session.said[-1].split("\n") if line]
        assert any(line in text_of(made, "Assistant Interpretation") for line in last_lines)
        assert all(rule in users_words(made) for rule in session.rules) or "did not fit" in made.markdown
        assert budget < 2_500 or session.command in text_of(made, "Observed Work")
        rules = [item.text for item in made.items if item.section == "Constraints And Preferences"]
        assert set(rules) <= set(session.rules)


@pytest.mark.parametrize("seed", SEEDS)
def test_with_room_all_that_the_user_typed_is_there_whole_and_in_order(seed):
    session = Made(seed)
    made = brief(*session.parts, budget=60_000)
    for section in ("User Goal", "User-Provided Context"):
        turns = [i.turn for i in made.items if i.section == section and i.provenance == "user_facts"]
        assert turns == sorted(turns)
    assert all(text in users_words(made) for text in session.typed) and "user's messages" not in made.markdown


@pytest.mark.parametrize("seed", SEEDS)
def test_hops_add_no_words_to_the_user_and_lose_neither_goal_nor_rules(seed):
    session = Made(seed)
    made = first = brief(*session.parts)
    for hop in range(3):
        made = brief(harness(made.markdown), call("read_file", paths=["a.py"]), id=f"hop{hop}")
        lines = [line for line in users_words(made).split("\n") if line != GAP]
        assert all(line in "\n".join(session.typed) for line in lines)
        [request] = [item for item in made.items if item.why == Why.REQUEST]
        assert request.unfinished and request.text == next(
            i.text for i in first.items if i.why == Why.REQUEST
        )
        assert all(rule in users_words(made) for rule in session.rules)
        assert session.command in made.markdown


@pytest.mark.parametrize("seed", range(100))
def test_a_shortened_text_fits_and_loses_at_most_two_runs_of_whole_lines(seed):
    pick = random.Random(seed)
    text, size = "\n\n".join(prose(pick) for _ in range(6)), pick.randint(130, 900)
    short = shorten(text, size, Emphasis(pick.random(), pick.random() * 5))
    assert short and quoted_size(short) <= size + 3 and is_whole_lines_of(short, [text])


def test_a_long_prompt_does_not_come_out_as_its_headings():
    pick = random.Random(0)
    prompt = "\n\n".join(f"## Part {number}\n\n{sentence(pick)} {sentence(pick)}" for number in range(200))
    [text] = [
        item.text for item in brief(user(prompt), budget=1_500).items if item.provenance == "user_facts"
    ]
    assert 1 <= text.count(GAP) <= 2 and not re.search(rf"(?m)^#.*\n+{re.escape(GAP)}", text)


def test_every_reason_has_a_place_in_the_table():
    assert {row.why for row in TABLE} == set(Why)
