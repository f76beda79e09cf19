"""Pictures that a long job goes on without."""

import logging

from n2d3_core.errors import PictureError

_log = logging.getLogger(__name__)


class LeftOut:
    """Each is named once, however often it is met."""

    def __init__(self, work: str) -> None:
        self._work = work
        self._seen: dict[str, None] = {}

    @property
    def messages(self) -> list[str]:
        return list(self._seen)

    def note(self, error: PictureError | str) -> None:
        if str(error) not in self._seen:
            self._seen[str(error)] = None
            _log.warning("%s goes on without %s", self._work, error)
