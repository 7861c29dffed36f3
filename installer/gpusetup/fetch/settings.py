"""The user's own network settings: pip's indexes, conda's mirrors, proxies and certificates."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gpusetup.base.credentials import without_secrets
from gpusetup.fetch import settings_files
from gpusetup.fetch.sources import checked_address
from gpusetup.model.profile import NO_SOURCES, PackageSources

CHANNEL = "conda-forge"
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# Of the Debian, Red Hat and SUSE families.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)


@dataclass(frozen=True)
class PipSettings:
    index: str | None
    extra_indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    no_index: bool
    trusted_hosts: tuple[str, ...]
    certificates: str | None
    client_certificate: str | None
    proxy: str | None
    timeout: float | None
    retries: int | None


@cache
def pip_settings() -> PipSettings:
    values = settings_files.pip_values()

    def present(key: str) -> tuple[str, ...]:
        # pip passes over a folder that is not there, where uv would stop.
        places = filter(_may_exist, values.get(key, "").split())
        return tuple(_place(place, f"pip's {key}") for place in places)

    index = values.get("index-url")
    index = index or os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    timeout, retries = values.get("timeout", ""), values.get("retries", "")
    return PipSettings(
        index=_place(index, "pip's index-url") if index else None,
        extra_indexes=present("extra-index-url"),
        find_links=present("find-links"),
        no_index=values.get("no-index", "").lower() in ("1", "true", "yes", "on"),
        trusted_hosts=tuple(values.get("trusted-host", "").lower().split()),
        certificates=values.get("cert"),
        client_certificate=os.path.expanduser(values.get("client-cert", "")) or None,
        proxy=_proxy(values["proxy"], "pip's proxy") if values.get("proxy") else None,
        timeout=float(timeout) if re.fullmatch(r"\d{1,6}(\.\d*)?", timeout) else None,
        retries=int(retries) if retries.isdecimal() else None,
    )


def package_indexes(first: str | None = None, named: PackageSources = NO_SOURCES) -> list[str]:
    """The simple indexes to search, in order. As in pip, index_url replaces extra ones too."""
    settings = pip_settings()
    if settings.no_index:
        return [first] if first else []
    if named.replaces_default:
        return named_indexes(first, named)
    usual = [settings.index or _default_index(), *settings.extra_indexes]
    return [*named_indexes(first, named), *usual]


def named_indexes(first: str | None, named: PackageSources) -> list[str]:
    """A profile's own."""
    if named.no_index or pip_settings().no_index:
        return []
    return list(dict.fromkeys(filter(None, [first, named.index_url, *named.extra_index_urls])))


def is_public_index(url: str) -> bool:
    return url.rstrip("/") == _default_index().rstrip("/")


def is_usual_index(url: str) -> bool:
    """Whether it is the public one, or one that the user's own settings name."""
    usual = (_default_index(), *package_indexes())
    return without_secrets(url).rstrip("/") in (without_secrets(each).rstrip("/") for each in usual)


def conda_channel_url() -> str:
    """Where conda-forge is for this user, with no slash at the end."""
    return conda_channel_urls()[0]


@cache
def conda_channel_urls() -> list[str]:
    """The same, followed by the mirrors to fall back on."""
    conda = _conda_settings()
    bases = [*_texts(_mapping("custom_channels").get(CHANNEL)), *_texts(conda.get("channel_alias"))]
    listed = [*_texts(conda.get("channels")), *_texts(conda.get("default_channels"))]
    choices = (
        _texts(_mapping("mirrored_channels").get(CHANNEL))
        or _texts(_mapping("custom_multichannels").get(CHANNEL))
        or [f"{base}/{CHANNEL}" for base in bases[:1]]
        or [url for url in listed if url.endswith(f"/{CHANNEL}")]
    )
    if choices:
        return [_place(url, "The conda mirror in .condarc") for url in choices]
    from rattler import Channel

    return [str(Channel(CHANNEL).base_url).rstrip("/")]


def proxies() -> dict[str, str]:
    """By scheme: pip's proxy, else conda's, else the environment's."""
    found = {}
    for scheme in ("http", "https"):
        variable = f"{scheme}_proxy"
        choices = {
            "pip's proxy": pip_settings().proxy,
            "proxy_servers in .condarc": _mapping("proxy_servers").get(scheme),
            variable: os.environ.get(variable, os.environ.get(variable.upper())),
        }
        if setting := next((name for name, value in choices.items() if value), None):
            found[scheme] = _proxy(os.path.expandvars(str(choices[setting])), setting)
    return found


def certificate_files() -> list[str]:
    """Every CA bundle that the user names, and the system's."""
    named = [*map(os.environ.get, _CA_VARIABLES), pip_settings().certificates]
    named += _texts(_conda_settings().get("ssl_verify"))
    named.append(next(filter(os.path.isfile, _SYSTEM_BUNDLES), None) or _requests_bundle())
    paths = (os.path.realpath(os.path.expanduser(path)) for path in named if path)
    return list(dict.fromkeys(filter(os.path.isfile, paths)))


def is_unchecked(url: str) -> bool:
    """Whether the user has said not to check this host's certificate."""
    split = urlsplit(url)
    hosts = set(pip_settings().trusted_hosts)
    if str(_conda_settings().get("ssl_verify")).lower() in ("false", "no", "off", "0"):
        hosts |= {urlsplit(mirror).hostname or "" for mirror in conda_channel_urls()}
    return bool(hosts & {split.hostname, f"{split.hostname}:{split.port or 443}"})


def local_folder(place: str) -> Path | None:
    """The path that a file: URL or a plain path stands for."""
    if place.startswith("file:"):
        return Path(unquote(urlsplit(place).path))
    return None if "://" in place else Path(os.path.expanduser(place))


def _place(text: str, setting: str) -> str:
    """An address, or a folder made absolute: other programs are started elsewhere."""
    folder = None if text.startswith("file:") else local_folder(text)
    if folder and os.path.exists(folder):
        return folder.absolute().as_uri()
    return checked_address(text, setting)


def _proxy(text: str, setting: str) -> str:
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    return checked_address(url, setting, ("http", "https", "socks4", "socks5", "socks5h"))


def _may_exist(place: str) -> bool:
    folder = local_folder(place)
    return folder is None or os.path.exists(folder)


def _default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def _requests_bundle() -> str:
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    return str(DEFAULT_CA_BUNDLE_PATH)


_conda_settings = cache(settings_files.conda_values)


def _mapping(key: str) -> dict[str, Any]:
    value = _conda_settings().get(key)
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    """One of conda's strings or lists, with its ${VARIABLES} filled in."""
    texts = (text for text in (value if isinstance(value, list) else [value]) if text)
    return [os.path.expandvars(text).strip().rstrip("/") for text in texts if isinstance(text, str)]
