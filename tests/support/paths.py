"""Where test material lives."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "cases"
EXAMPLES = ROOT / "examples"
CORPUS = Path(os.environ["TAGWARDEN_CORPUS"]) if os.environ.get("TAGWARDEN_CORPUS") else None

needs_corpus = pytest.mark.skipif(CORPUS is None, reason="TAGWARDEN_CORPUS does not name the public corpus")
