"""Say which of a model's classes are which of the labels'."""

import difflib
import re
from collections.abc import Collection, Mapping

from n2d3_core.datasets.annotations import Annotations, Names
from n2d3_core.errors import ModelError, SettingsError

_MOST_LISTED = 30


class ClassMatching:
    """Numbers the classes that are scored, which are the labels', from 0 as in `names`.

    Classes meet by name or, where one side has no names, by number. `rename` applies to both
    sides, so it can also merge classes.
    """

    def __init__(
        self,
        labels: Annotations,
        model: Names | None,
        rename: Mapping[str, str],
        ignore: Collection[str],
    ) -> None:
        self.by_number = not (labels.names and model)
        self._lends_numbers, self._numbers_met = labels.numbered, False
        self._strange_names: set[str] = set()
        theirs = labels.names or model or {number: str(number) for number in labels.used}
        self.model_names = model or (labels.names if labels.numbered else None)
        self._rename = {_plain(old): new for old, new in rename.items()}
        self._ignored = set(map(_plain, ignore))
        if unnamed := sorted(n for n in labels.used if theirs.get(n, "N/A") == "N/A"):
            raise ModelError(
                f"The labels use the class number {unnamed[0]}, which has no name. Name their "
                "classes in a classes.txt beside them, one to a line, from class 0."
            )
        known = [*theirs.values(), *(model or {}).values()]
        spellings = {spelling for name in known for spelling in _spellings(name)}
        if unknown := [name for name in (*rename, *ignore) if _plain(name) not in spellings]:
            raise SettingsError(
                f"Cannot rename or ignore {_with_guess(unknown[0], spellings)}: neither the "
                "labels nor the model have that class."
            )

        kept = {n: self._renamed(theirs[n]) for n in sorted(labels.used)}
        kept = {n: name for n, name in kept.items() if not self._is_ignored(theirs[n])}
        if not kept:
            raise SettingsError("ignore leaves no class to score.")
        self.names = list({_plain(name): name for name in kept.values()}.values())
        self._places = {_plain(name): place for place, name in enumerate(self.names)}
        self.of_label = {number: self._places[_plain(name)] for number, name in kept.items()}
        self._of_number = {n: self._place(name) for n, name in (self.model_names or theirs).items()}
        if model and (lacked := set(range(self.other)) - set(self._of_number.values())):
            offered = list(
                dict.fromkeys(name for _, name in sorted(model.items()) if name != "N/A")
            )
            names = [_with_guess(self.names[place], offered) for place in sorted(lacked)]
            raise ModelError(
                f"The labels have classes that the model lacks: {_listed(names)}.\n"
                f"The model has: {_listed(offered)}.\n"
                "Match them with rename, as in --rename pedestrian=person, or leave them out "
                "with ignore."
            )

    @property
    def other(self) -> int:
        """The number of whatever else the model answers."""
        return len(self.names)

    def of_model(self, answer: int | str) -> int:
        if isinstance(answer, str):
            if (place := self._place(answer)) == self.other:
                self._strange_names.add(answer)
            return place
        self._numbers_met = True
        if not self.model_names and not self._lends_numbers:
            raise ModelError(
                "The model answers with class numbers, and these labels have only names. "
                "Name the model's classes with classes."
            )
        if self.model_names and answer not in self.model_names:
            whose = "the labels'" if self.by_number else "its"
            raise ModelError(
                f"The model answers with class {answer}, and {whose} classes go from "
                f"{min(self.model_names)} to {max(self.model_names)}. Name the model's classes "
                "with classes."
            )
        return self._of_number.get(answer, self.other)

    def check_count(self, scored: int) -> None:
        """The model gives a score to this many classes."""
        needed = max(self.model_names or self.of_label) + 1
        if scored < needed or (self.model_names and scored > needed):
            whose = "the labels have" if self.by_number else "its names are for"
            raise ModelError(
                f"The model gives scores for {scored} classes, and {whose} {needed}. "
                "Name all of the model's classes, in its order, with classes."
            )

    def protocol(self) -> str:
        if self.by_number and self._numbers_met:
            return "Classes are matched by number, since one side has no names"
        strange = _listed(sorted(self._strange_names))
        return "Classes are matched by name" + f". The labels lack: {strange}" * bool(strange)

    def _place(self, name: str) -> int:
        places = (self._places.get(spelling) for spelling in _spellings(self._renamed(name)))
        place = next((place for place in places if place is not None), self.other)
        return self.other if self._is_ignored(name) else place

    def _renamed(self, name: str) -> str:
        return next((self._rename[s] for s in _spellings(name) if s in self._rename), name)

    def _is_ignored(self, name: str) -> bool:
        return not self._ignored.isdisjoint(_spellings(name))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _spellings(name: str) -> list[str]:
    """ImageNet's names list their synonyms, as in "tabby, tabby cat"."""
    return [_plain(name), *map(_plain, name.split(","))]


def _with_guess(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0.9)
    return repr(name) + (f" (is it {close[0]!r}?)" if close else "")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return "; ".join(names[:_MOST_LISTED]) + (f"; and {more} more" if more > 0 else "")
