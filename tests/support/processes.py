"""The real command, a real server, and mock servers on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

COMMAND = [sys.executable, "-m", "sitekg"]
PATH = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]


def run_cli(*arguments, ok=True, env=None):
    completed_process = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=300,
    )
    assert "Traceback" not in completed_process.stderr, completed_process.stderr
    assert (completed_process.returncode == 0) == ok, completed_process.stderr
    return completed_process


@contextmanager
def run_server(store, *options, **env):
    """Yield a client of `sitekg serve` on a free port. Its `log` has the server's lines so far."""
    server = subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--store", store.path, *map(str, options)],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | env,
    )
    try:
        lines = (re.search(r"Serving on (\S+)", line) for line in server.stderr)
        url = next(filter(None, lines))[1]
        with httpx.Client(base_url=url, timeout=60) as client:
            client.log, client.process = [], server
            threading.Thread(target=client.log.extend, args=[server.stderr], daemon=True).start()
            client.get("/healthz").raise_for_status()
            yield client
    finally:
        server.terminate()
        server.wait()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timeout after {seconds} s"
        time.sleep(0.01)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_in_background(program, *arguments, port=None, **options):
    """Yield the process once it listens on `port`, and kill its process group on exit."""
    process = subprocess.Popen(
        [shutil.which(program, path=PATH), *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        **options,
    )
    try:
        wait_until(lambda: not port or is_listening(port) or process.poll() is not None)
        assert not port or process.poll() is None, f"{program} exited"
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def run_oxigraph_server(*options):
    port = find_free_port()
    with run_in_background("oxigraph", "serve", "--bind", f"127.0.0.1:{port}", *options, port=port):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def run_mock_server(respond):
    """Yield the URL and the list of received requests. `respond(path)` returns status, headers, body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.path, self.headers))
            status, headers, body = respond(self.path)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PUT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
