import os
import socketserver
import threading
from contextlib import contextmanager

import pytest

from kg_core.errors import DownloadError, InputError
from kg_core.io.downloads import compute_blob_id, download_file, get_user_agent
from tests.support.processes import run_mock_server


@contextmanager
def run_socks_proxy(replies):
    """Yield the `host:port` of a server that sends one of `replies` for each message."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            for reply in replies:
                self.request.recv(4096)
                self.request.sendall(reply)

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.fixture
def download_through(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def download_via_proxy(proxy_url):
        monkeypatch.setenv("ALL_PROXY", proxy_url)
        with run_mock_server(lambda path: (404, {}, b"")) as (url, _):
            download_file(url, tmp_path / "file", compute_blob_id(b"ok"), "")
        return (tmp_path / "file").read_bytes()

    return download_via_proxy


def test_download_file_uses_socks5_proxy(download_through):
    connected = b"\x05\x00\x00\x01" + bytes(6)
    response = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
    with run_socks_proxy([b"\x05\x00", connected, response]) as address:
        assert download_through(f"socks5://{address}") == b"ok"


@pytest.mark.parametrize(
    ("scheme", "message"), [("socks5", "invalid SOCKS5 reply"), ("socks4", "not a supported proxy")]
)
def test_download_file_unusable_proxy_names_variable(download_through, scheme, message):
    with (
        run_socks_proxy([b"HTTP/1.1 400"]) as address,
        pytest.raises(DownloadError, match=f"ALL_PROXY.*{message}"),
    ):
        download_through(f"{scheme}://{address}")


@pytest.mark.parametrize("contact", ["a\r\nCookie: b", "é@example.org"])
def test_get_user_agent_rejects_contact_that_is_invalid_in_header(monkeypatch, contact):
    monkeypatch.setenv("SITEKG_CONTACT", contact)
    with pytest.raises(InputError, match="SITEKG_CONTACT"):
        get_user_agent()
