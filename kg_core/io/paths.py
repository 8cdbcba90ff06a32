"""The type of a path argument."""

import os

PathInput = str | os.PathLike[str]
