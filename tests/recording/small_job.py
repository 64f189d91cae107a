"""A job that records itself through the C API, and so starts in milliseconds. Its arguments are what it does in turn.

N               so many steps
KEY=VALUE       states a property, as the probes do
touch:F wait:F  makes a file, or waits for one
sh:COMMAND      runs a shell command as a recorded parent does
fail, kill      ends by an uncaught exception, or by SIGKILL
"""

import ctypes
import os
import sys
import time

library = ctypes.CDLL(os.environ["LIBSTEPSCOPE"])
assert library.ss_start(None, None) == 0
folder = ctypes.create_string_buffer(4096)
library.ss_session_folder(folder, ctypes.c_size_t(len(folder)))
os.environ["STEPSCOPE_PARENT"] = os.path.basename(folder.value.decode())
for word in sys.argv[1:]:
    action, _, rest = word.partition(":")
    if word.isdigit():
        for _ in range(int(word)):
            library.ss_next_step()
    elif action == "touch":
        open(rest, "w").close()
    elif action == "wait":
        while not os.path.exists(rest):
            time.sleep(0.01)
    elif action == "sh":
        os.system(rest)
    elif action == "fail":
        library.ss_session_stop(b"the run was cut short by an uncaught ValueError", None)
        sys.exit(1)
    elif action == "kill":
        os.kill(os.getpid(), 9)
    else:
        library.ss_record_property(*word.encode().split(b"="))
library.ss_stop(None)
