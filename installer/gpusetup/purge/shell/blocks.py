"""Where each command stands among the conditions, loops and functions of its file.

The words of sh, fish and csh do not clash, so all are known at once. A block that is not
understood only makes less certain: an end without a beginning starts a new branch.
"""

from dataclasses import dataclass

from gpusetup.purge.shell.words import CHAINS, ENDS, Token

_LOOPS = ("for", "foreach", "select", "while", "until", "repeat")
_OPENERS = (*_LOOPS, "if", "{", "(", "begin", "switch")
_BRANCHES = ("then", "elif", "else", "do", "case", "default:", ";;", ";&", ";;&")
_CLOSERS = {
    "fi": ("if",),
    "endif": ("if",),
    "done": _LOOPS,
    "esac": ("case",),
    "endsw": ("switch",),
    "}": ("{",),
    ")": ("(",),
    "end": (*_LOOPS, "if", "begin", "switch", "function"),
}


@dataclass
class _Branch:
    end: int


@dataclass
class _Block:
    opener: str
    branch: _Branch
    repeated_from: int = -1
    function: str = ""
    in_head: bool = False
    follows_else: bool = False


@dataclass(frozen=True)
class Position:
    """Numbers are those of tokens."""

    number: int
    branch: _Branch
    repeated_from: int  # where the innermost loop or function begins; -1 outside any
    function: str
    level: int  # how deep the statement lies that it is part of, or the condition of
    always: bool  # it runs whenever its file does
    sole_body: bool  # as in csh's `if (...) command`

    def surely_precedes(self, other: "Position") -> bool:
        return self.number < other.number < self.branch.end


class Nesting:
    def __init__(self, tokens: list[Token]) -> None:
        self.positions: dict[int, Position] = {}
        self._tokens = tokens
        self._top = _Branch(len(tokens))
        self._open = [_Block("", self._top)]
        self._depths: list[int] = []
        self._declared = ""  # a function whose body is the next block
        self._may_have_left = False
        for number, token in enumerate(tokens):
            if token.words:
                self.positions[number] = self._position(number)
            self._follow(number, token.sign or token.words[0].text)
            self._depths.append(len(self._open))

    def statement_from(self, position: Position) -> range:
        """A command, and all whose running depends on its result."""
        for number in range(position.number, len(self._tokens)):
            ends = self._sign(number) in ENDS and self._sign_before(number) not in CHAINS
            if ends and self._depths[number] <= position.level:
                return range(position.number, number)
        return range(position.number, len(self._tokens))

    def _position(self, number: int) -> Position:
        block, before = self._open[-1], self._sign_before(number)
        sole_body = self._sign(number - 1) == ")" and block.opener != "case"
        branch = block.branch
        if sole_body or before in CHAINS or self._sign(number + 1) in ("|", "|&", "&"):
            end = number
            while before == "&&" and self._sign(end + 1) == "&&" and not self._sign(end + 2):
                end += 2
            branch = _Branch(end + (self._sign(end + 1) not in ("|", "|&")))
        always = branch is self._top and not self._may_have_left
        level = len(self._open) - block.in_head
        return Position(
            number, branch, block.repeated_from, block.function, level, always, sole_body
        )

    def _follow(self, number: int, word: str) -> None:
        block, words = self._open[-1], [each.text for each in self._tokens[number].words]
        if word == "function" and len(words) > 1:
            self._declared = words[1]
            if self._sign_after(number) not in ("{", "("):
                self._begin(number, word)
        elif len(words) == 1 and (self._sign(number + 1), self._sign(number + 2)) == ("(", ")"):
            self._declared = word
        elif word in _OPENERS or (word == "case" and words[2:3] == ["in"]):
            self._begin(number, word)
        elif block.opener in _CLOSERS.get(word, ()):
            # In fish and csh, one end serves `if` and each `else if`.
            while self._end(number).follows_else and word != "fi":
                pass
        elif word in _BRANCHES or word in _CLOSERS:
            block.branch.end, block.branch = number, _Branch(len(self._tokens))
            block.in_head = word == "elif"
        elif word == "\n" and block.in_head and self._sign_before(number) not in CHAINS:
            last = self.positions.get(number - 1)
            if last and last.sole_body and self._sign_after(number) not in ("then", "do"):
                self._end(number)
            block.in_head = False
        elif {"return", "exit"} & set(words[:2]) and not block.function:
            self._may_have_left = True

    def _begin(self, number: int, opener: str) -> None:
        outer = self._open[-1]
        block = _Block(opener, _Branch(len(self._tokens)), outer.repeated_from, outer.function)
        block.in_head = opener in ("if", "while", "until")
        block.follows_else = opener == outer.opener == "if" and self._sign(number - 1) == "else"
        if opener in _LOOPS:
            block.repeated_from = number
        if self._declared and (opener, self._sign(number + 1)) != ("(", ")"):
            block.repeated_from, block.function, self._declared = number, self._declared, ""
        self._open.append(block)

    def _end(self, number: int) -> _Block:
        self._open[-1].branch.end = number
        return self._open.pop()

    def _sign(self, number: int) -> str:
        return self._tokens[number].sign if 0 <= number < len(self._tokens) else "\n"

    def _sign_before(self, number: int) -> str:
        signs = (self._tokens[n].sign for n in range(number - 1, max(number - 20, -1), -1))
        return next((sign for sign in signs if sign != "\n"), "\n")

    def _sign_after(self, number: int) -> str:
        signs = (self._tokens[n].sign for n in range(number + 1, len(self._tokens)))
        return next((sign for sign in signs if sign != "\n"), "\n")
