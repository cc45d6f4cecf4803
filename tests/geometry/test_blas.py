import pytest
from threadpoolctl import ThreadpoolController

from whatwhere.geometry.blas import _numpys_own, serial_blas


def threads():
    return {library["num_threads"] for library in _numpys_own().info()}


def test_the_users_limit_returns_after_calls_that_overlap():
    if not threads():
        pytest.skip("this NumPy has no OpenBLAS of its own")
    with ThreadpoolController().limit(limits=3, user_api="blas"):
        first, second = serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {3}
