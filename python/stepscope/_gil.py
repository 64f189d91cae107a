"""The probes rely on the GIL. Turning it on would change a free-threaded job, so such a job is not recorded."""

import sys
import traceback


def _stays_on() -> bool:
    if sys.version_info < (3, 13) or "t" not in sys.abiflags or sys.flags.gil == 1:
        return True
    # It is also on for a moment while any thread loads an extension module.
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    is_loading = any(frame.f_code.co_qualname == "ExtensionFileLoader.create_module" for frame in frames)
    return sys._is_gil_enabled() and not is_loading


def require() -> None:
    if not _stays_on():
        raise RuntimeError("recording needs the GIL, and this Python runs without it; set PYTHON_GIL=1 to record")
