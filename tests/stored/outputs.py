"""What the commands print for a record, in a form that is the same on every machine and reads well in a diff."""

import hashlib
import json
import os
import re
import subprocess

# RECORD stands for the record itself.
QUESTIONS = [
    "summary", "steps --each", "ops", "ops --by module,line --memory --flops", "leaks", "memory", "waste", "watch",
    "kernels", "ranks", "check --max-peak 1G --baseline RECORD", "diff --steps 6 --against 12", "info",
]  # fmt: skip
# Their output is long, so only its checksum is kept.
EXPORTS = [
    *(f"export -f {name} -o -" for name in ("chrome", "perfetto", "memscope-csv", "snapshot", "folded")),
    *(f"export -f csv --table {name} -o -" for name in ("ranges", "blocks", "steps")),
    "export -f chrome --redact -o -", "report -o -", "report --redact -o -",
]  # fmt: skip
_WIDTH = 120


def run(command, record):
    """Returns the status and the bytes printed. No setting of this user's reaches the command."""
    words = [record.name if word == "RECORD" else word for word in command.split()]
    environment = {"PATH": os.environ["PATH"], "TZ": "UTC", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["stepscope", *words, record.name], cwd=record.parent, env=environment, capture_output=True, check=False
    )
    assert done.returncode >= 0, f"{command} died of signal {-done.returncode}"
    printed = done.stdout.replace(os.fsencode(record.parent), b".")
    printed = re.sub(rb" \(not checked: [^)]*\)", b"", printed)  # So that a new rule changes no saved output.
    if command.startswith("report") and printed:  # Only the data: the page's code has tests of its own.
        printed = json.dumps(parse(re.search(rb'id="data">(.*?)</script>', printed)[1])).encode()
    return done.returncode, printed or done.stderr


def parse(text):
    """Processors differ in the last digits of a quotient."""
    return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.12g}"))


def answer(command, record):
    """The status, and the JSON answer or the error."""
    status, printed = run(f"{command} --json", record)
    return {"status": status, "answer": parse(printed) if printed.startswith(b"{") else printed.decode()}


def indented(value, margin=""):
    """JSON with a line for each member, except that a short value, or a row of a table, stays on one line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(margin + line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    inner = margin + " "
    if isinstance(value, dict):
        members = [f"{json.dumps(key)}: {indented(each, inner)}" for key, each in value.items()]
    else:
        rows = [json.dumps(each, ensure_ascii=False) for each in value]
        members = rows if len(rows) > 2 else [indented(each, inner) for each in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(members) + f"\n{margin}{line[-1]}"


def checksum(printed):
    return hashlib.sha256(printed).hexdigest()[:8]


def transcript(record):
    parts = []
    for command in [*QUESTIONS, "top --once", *EXPORTS]:
        status, printed = run(command, record)
        text = f"checksum {checksum(printed)}\n" if command in EXPORTS and not status else printed.decode()
        parts.append(f"$ stepscope {command}\n{text}status {status}\n")
        if command in QUESTIONS:
            parts.append(f"$ stepscope {command} --json\n{indented(answer(command, record))}\n")
    return "\n".join(parts)
