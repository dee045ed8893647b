"""One progress bar for a whole call, with the time left."""

import sys
import time
from typing import Any

# Calls shorter than this many seconds show no bar unless the user asks for one.
PATIENCE = 2.0


class Progress:
    """Counts work in any one unit. The estimate of what is left may be revised at any time."""

    def __init__(self, show: bool | None) -> None:
        self._show = show
        self._start = time.monotonic()
        self._bar: Any = None
        self.done = 0.0
        self.left = 0.0

    def expect(self, work: float) -> None:
        """State how much work is left, from now to the end of the call."""
        self.left = work

    def advance(self, work: float) -> None:
        """Record finished work, and redraw the bar if it is due."""
        self.done += work
        self.left = max(self.left - work, 0.0)
        if self._bar is None and self._is_due():
            from tqdm.auto import tqdm

            layout = "clusterval {percentage:3.0f}%|{bar}| {remaining} left"
            total = self.done + self.left
            self._bar = tqdm(
                total=total, initial=self.done, bar_format=layout, leave=False, smoothing=0
            )
        if self._bar is not None:
            self._bar.total = self.done + self.left
            self._bar.update(self.done - self._bar.n)

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _is_due(self) -> bool:
        if self._show is not None:
            return self._show and self.left > 0
        return time.monotonic() - self._start > PATIENCE and self.left > 0 and _is_watched()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Stages(Progress):
    """Feeds a bar for `count` like stages, expecting those to come to cost what the first did."""

    def __init__(self, whole: Progress, count: int) -> None:
        super().__init__(show=False)
        self.whole, self.count, self.current = whole, count, 1

    def advance(self, work: float) -> None:
        super().advance(work)
        to_come = (self.done + self.left) / self.current * (self.count - self.current)
        self.whole.expect(work + self.left + to_come)
        self.whole.advance(work)
