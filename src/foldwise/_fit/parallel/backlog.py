"""Work still to be done, handed out in batches to whoever is free."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from queue import SimpleQueue
from typing import Any, NamedTuple

_BATCH_SECONDS = 0.1  # long beside the cost of sending a task, short beside a wait for the last one


class Task(NamedTuple):
    group: int  # items that cost alike: the fits of a model, or the replicates of a scenario
    items: tuple[int, ...]


class Done(NamedTuple):
    task: Task
    result: Any
    seconds: float


class Backlog:
    """Any thread may call it. `collect` gets each task with its result, one at a time and in any order."""

    def __init__(
        self,
        items: Mapping[int, Iterable[int]],
        collect: Callable[[Task, Any], None],
        *,
        batched: bool = True,
        in_turns: bool = False,  # or else group after group
    ) -> None:
        self._waiting = {group: waiting for group in items if (waiting := deque(items[group]))}
        self._collect, self._batched, self._in_turns = collect, batched, in_turns
        self._batch_sizes: dict[int, int] = {}
        self._lock = threading.RLock()
        self._started, self._finished = time.monotonic(), 0
        self.left = sum(map(len, self._waiting.values()))  # items not yet handed out
        self.stopped = False

    def seconds_so_far(self) -> float:
        return time.monotonic() - self._started

    def seconds_left(self) -> float:
        """A guess from the pace so far."""
        return self.seconds_so_far() / (self._finished + 1) * self.left

    def take(self, leaving: int = 0) -> Task | None:
        """The next batch, if at least `leaving` more of its size would remain."""
        with self._lock:
            if self.stopped or not self._waiting:
                return None
            group, waiting = next(iter(self._waiting.items()))
            size = min(self._batch_sizes.get(group, 1), len(waiting))
            if self.left - size < leaving * size:
                return None
            task = Task(group, tuple(waiting.popleft() for _ in range(size)))
            self.left -= size
            if not waiting:
                del self._waiting[group]
            elif self._in_turns:
                self._waiting[group] = self._waiting.pop(group)
            return task

    def finish(self, done: Done) -> None:
        group, items = done.task
        with self._lock:
            self._finished += len(items)
            if self._batched:
                self._batch_sizes[group] = max(1, int(_BATCH_SECONDS / max(done.seconds / len(items), 1e-5)))
            self._collect(done.task, done.result)

    def drop(self, group: int) -> int:
        """Hand out no more of a group, and count what that skips."""
        with self._lock:
            skipped = len(self._waiting.pop(group, ()))
            self.left -= skipped
            return skipped

    def feed(self, submit: Callable[[Task], Any], workers: Callable[[], int]) -> None:
        """Keep workers busy until nothing is left. `submit` returns a future of `Done`."""
        arrivals: SimpleQueue[Any] = SimpleQueue()
        sent = 0
        while not self.stopped:
            count = workers()
            # A second task each hides the round trip, but near the end it would hold up those who are free.
            while sent < 2 * count and (task := self.take(leaving=0 if sent < count else 2 * count + 2)):
                submit(task).add_done_callback(arrivals.put)
                sent += 1
            if not sent:
                return
            self.finish(arrivals.get().result())
            sent -= 1
