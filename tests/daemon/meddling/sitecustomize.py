"""On a daemon's PYTHONPATH, this lets signals do to it what must not be done to the whole machine.

SIGUSR1 steps its wall clock by an hour, back and forward in turn. SIGUSR2 makes its next fsync take 5 s.
"""

import itertools
import os
import signal
import time

import time_machine

_clock = time_machine.travel(time.time(), tick=True).start()
_steps = itertools.cycle((-3600, 3600))
_fsync = os.fsync


def _stalled_fsync(descriptor):
    os.fsync = _fsync
    time.sleep(5)
    _fsync(descriptor)


signal.signal(signal.SIGUSR1, lambda *_: _clock.shift(next(_steps)))
signal.signal(signal.SIGUSR2, lambda *_: setattr(os, "fsync", _stalled_fsync))
