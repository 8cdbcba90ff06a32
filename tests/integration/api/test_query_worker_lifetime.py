"""A query worker exits with its parent, whose exit closes the worker's standard input."""

import json
import signal
import sys

import pytest

from kg_store.sparql.protocol import QueryJob, QueryLimits
from kg_store.sparql.worker_pool import _Worker

JOB = json.dumps(vars(QueryJob("ASK {}", "*/*", [], []))).encode()


def test_query_worker_whose_parent_exited_during_startup_runs_no_query():
    worker = _Worker(QueryLimits(timeout_seconds=600))
    worker.process.stdin.close()
    worker.connection.send_bytes(JOB)
    with pytest.raises((EOFError, ConnectionResetError)):
        worker.connection.recv_bytes()
    assert worker.process.wait(60) in (0, -signal.SIGIO)


@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGIO to terminate by default")
def test_query_worker_with_inherited_signal_state_exits_with_parent():
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
    try:
        worker = _Worker(QueryLimits())
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGIO, handler)
    worker.connection.send_bytes(JOB)
    assert json.loads(worker.connection.recv_bytes())["status"] == 200
    worker.process.stdin.close()
    assert worker.process.wait(30) == -signal.SIGIO
