"""A profile's TOML file, checked key by key. What its values mean together is build.py's job."""

import datetime
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import did_you_mean
from gpusetup.base.user_toml import read_toml
from gpusetup.model.frameworks import KINDS, framework_named

SCHEMA = 1

Document = dict[str, Any]
Reader = Callable[[Any, str], Any]


class WrongValue(Exception):
    """A mistake at one key. Whoever knows the file's name turns it into BadInput."""

    def __init__(self, key: str, problem: str, hint: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.problem = problem
        self.hint = hint

    def in_file(self, path: Path | str) -> BadInput:
        return BadInput(f"{path}: {self}", self.hint)


def read_document(path: Path) -> Document:
    try:
        document: Document = _PROFILE(read_toml(path), "")
    except WrongValue as wrong:
        raise wrong.in_file(path) from None
    return document


def _text(value: Any, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | datetime.date):
        raise WrongValue(key, "must be text.", "Write one value, in quotes.")
    text = str(value).strip()
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise WrongValue(key, "holds a line break or a control character.", "Keep it to one line.")
    return text


def _matching(pattern: str, what: str, example: str, clean: Callable[[str], str] = str) -> Reader:
    def read(value: Any, key: str) -> str:
        text = clean(_text(value, key))
        if not re.fullmatch(pattern, text, re.ASCII):
            raise WrongValue(key, f"{_text(value, key)!r} is not {what}.", f"Expected {example}.")
        return text

    return read


def _version(example: str, suffix: str = "") -> Reader:
    pattern = r"\d{1,9}(\.\d{1,9}){0,3}" + suffix
    return _matching(
        pattern,
        "a version",
        f'one such as "{example}"',
        lambda text: text.lower().removeprefix("==").removeprefix("v").removesuffix(".*"),
    )


def _flag(value: Any, key: str) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise WrongValue(key, f"{value!r} is neither true nor false.", "Write true or false.")
    return str(value).lower() == "true"


def _size(value: Any, key: str) -> int:
    return int(_matching(r"[1-9]\d{0,14}", "a size", "a whole number of bytes")(value, key))


def _schema(value: Any, key: str) -> int:
    if _text(value, key) != str(SCHEMA):
        raise WrongValue(key, f"this gpusetup reads {SCHEMA}, not {value}.", "Upgrade gpusetup.")
    return SCHEMA


def _date(value: Any, key: str) -> str:
    try:
        return datetime.date.fromisoformat(_text(value, key)).isoformat()
    except ValueError:
        raise WrongValue(key, f"{value!r} is not a date.", "Write it as YYYY-MM-DD.") from None


def _url(value: Any, key: str) -> str:
    text = _text(value, key)
    try:
        split = urlsplit(text)
        place = split.path.strip("/") if split.scheme == "file" else split.hostname
        if place and split.scheme in ("https", "http", "file"):
            return split.scheme + text[len(split.scheme) :]
    except ValueError:
        pass
    hint = f'Write "file://{text}".' if text.startswith("/") else "Use https:, http: or file:."
    raise WrongValue(key, f"{text!r} is not an address that can be fetched.", hint)


def _source(value: Any, key: str) -> str:
    text = _text(value, key)
    return text if text.startswith("${") else _url(value, key)


def _framework_name(value: Any, key: str) -> str:
    name = _text(value, key).lower()
    if not (kind := framework_named(name)):
        hint = did_you_mean(name, KINDS, f"The frameworks are {', '.join(KINDS)}.")
        raise WrongValue(key, f"{value!r} is not a framework that gpusetup knows.", hint)
    return kind.name


def _requirement(value: Any, key: str) -> str:
    from gpusetup.catalog.requirement import is_location, parse  # `packaging` is slow to import

    text = _text(value, key)
    if not is_location(text) and parse(text) is None:
        hint = 'Write one package in each entry, such as "pandas" or "pandas==1.3.5".'
        raise WrongValue(key, f"{text!r} is not a requirement.", hint)
    return text


def _source_package(value: Any, key: str) -> str:
    from gpusetup.catalog.requirement import parse

    found = parse(text := _text(value, key))
    if not (found and found.url and re.match(r"file:///|git\+|[^:]*$", found.url)):
        hint = 'Write "NAME @ ./folder", or "NAME @ git+https://...".'
        raise WrongValue(key, f"{text!r} is not a name with a folder or a repository.", hint)
    return f"{found.name} @ {found.url}"


def _capability(value: Any, key: str) -> str:
    from gpusetup.model.gpu_names import capability_of

    try:
        return capability_of(_text(value, key))
    except BadInput as error:
        raise WrongValue(key, error.message, error.hint) from None


def _variables(value: Any, key: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise WrongValue(key, "must be a table.", f'Write [{key}], and NAME = "value" below it.')
    name = _matching(r"[A-Za-z_]\w*", "a variable's name", "letters, digits and _")
    return {
        name(each, key): str(text).lower() if isinstance(text, bool) else _text(text, key)
        for each, text in value.items()
    }


def _indexes_by_package(value: Any, key: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise WrongValue(key, "must be a table.", 'Write { mylib = "https://..." }.')
    return {_NAME(name, key): _source(index, f"{key}.{name}") for name, index in value.items()}


def _list_of(item: Reader) -> Reader:
    def read(value: Any, key: str) -> tuple[Any, ...]:
        if not isinstance(value, list):
            return (item(value, key),)
        return tuple(item(each, f"{key}[{index}]") for index, each in enumerate(value))

    return read


def _table(readers: Mapping[str, Reader], required: str = "") -> Reader:
    def read(value: Any, key: str) -> Document:
        if not isinstance(value, dict):
            first = next(iter(readers))
            raise WrongValue(key, "must be a table.", f'Write {{ {first} = "..." }}.')
        found: Document = {}
        for typed, each in value.items():
            name = typed.strip().lower().replace("-", "_")
            where = f"{key}.{typed}".lstrip(".")
            if name not in readers:
                raise WrongValue(where, "is not a known key.", _key_hint(name, key, readers))
            if name in found:
                raise WrongValue(where, "is given twice.", "Remove one of the two.")
            found[name] = readers[name](each, where)
        if required and required not in found:
            raise WrongValue(key, f"has no {required}.", f'Add {required} = "...".')
        return found

    return read


def _key_hint(name: str, table: str, readers: Mapping[str, Reader]) -> str:
    if table and name in ("extends", "description", "libraries"):
        return f"Move `{name}` above the first [table]."
    if not table and name in ("packages", "index"):
        return f"Put `{name}` below [python]."
    return did_you_mean(name, readers, f"The keys here are {', '.join(readers)}.")


def _section(**readers: Reader) -> Reader:
    """A table; or `false` for a stack without that part; or just its version."""

    def read(value: Any, key: str) -> Document | None:
        if value is False:
            return None
        section: Document = _table(readers)(
            {"version": value} if isinstance(value, str) else value, key
        )
        return section

    return read


_SHA256 = _matching(
    "[0-9a-f]{64}",
    "a SHA-256",
    "the 64 hexadecimal digits that `sha256sum FILE` prints",
    lambda text: text.lower().removeprefix("sha256:"),
)
_FILE = {"url": _url, "sha256": _SHA256, "size": _size}
_CONDA = _list_of(_matching(r"\w[\w.*,|<>=!~ -]*", "a conda-forge package", '"cudnn 8.1.*"'))
_REQUIREMENTS = _list_of(_requirement)
_NAME = _matching(
    "[a-z0-9][a-z0-9-]*",
    "a package's name",
    '"pandas"',
    lambda text: re.sub(r"[-_.]+", "-", text.lower()),
)
_SOURCES = {
    "index_url": _source,
    "extra_index_urls": _list_of(_source),
    "find_links": _list_of(_source),
    "no_index": _flag,
    "in_order": _flag,
    "public": _list_of(_NAME),
    "tied": _indexes_by_package,
}
_PROFILE = _table(
    {
        "schema": _schema,
        "name": _text,
        "description": _text,
        "extends": _text,
        "libraries": _list_of(_matching(r"lib[\w+-]+\.so[.\d]*", "a soname", '"libcudnn.so.8"')),
        "environment": _variables,
        "conda": _table({"packages": _CONDA, "fallback": _CONDA, "for_wheels": _flag}),
        "cuda": _section(
            version=_version("11.2"),
            **_FILE,
            conda=_CONDA,
            in_wheels=_flag,
            nvcc=_flag,
            build_for=_list_of(_capability),
        ),
        "cudnn": _section(
            version=_version("8.1"),
            debs=_list_of(_table({**_FILE, "optional": _flag}, required="url")),
            tarball=_table(_FILE, required="url"),
            conda=_CONDA,
            key_url=_url,
            key_fingerprint=_matching(
                "[0-9A-F]{40}",
                "a key's fingerprint",
                "the 40 hexadecimal digits that `gpg --show-keys FILE` prints",
                lambda text: text.upper().replace(" ", ""),
            ),
        ),
        "python": _section(
            version=_version("3.10"),
            packages=_REQUIREMENTS,
            index=_url,
            prefer=_REQUIREMENTS,
            sources=_table(_SOURCES),
            resolve_before=_date,
            optional=_list_of(_NAME),
            overrides=_REQUIREMENTS,
            local=_list_of(_matching(r"(-e )?(file:///|\.\.?/)\S*", "a folder", '"-e ./mine"')),
            imports=_list_of(_matching(r"\w+(\.\w+)*", "a module", '"soundfile"')),
            import_packages=_flag,
            from_source=_list_of(_source_package),
        ),
        "framework": _section(
            name=_framework_name,
            version=_version("2.3.1", suffix=r"(\.post\d{1,9})?"),
            requirements=_REQUIREMENTS,
            pins=_REQUIREMENTS,
            resolve_before=_date,
            interface=_matching("1", "an earlier interface", '"1", for TensorFlow 1'),
        ),
    }
)
