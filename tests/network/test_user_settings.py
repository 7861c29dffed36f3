"""pip's and conda's settings, through the command: it resolves a profile, then installs it.

The index, the channel and the proxy are all on loopback, and each wants a login.
"""

import base64
import json
import shutil
import socket
import subprocess
import time
from urllib.parse import quote

import pytest

from support.command import run
from support.server import serve

PASSWORD = "hunter2@/x"
LOGIN = f"ann:{quote(PASSWORD, safe='')}@"
PROXY_PASSWORD = "hunter2proxy"


@pytest.fixture
def proxy(tmp_path):
    """tinyproxy's address with its login, and its log."""
    if not shutil.which("tinyproxy"):
        pytest.skip("needs tinyproxy")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings, log = tmp_path / "proxy.conf", tmp_path / "proxy.log"
    settings.write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth bob {PROXY_PASSWORD}\n")
    command = ["tinyproxy", "-d", "-c", settings]
    with log.open("w") as out, subprocess.Popen(command, stdout=out) as process:
        while "Accepting connections" not in log.read_text() and process.poll() is None:
            time.sleep(0.02)
        yield f"bob:{PROXY_PASSWORD}@127.0.0.1:{port}", log
        process.kill()


def configure(home, url, pip="", conda=""):
    (home / ".config/pip").mkdir(parents=True, exist_ok=True)
    (home / ".config/pip/pip.conf").write_text(f"[global]\nindex-url = {url}/simple\n{pip}")
    (home / ".condarc").write_text(f"channel_alias: {url}\n{conda}")


def with_login(server):
    return server.url.replace("://", f"://{LOGIN}")


def assert_no_secret(home, profile, *results):
    written = [path for path in home.rglob("*") if path.is_file() and not path.is_symlink()]
    written += profile.parent.glob("*.lock")
    texts = {p: p.read_bytes() for p in written if p.name not in ("pip.conf", ".condarc")}
    texts |= {p: p.read_bytes() for p in home.glob(".local/**/pip.conf")}
    texts["output"] = "".join(result.stdout + result.stderr for result in results).encode()
    secrets = (b"hunter2", base64.b64encode(b"ann:hunter2@"), base64.b64encode(b"bob:hunter2p"))
    assert [place for place, text in texts.items() if any(s in text for s in secrets)] == []


@pytest.mark.slow
@pytest.mark.parametrize("named_in", ["pip.conf", ".condarc", "variables"])
def test_proxy_private_ca_and_logins(gpusetup, home, files, profile, private_ca, proxy, named_in):
    (ca, tls), (address, proxy_log) = private_ca, proxy
    settings = {
        "pip.conf": {"pip": f"cert = {ca}\nproxy = {address}\n"},
        ".condarc": {"conda": f"ssl_verify: {ca}\nproxy_servers:\n  https: http://{address}\n"},
    }.get(named_in, {})
    variables = {} if settings else {"REQUESTS_CA_BUNDLE": ca, "https_proxy": f"http://{address}"}
    with serve(files, tls=tls, login=f"ann:{PASSWORD}") as server:
        configure(home, with_login(server), **settings)
        result = gpusetup("install", "-p", profile, "--json", env=variables)
    run([json.loads(result.stdout)["python"], "-c", "import labtool"])
    clients = {request.headers["User-Agent"] for request in server.requests}
    assert len({client.partition("/")[0] for client in clients}) == 3
    assert proxy_log.read_text().count("Established connection") == server.connections
    assert_no_secret(home, profile, result)


@pytest.mark.slow
def test_certificates_are_checked_unless_the_user_says_not_to(
    gpusetup, home, files, profile, private_ca
):
    with serve(files, tls=private_ca[1]) as server:
        configure(home, server.url, pip="trusted-host = 127.0.0.1\n")
        gpusetup("lock", profile)
        configure(home, server.url)
        error = gpusetup.json("install", "-p", profile, status=1)["error"]
        assert "certificate is not trusted" in error
        assert "SSL_CERT_FILE" in error
        configure(home, server.url, conda="ssl_verify: false\n")
        assert "Warning" not in gpusetup("install", "-p", profile).stderr


@pytest.mark.slow
def test_failures_keep_logins_secret(gpusetup, home, files, profile):
    with serve(files) as open_to_all, serve(files, login="ann:other") as closed:
        configure(home, with_login(closed))
        results = [gpusetup("lock", profile, "--json", status=1)]
        (home / ".condarc").write_text(f"channel_alias: {open_to_all.url}\n")
        results += [gpusetup("lock", profile, "--json", status=1)]
        configure(home, open_to_all.url)
        gpusetup("lock", profile)
        configure(home, with_login(closed))
        results += [gpusetup("install", "-p", profile, "--json", status=1)]
    for result in results:
        assert "401" in result.stderr, result.stderr
    assert_no_secret(home, profile, *results)


def test_no_index_find_links_and_a_second_mirror(gpusetup, home, files, profile, server):
    configure(home, server.url, pip=f"no-index = yes\nfind-links = {server.url}/packages/\n")
    gpusetup("lock", profile)
    mirrors = f"[{server.url}/gone, {server.url}/conda-forge]"
    (home / ".condarc").write_text(f"mirrored_channels:\n  conda-forge: {mirrors}\n")
    gpusetup("install", "-p", profile)
    assert not any(request.path.startswith("/simple") for request in server.requests)


def test_an_extra_index_has_what_the_first_lacks(gpusetup, home, files, profile, server):
    (files / "extra").mkdir()
    (files / "simple/labtool").rename(files / "extra/labtool")
    configure(home, server.url)
    gpusetup("install", "-p", profile, env={"PIP_EXTRA_INDEX_URL": f"{server.url}/extra"})
    # For its version, its size and its file.
    assert [request.path for request in server.requests].count("/extra/labtool/") == 3
