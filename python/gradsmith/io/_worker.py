"""The program of a worker process.

It takes a `NewEpoch`, which has no reply, or the indices of a batch, which have exactly one: the
batch, a `ExceptionWrapper` or `EndOfStream`.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, NamedTuple

from .. import _C
from .._place import CPU
from . import _worker_info
from ._channel import Channel
from ._collate import as_arrays
from ._datasets import IterableDataset
from ._failure import ExceptionWrapper
from ._fetcher import Fetcher
from ._random import seed_process

# How long a worker that is no longer wanted has to finish its batch and clean up.
GRACE_SECONDS = 0.5


class NewEpoch(NamedTuple):
    seed: int


class EndOfStream:
    pass


class Worker:
    """The main loop of a worker process.

    Threads do its I/O, so that the loader never blocks on it.
    """

    def __init__(
        self, fetcher: Fetcher, index: int, count: int, init: Callable[[int], object] | None
    ) -> None:
        self._fetcher, self._index, self._count, self._init = fetcher, index, count, init
        self._stream: Iterator[Any] | None = None
        self._init_failure: ExceptionWrapper | None = None
        self._loader_has_closed = False

    def run(self, channel: Channel) -> None:
        # Inherited garbage may hold GPU memory, and a collection would also copy every page.
        gc.freeze()
        _C._set_device(CPU)
        _C._set_num_threads(1)
        # Ctrl-C reaches the whole process group, and the loader decides what follows.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        requests: SimpleQueue[bytearray] = SimpleQueue()
        replies: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, args=(channel, requests), daemon=True).start()
        threading.Thread(target=self._answer, args=(channel, replies), daemon=True).start()
        while (message := requests.get()) and not self._loader_has_closed:
            if isinstance(request := pickle.loads(message), NewEpoch):
                self._begin(request.seed + self._index)
            else:
                replies.put(self._reply(request))
        self._stream = None  # Runs the `finally` blocks of the data set's generator.

    def _listen(self, channel: Channel, requests: SimpleQueue[bytearray]) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    requests.put(channel.receive())
            self._loader_has_closed = True
            requests.put(bytearray())
            time.sleep(GRACE_SECONDS)
        finally:
            os._exit(1)

    def _answer(self, channel: Channel, replies: SimpleQueue[bytes]) -> None:
        with contextlib.suppress(OSError):
            while True:
                channel.send(replies.get())

    def _begin(self, seed: int) -> None:
        dataset = self._fetcher.dataset
        _worker_info.current = _worker_info.WorkerInfo(self._index, self._count, dataset, seed)
        seed_process(seed)
        init, self._init = self._init, None
        try:
            if init is not None:
                init(self._index)
        except Exception as error:
            self._init_failure = ExceptionWrapper(error)
        if isinstance(dataset, IterableDataset):
            self._stream = self._fetcher.stream()

    def _reply(self, indices: object) -> bytes:
        if self._init_failure is not None:
            return pickle.dumps(self._init_failure)
        try:
            if self._stream is None:
                batch = self._fetcher.fetch(indices)
            else:
                batch = next(self._stream, EndOfStream())
            return pickle.dumps(as_arrays(batch), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            return pickle.dumps(ExceptionWrapper(error))
        finally:
            # The process may end without the chance.
            with contextlib.suppress(Exception):
                sys.stdout.flush()
