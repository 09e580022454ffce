"""The globs of rules."""

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from hub.policy import globs


@seed(1)
@settings(max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(["a", "b", "/", "*", "**/"]), max_size=5), st.text("ab/\n", max_size=5))
def test_the_quick_way_agrees_with_the_regular_expression(tokens, text):
    pattern = "".join(tokens)
    assert globs.matches(pattern, text) == bool(globs._compiled(pattern).fullmatch(text.encode()))
