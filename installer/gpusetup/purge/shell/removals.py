"""What taking CUDA's entries out of one assignment comes to, for its text and for its variable."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from gpusetup.purge.shell.assignments import Assignment
from gpusetup.purge.shell.values import Cut, Entry, never_empty, without
from gpusetup.purge.shell.variables import Variables, Write
from gpusetup.purge.shell.words import Word

Gone = Callable[[str], bool]

_LIST = re.compile(r"\w*(PATH|_DIRS|_PRELOAD|_paths)")
_EMPTY_IS_HERE = ("PATH", "LIBRARY_PATH")  # for the shell, and for gcc
_ONE_FOLDER = re.compile(r"CUDA|CUDNN|CUPTI|CUBLAS|NCCL|NVCC|TENSORRT|TRT_")  # such as CUDA_PATH


class Loss(Enum):
    """What becomes of a variable that had no value before the assignment."""

    ENTRIES = auto()  # it still gets others
    TO_EMPTY_ENTRY = auto()  # X=/cuda:$X gave CUDA's and an empty entry; now X is empty
    TO_NO_ENTRY = auto()  # X=/cuda${X:+:$X} gave only CUDA's; now X is empty
    VALUE = auto()  # X=/cuda; now X keeps whatever it had


@dataclass(frozen=True, eq=False)
class Removal:
    write: Write
    assignment: Assignment
    staying: list[Entry]
    loss: Loss
    whole: bool = False
    cuts: list[Cut] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)  # those that go, in fish


def removal_from(write: Write, variables: Variables, gone: Gone) -> Removal | str | None:
    """A text says why CUDA's entries have to stay. None if it has none."""
    if not (assignment := write.point.assignment):
        return None
    name, entries = assignment.name, assignment.entries
    going, doubtful = [], False
    for entry in entries[assignment.appends :]:
        if entry.variable == name and len(entries) > 1:
            continue
        verdicts = {bool(m and gone(m.strip())) for m in variables.meanings(entry, write.point)}
        doubtful |= len(verdicts) > 1
        if verdicts == {True} and (not entry.colon or assignment.items):
            going.append(entry)
    if not going:
        return "a variable in it does not always lead to CUDA" if doubtful else None
    staying = [entry for entry in entries if entry not in going]
    if assignment.meant_to_extend and not staying:
        return Removal(write, assignment, [], Loss.TO_NO_ENTRY, whole=True)
    if len(staying) == 1 and staying[0].variable == name:
        return Removal(write, assignment, [], _loss(staying), whole=True)
    is_list = _is_list(name, variables)
    only_cuda = [entry.text for entry in staying] in ([], [""])
    drops_entries = write.point.script.inherits and (is_list or len(entries) > 1)
    if only_cuda and not drops_entries and name != "PATH":
        return Removal(write, assignment, [], Loss.VALUE, whole=True)
    if name in _EMPTY_IS_HERE and not (assignment.extends or never_empty(staying)):
        return f"without it, {name} could be empty, which means the current folder"
    if only_cuda and assignment.items is None:
        # Were the line to go, the entries from before it would come back.
        cut = assignment.value[0].start, assignment.value[-1].end, '""'
        return Removal(write, assignment, staying, _loss(staying), cuts=[cut])
    if assignment.items is None:
        cuts = without(name, assignment.value, going.__contains__)
        removal = Removal(write, assignment, staying, _loss(staying), cuts=cuts or [])
    else:
        words = [
            w for w in assignment.items if is_list and any(w.pieces == e.pieces for e in going)
        ]
        removal = Removal(write, assignment, staying, _loss(staying), words=words)
    return removal if removal.cuts or removal.words else "the rest would change its meaning"


def _loss(staying: list[Entry]) -> Loss:
    if never_empty(staying):
        return Loss.ENTRIES
    return Loss.TO_NO_ENTRY if all(entry.colon for entry in staying) else Loss.TO_EMPTY_ENTRY


def _is_list(name: str, variables: Variables) -> bool:
    if _LIST.fullmatch(name) and not _ONE_FOLDER.search(name):
        return True
    assignments = (write.point.assignment for write in variables.writes[name])
    return any(each and each.extends and len(each.entries) > 1 for each in assignments)
