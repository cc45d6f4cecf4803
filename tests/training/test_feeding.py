import os
from itertools import islice
from types import SimpleNamespace

import pytest

from whatwhere.training.feeding import feed


def made_by(samples):
    return samples[0], os.getpid()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_batches_come_in_order_and_a_repeat_returns_to_its_worker():
    task = SimpleNamespace(batch=made_by, period=16, prepares_ahead=True)
    starts, makers = zip(*islice(feed(task, range(2, 4), 4, workers=3), 8), strict=True)
    assert starts == tuple(range(2, 34, 4))
    assert makers[:4] == makers[4:]
    assert len(set(makers) - {os.getpid()}) == 2
