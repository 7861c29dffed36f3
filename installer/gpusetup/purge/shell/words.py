"""Splits shell text into commands and words, and keeps the place of each piece.

No library parses the mixture of bash, zsh, csh and fish in people's startup files and keeps
offsets. This knows only enough to tell an assignment from text that looks like one.
"""

import re
from dataclasses import dataclass, field

KEYWORDS = {
    "if",
    "then",
    "elif",
    "else",
    "fi",
    "do",
    "done",
    "while",
    "until",
    "esac",
    "{",
    "}",
    "!",
}
ENDS = ("\n", ";")
CHAINS = ("&&", "||", "|", "|&")

_BLANK = re.compile(r"(?:[ \t\r\ufeff]|\\\r?\n)+|#[^\n]*")
_OPERATOR = re.compile(r"\n|;;&?|;&|&&|\|[|&]?|[;&)]|\((?!\()")
_REDIRECTION = re.compile(r"<<<|<<(-?)[ \t]*((?:'[^']*'|\"[^\"]*\"|[^\s;&|()<>])+)|[<>]")
_JOIN = re.compile(r"\\\r?\n")
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|'(?:[^'\\]|\\.)*'|[\d@*#?$!-])", re.DOTALL)
_VARIABLE_IN_QUOTES = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
_TEXT = {
    "": re.compile(r"[^ \t\r\n;&|()<>'\"\\$`:=]+"),
    '"': re.compile(r"[^\"\\$`:]+"),
    "'": re.compile(r"[^':]+"),
}
_SKIPPED = re.compile(r"\\.|'[^']*'|`(?:[^`\\]|\\.)*`|(?<=\s)#[^\n]*", re.DOTALL)
_SKIPPED_IN_QUOTES = re.compile(r"\\.|`(?:[^`\\]|\\.)*`", re.DOTALL)
_CLOSERS = {"(": ")", "{": "}", '"': '"'}


class _Unclosed(Exception):
    pass


@dataclass(frozen=True)
class Piece:
    kind: str  # text, colon, equals, quote, expansion, or join for a continued line
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, eq=False)
class Word:
    pieces: list[Piece]

    @property
    def start(self) -> int:
        return self.pieces[0].start

    @property
    def end(self) -> int:
        return self.pieces[-1].end

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces if piece.kind != "join")


@dataclass
class Token:
    """A command, which has words; or else an operator or a keyword, which has a sign."""

    start: int
    end: int
    sign: str = ""
    words: list[Word] = field(default_factory=list)


def tokens_of(text: str) -> list[Token]:
    """Stops before a quote that is never closed, as a shell does."""
    tokens: list[Token] = []
    documents: list[tuple[str, str]] = []
    position = 0
    while position < len(text):
        if blank := _BLANK.match(text, position):
            position = blank.end()
        elif operator := _OPERATOR.match(text, position):
            tokens.append(Token(position, operator.end(), operator[0]))
            position = operator.end()
            while operator[0] == "\n" and documents:
                position = _after_document(text, position, *documents.pop(0))
        else:
            if redirection := _REDIRECTION.match(text, position):
                word = Word([Piece("expansion", position, redirection[0])])
                documents += [(redirection[1], redirection[2])] if redirection[2] else []
            else:
                try:
                    word = _word(text, position)
                except _Unclosed:
                    return tokens[:-1] if tokens and tokens[-1].words else tokens
            _add(tokens, word)
            position = word.end
    return tokens


def _add(tokens: list[Token], word: Word) -> None:
    command = tokens[-1] if tokens and tokens[-1].words else None
    opens_function = command and command.words[0].text == "function" and word.text == "{"
    if word.text in KEYWORDS and (not command or opens_function):
        tokens.append(Token(word.start, word.end, word.text))
    elif command:
        command.words.append(word)
        command.end = word.end
    else:
        tokens.append(Token(word.start, word.end, words=[word]))


def _word(text: str, position: int) -> Word:
    pieces: list[Piece] = []
    quote = ""
    while position < len(text):
        sign = text[position]
        if plain := _TEXT[quote].match(text, position):
            kind, end = "text", plain.end()
        elif sign in ":=":
            kind, end = "colon" if sign == ":" else "equals", position + 1
        elif sign in "'\"":
            kind, end, quote = "quote", position + 1, "" if quote else sign
        elif join := _JOIN.match(text, position):
            kind, end = "join", join.end()
        elif sign == "\\":
            kind, end = "text", position + 2
        elif sign in "$`" or (sign == "(" and (not pieces or pieces[-1].kind == "equals")):
            kind, end = "expansion", _after_expansion(text, position, bool(quote))
        else:
            break
        pieces.append(Piece(kind, position, text[position:end]))
        position = end
    if quote or not pieces:
        raise _Unclosed
    return Word(pieces)


def _after_expansion(text: str, position: int, quoted: bool) -> int:
    """Also passes over an array and arithmetic."""
    simple = (_VARIABLE_IN_QUOTES if quoted else _VARIABLE).match(text, position)
    if simple := simple or _SKIPPED_IN_QUOTES.match(text, position):
        return simple.end()
    if text[position] == "`":
        raise _Unclosed
    position += text[position] == "$"
    if text[position : position + 1] not in ("(", "{"):
        return position
    due = [_CLOSERS[text[position]]]
    position += 1
    while due:
        if position >= len(text):
            raise _Unclosed
        sign, in_quotes = text[position], due[-1] == '"'
        if skipped := (_SKIPPED_IN_QUOTES if in_quotes else _SKIPPED).match(text, position):
            position = skipped.end()
            continue
        if sign == due[-1]:
            due.pop()
        elif sign == '"' or (sign in "({" and text[position - 1] == "$"):
            due.append(_CLOSERS[sign])
        elif sign == "(" and due[-1] == ")":
            due.append(")")
        position += 1
    return position


def _after_document(text: str, position: int, dash: str, name: str) -> int:
    last = re.escape(re.sub(r"['\"\\]", "", name))
    indent = r"\t*" if dash else ""
    found = re.compile(rf"(?m)^{indent}{last}\r?$\n?").search(text, position)
    return found.end() if found else len(text)
