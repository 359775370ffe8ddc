"""Sets Python up for a process that holds a large, slowly changing heap, and must never pause for long.

Left to itself, the collector takes each poll's decision for growth, and walks the whole fleet again and
again. At ten thousand objects that stops the loop for half a second each time.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

#: New containers after which the collector starts by itself. Only a burst gets there between two sweeps.
_BURST = 100_000
#: How far the heap may grow from one full collection to the next.
_GROWTH = 1.25


@contextmanager
def tuned_after_imports() -> Iterator[None]:
    # What imports make lives for ever, and searching it for garbage would add a fifth to the time to start.
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(_BURST)
    gc.enable()
    # The loop gives up the interpreter at each system call, and during a scrape waits this long for it.
    sys.setswitchinterval(0.0002)


class Sweeper:
    """Call `sweep` about once a second, so that there is never much to walk."""

    def __init__(self) -> None:
        self._least = sys.getallocatedblocks()

    def sweep(self) -> None:
        gc.collect(1)
        if (blocks := sys.getallocatedblocks()) > self._least * _GROWTH:
            gc.collect()
            self._least = sys.getallocatedblocks()
        else:
            self._least = min(self._least, blocks)
