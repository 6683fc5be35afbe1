"""Shows the engine's lines of progress, in a terminal, a log or a notebook."""

import shutil
import sys
from typing import Any


class Display:
    """It shows nothing. The engine calls it from any of its threads."""

    redraws = False

    def print(self, line: bytes) -> None:
        """Adds a line that stays."""

    def redraw(self, line: bytes) -> None:
        """Replaces the one changing line."""


class Stream(Display):
    def __init__(self) -> None:
        self.stream = sys.stderr
        self.redraws = self.stream.isatty()

    def print(self, line: bytes) -> None:
        print(line.decode(errors="replace"), file=self.stream, flush=True)

    def redraw(self, line: bytes) -> None:
        text = line.decode(errors="replace")[: shutil.get_terminal_size().columns - 1]
        print("\r\033[K" + text, end="", file=self.stream, flush=True)


class Notebook(Display):
    """One output of the cell, which is updated in place."""

    redraws = True

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.shown = ""
        self.handle: Any = None

    def print(self, line: bytes) -> None:
        self.lines.append(line.decode(errors="replace"))
        self.redraw(b"")

    def redraw(self, line: bytes) -> None:
        text = "\n".join([*self.lines, line.decode(errors="replace")]).rstrip()
        if text == self.shown:
            return
        self.shown = text
        if self.handle is None:
            display = sys.modules["IPython.display"].display
            self.handle = display({"text/plain": text}, raw=True, display_id=True)
        else:
            self.handle.update({"text/plain": text}, raw=True)


def choose_display(progress: bool) -> Display:
    if not progress or sys.stderr is None:
        return Display()
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    return Notebook() if hasattr(shell, "kernel") else Stream()
