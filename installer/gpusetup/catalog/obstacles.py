"""Says in one sentence why a bound cannot hold. uv's proof of that may fill a screen."""

import re
import textwrap

from packaging.requirements import Requirement

from gpusetup.base.versions import release_of
from gpusetup.catalog.pylock import NEWEST_GLIBC
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.catalog.wheel_request import WheelQuery

_MARKER = re.compile(r"\{[^}]*\}")
_VERSIONS = r"[\[=<>!~]\S*[\d*]"
_LONGEST = 150


def obstacle_to(request: WheelQuery, bound: Requirement, proof: str) -> str:
    proof = " ".join(_MARKER.sub("", proof.partition("hint:")[0]).split())
    name = rf"(?<![\w.-]){re.escape(bound.name)}"
    own, python = rf"{name}(?:{_VERSIONS})?", f"Python {release_of(request.python.version)}"
    if need := re.search(rf"{own} depends on Python({_VERSIONS})", proof):
        return f"It needs Python{need[1]}, and the stack has {python}."
    if lacking := re.search(r"(\S+) has no (?:usable )?wheels", proof):
        who = "It" if re.fullmatch(own, lacking[1]) else f"It needs {lacking[1]}, which"
        return f"{who} has no wheel for {python} and glibc 2.{NEWEST_GLIBC}."
    # uv tells of the bound itself too as something that the package depends on.
    for package, needs in re.findall(r"([\w.-]+)\S* depends? on (\S+(?: and \S+)?)", proof):
        for wanted in re.findall(name + _VERSIONS, needs):
            if (found := parse(wanted)) and found.specifier != bound.specifier:
                return f"{package} needs {wanted}."
    if need := re.search(rf"{own} depends? on ([\w.-]+{_VERSIONS})", proof):
        return f"It needs {need[1]}, which the stack cannot have."
    if limit := next((t for t in request.constraints if names_in([t]) == [bound.name]), None):
        return f"The stack needs {limit}."
    return f"uv says: {textwrap.shorten(proof.partition('Because ')[2] or proof, _LONGEST)}"
