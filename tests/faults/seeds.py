"""The quick part has a fixed seed. `AAHUB_LONG_FAULTS=SEED` runs the long part with that one."""

import os
import random

import pytest

SEED = os.environ.get("AAHUB_LONG_FAULTS", "")


def chance(name):
    return random.Random(f"{SEED}:{name}")


def cases(quick, long):
    """The parameters of the part that is run."""
    return [*quick, *(case for case in long if case not in quick)] if SEED else list(quick)


long_only = pytest.mark.skipif(not SEED, reason="the long fault suite: set AAHUB_LONG_FAULTS to a seed")
