"""Watching the compiler, so that a first run shows progress and a ready daemon can prove that it is done."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from numba.core import event


class _Listener(event.Listener):
    def __init__(self, on_function: Callable[[str], None]) -> None:
        self._on_function = on_function

    def on_start(self, compilation: Any) -> None:
        self._on_function(compilation.data["dispatcher"].py_func.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


@contextmanager
def watch_compiler(on_function: Callable[[str], None]) -> Iterator[None]:
    """Call `on_function` with the name of each function that is compiled rather than read from the cache."""
    with event.install_listener("numba:compile", _Listener(on_function)):
        yield


@contextmanager
def compile_progress() -> Iterator[None]:
    """Show on stderr what is being compiled, if anything is."""
    bars: list[Any] = []

    def show(name: str) -> None:
        if not bars:
            from tqdm import tqdm

            layout = "Compiling kernels, on the first run only: {n} functions, {elapsed}{postfix}"
            bars.append(stack.enter_context(tqdm(bar_format=layout, mininterval=0.1 if sys.stderr.isatty() else 2)))
        bars[0].set_postfix_str(name, refresh=False)
        bars[0].update()

    with ExitStack() as stack, watch_compiler(show):
        yield


@contextmanager
def compiling_beside(*modules: ModuleType) -> Iterator[None]:
    """If the block finds the cache cold, run the modules' `warm_up` meanwhile in a second process, and wait for it."""
    script = "\n".join(f"import {module.__name__}; {module.__name__}.warm_up()" for module in modules)
    helpers: list[subprocess.Popen[bytes]] = []

    def start(_: str) -> None:
        if not helpers:  # whatever it fails at is compiled, and reported, by the caller afterwards
            helper = subprocess.Popen([sys.executable, "-Pc", script], stderr=subprocess.DEVNULL)
            helpers.append(stack.enter_context(helper))

    with ExitStack() as stack, watch_compiler(start):
        yield
