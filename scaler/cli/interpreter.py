"""Sets Python up for a process that holds a large, slowly changing heap, and must never pause for long."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tuned_after_imports() -> Iterator[None]:
    # What imports make lives for ever, and searching it for garbage would add a fifth to the time to start.
    gc.disable()
    yield
    gc.freeze()
    # One batch of polls passes the default of 700, so a fleet at rest would be walked again and again. Full
    # collections still come after about as much growth as by default.
    gc.set_threshold(10_000, 1, 1)
    gc.enable()
    # The loop gives up the interpreter at each system call, and during a scrape waits this long for it.
    sys.setswitchinterval(0.0002)
