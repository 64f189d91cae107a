"""`python -m stepscope.workloads NAME ...`: the job that `stepscope bench` records."""

import sys
from types import TracebackType

from .errors import WorkloadError, is_out_of_memory, require
from .options import launched_world_size, parse
from .spawn import spawn


def _run(arguments: list[str]) -> int:
    options = parse(arguments)
    require("bench", "torch")
    if options.world_size > 1 and not launched_world_size():
        return spawn(arguments, options.world_size)
    from .training import train

    train(options)
    return 0


def _complain(message: str) -> None:
    # File names come from the user's data, so control characters are spelt out.
    printable = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message)
    sys.stderr.write(f"stepscope: {printable}\n")


def _report_uncaught(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    """Running out of memory stays uncaught, so that the capture has it as the run's end."""
    if is_out_of_memory(error):
        _complain("out of memory; lower --batch-size, --size or --width. `stepscope summary` says what held it")
    else:
        sys.__excepthook__(kind, error, traceback)


def main() -> int:
    sys.excepthook = _report_uncaught
    try:
        return _run(sys.argv[1:])
    except WorkloadError as error:
        _complain(str(error))
        return error.status
    except OSError as error:
        if error.filename is None:
            raise
        _complain(f"{error.filename}: {error.strerror}")
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
