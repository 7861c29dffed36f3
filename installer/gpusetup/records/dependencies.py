"""What the packages of an environment require of one another, by their installed metadata."""

from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement

from gpusetup.catalog.requirement import applies, parse
from gpusetup.fetch.wheels import distributions
from gpusetup.records.user_packages import version_of


class Dependencies:
    def __init__(self, environment: Path, python: str) -> None:
        self._installed, self._python = distributions(environment), python

    def reached_from(self, requirements: Iterable[str]) -> set[str]:
        """The names of these, and of all that they need."""
        return {each.name for each in self._walk(requirements)}

    def are_met(self, requirements: Iterable[str]) -> bool:
        return all(
            each.name in self._installed
            and not each.url
            and each.specifier.contains(version_of(self._installed[each.name]), prereleases=True)
            for each in self._walk(requirements)
        )

    def lacking(self, name: str) -> list[str]:
        absent = (each for each in self._walk([name]) if each.name not in self._installed)
        return sorted({f"{each.name}{each.specifier}" for each in absent})

    def users_of(self, name: str, among: Iterable[str]) -> list[str]:
        """The names of those requirements that need it, directly or not."""
        found = (each for each in map(parse, among) if each and each.name != name)
        return sorted({each.name for each in found if name in self.reached_from([str(each)])})

    def _walk(self, requirements: Iterable[str]) -> Iterator[Requirement]:
        waiting, seen = list(self._applying(requirements, "")), set[tuple[str, str]]()
        while waiting:
            yield (each := waiting.pop())
            for extra in ("", *each.extras) if each.name in self._installed else ():
                if (each.name, extra) not in seen:
                    seen.add((each.name, extra))
                    stated = Distribution.at(self._installed[each.name]).requires or ()
                    waiting += self._applying(stated, extra)

    def _applying(self, texts: Iterable[str], extra: str) -> Iterator[Requirement]:
        return (each for each in map(parse, texts) if each and applies(each, self._python, extra))
