import pytest

from adapters.driver.diffs import unified_diff


@pytest.mark.parametrize(("before", "after"), [("a\n", "a\r\n"), ("a\n", "a"), ("", "")])
def test_a_change_of_no_line_has_no_diff_so_that_its_arguments_are_shown(before, after):
    assert unified_diff("run.sh", before, after) == ""
