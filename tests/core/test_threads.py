"""The thread pool keeps order, bounds what is in flight, and gives BLAS its threads back."""

import threading

import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from convcode.core.threads import serial_blas, thread_map


def test_results_keep_their_order_when_later_items_finish_first():
    second_done = threading.Event()

    def work(item):
        if item == 0:
            assert second_done.wait(60)
        second_done.set()
        return item**2

    assert list(thread_map(work, range(9), 2)) == [item**2 for item in range(9)]


@pytest.mark.parametrize("workers", [1, 3])
def test_items_are_taken_only_as_results_are(workers):
    items = iter(range(1000))
    results = thread_map(abs, items, workers)
    next(results)
    results.close()
    assert next(items) <= 2 * workers


def test_an_error_reaches_the_caller_and_leaves_no_thread():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(thread_map(lambda item: 1 / item, [1, 2, 0, 3, 4, 5], 2))
    assert threading.active_count() == before


def test_the_last_user_to_leave_lifts_the_limit_on_blas():
    blas = ThreadpoolController().select(user_api="blas")

    def counts():
        return {library["num_threads"] for library in blas.info()}

    first, second = serial_blas(), serial_blas()
    with threadpool_limits(2, "blas"):
        free = counts()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == free
