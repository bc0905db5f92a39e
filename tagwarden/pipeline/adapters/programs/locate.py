"""Where programs are: on PATH, or else in Tagwarden's own data folder."""

import shutil
from pathlib import Path

from tagwarden.pipeline.domain.errors import TagwardenError


def find_program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    raise TagwardenError(f"{name} is not installed; run `tagwarden setup`")
