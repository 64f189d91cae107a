"""What we have to say from inside the user's program."""

import contextlib
import os
import sys
import warnings

_said: set[str] = set()


def say_once(message: str) -> None:
    """Not through `warnings` or `sys.stderr`: a program can make either of them raise."""
    if message not in _said:
        _said.add(message)
        with contextlib.suppress(OSError):
            if os.get_inheritable(2):  # or else it is a file of the program's; see src/record/os/message.c
                os.write(2, f"stepscope: {message}\n".encode(errors="backslashreplace"))


def warn(message: str) -> None:
    """For a call that the program made itself. The warning points at that call."""
    package = os.path.dirname(__file__) + os.sep
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(f"stepscope: {message}", stacklevel=depth)
