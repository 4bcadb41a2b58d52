"""How a scan hands over its rows."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from scalegate.core.chunk import Ints

DATA, QUARANTINE = "data", "quarantine"
Sink = Callable[[str, int, Ints, pa.Table], Any]
"""Takes an output's name, a chunk's first position, the positions of some of its rows, and those rows."""
Written = dict[str, dict[int, Any]]
"""What the sink returned, by output and then by chunk."""
