"""All that knows pydantic-ai. It is slow to import: get a `Client` from `connection.connect`."""

import os
import warnings

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
warnings.filterwarnings("ignore", module=r"pydantic_ai|hub\.runtime\.sdk")  # they address programmers
