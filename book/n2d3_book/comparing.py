"""What can stand between a night picture and a task's network."""

from collections.abc import Callable
from typing import Any

from n2d3_core.inference.pictures import enhance, translate

FRONT_ENDS: dict[str, Callable[[Any], Any]] = {
    "as it is": lambda night: night,
    "enhanced": lambda night: enhance(night, "fast"),
    "translated": lambda night: translate(night, "fast"),
    "enhanced, then translated": lambda night: translate(enhance(night, "fast"), "fast"),
}
