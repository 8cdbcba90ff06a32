import threading

import pytest

from kg_core.cancellation import OperationCancelledError, raise_if_cancelled, use_cancel_event
from kg_core.thread_pool import map_in_threads


def wait_until_cancelled():
    while not threading.Event().wait(0.001):
        raise_if_cancelled()


def test_map_in_threads_many_items_yields_results_in_order():
    assert list(map_in_threads(str, range(50))) == [str(number) for number in range(50)]


def test_map_in_threads_error_stops_the_other_calls():
    def run_item(item):
        return wait_until_cancelled() if item else 1 / item

    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(run_item, range(8)))


def test_map_in_threads_cancelled_caller_stops_a_running_call():
    def run_item(event):
        event.set()
        wait_until_cancelled()

    with use_cancel_event(event := threading.Event()), pytest.raises(OperationCancelledError):
        list(map_in_threads(run_item, [event]))
