"""Background execution: a worker thread consumes a generator, and an asyncio task displays its latest snapshot."""

import asyncio
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

_MIN_FRAME_SECONDS, _MAX_FRAME_SECONDS = 0.25, 1.0
_FRAME_SECONDS_PER_SECOND = 0.05
"""Frames slow down as a task goes on, since the browser draws them on the cores that the task needs."""


class BackgroundTask:
    """Consumes one generator of snapshots in a dedicated thread, which never accesses a widget."""

    def __init__(self, snapshots: Generator[Any, None, Any], previous: "BackgroundTask | None") -> None:
        self.latest_snapshot: Any = None
        self.error: Exception | None = None
        self.stopped = False
        self.unpaused = threading.Event()
        self.unpaused.set()
        self.loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self.loop.create_future()
        previous_thread = previous.thread if previous else None
        self.thread: threading.Thread = threading.Thread(
            target=self._consume_snapshots, args=(snapshots, previous_thread), daemon=True
        )
        self.thread.start()

    def request_stop(self) -> None:
        self.stopped = True
        self.unpaused.set()

    def _consume_snapshots(self, snapshots: Generator[Any, None, Any], previous: threading.Thread | None) -> None:
        if previous:  # a stopped task may still be reading a large model, and two might not fit in memory
            previous.join()
        try:
            with closing(snapshots):
                while self.unpaused.wait() and not self.stopped:
                    self.latest_snapshot = next(snapshots)
        except StopIteration:
            pass
        except Exception as error:
            self.error = error
        finally:
            if not self.loop.is_closed():
                self.loop.call_soon_threadsafe(self.ended.set_result, None)


class TaskRunner:
    """Runs one task at a time. A stopped or replaced task triggers no further callbacks."""

    def __init__(self, on_frame: Callable[[], None], on_end: Callable[[Exception | None], None]) -> None:
        self._on_frame, self._on_end = on_frame, on_end
        self._task: BackgroundTask | None = None
        self._monitor: asyncio.Task[bool] | None = None
        # JupyterLab delivers clicks on another thread than the one that runs cells.
        self._lock = threading.RLock()

    @property
    def is_busy(self) -> bool:
        return self._task is not None and not self._task.stopped

    @property
    def paused(self) -> bool:
        return self._task is not None and not self._task.unpaused.is_set()

    def start_task(
        self, snapshots: Generator[Any, None, Any], on_snapshot: Callable[[Any], None]
    ) -> asyncio.Task[bool]:
        """Replace the current task, and return an asyncio task whose result is whether this one completed.

        `on_snapshot` receives the latest snapshot in each frame, and always the final snapshot.
        """
        with self._lock:
            self.stop_task()
            self._task = BackgroundTask(snapshots, self._task)
            self._monitor = asyncio.create_task(self._monitor_task(self._task, on_snapshot))
            return self._monitor

    def set_paused(self, paused: bool) -> None:
        if self._task and self.is_busy:
            (self._task.unpaused.clear if paused else self._task.unpaused.set)()

    def stop_task(self) -> None:
        """Request a stop without blocking. The thread exits when the generator next yields."""
        with self._lock:
            if self._task:
                self._task.request_stop()

    async def _monitor_task(self, task: BackgroundTask, on_snapshot: Callable[[Any], None]) -> bool:
        displayed_snapshot, start_time = None, task.loop.time()
        while True:
            interval = _MIN_FRAME_SECONDS + _FRAME_SECONDS_PER_SECOND * (task.loop.time() - start_time)
            try:
                ended, _ = await asyncio.wait([task.ended], timeout=min(interval, _MAX_FRAME_SECONDS))
            except asyncio.CancelledError:
                task.request_stop()
                raise
            with self._lock:
                if task.stopped:
                    return False
                if self.paused and not ended:
                    continue
                try:
                    if (latest_snapshot := task.latest_snapshot) is not displayed_snapshot:
                        on_snapshot(displayed_snapshot := latest_snapshot)
                    self._on_frame()
                except Exception as error:
                    task.error = error
                if ended or task.error:
                    self.stop_task()
                    self._on_end(task.error)
                    return task.error is None
