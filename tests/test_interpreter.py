import gc
import sys
import weakref

import pytest

from scaler.interpreter import Sweeper


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def sweeper():
    gc.collect()
    gc.disable()
    yield Sweeper()
    gc.enable()


def test_young_garbage_goes_at_once_and_old_garbage_when_the_heap_has_grown(sweeper):
    young, kept = weakref.ref(Cycle()), Cycle()
    old = weakref.ref(kept)
    sweeper.sweep()
    del kept
    sweeper.sweep()
    assert (young(), old() is not None) == (None, True)

    growth = [object() for _ in range(sys.getallocatedblocks() // 3)]
    sweeper.sweep()
    assert old() is None
    del growth
