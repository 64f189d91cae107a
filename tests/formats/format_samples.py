"""Small files of each format, made by simple models that know the right answers."""

import csv
import io
import json
import random
import re
import sqlite3

MIB = 1 << 20
EPOCH_US = 1_760_000_000_000_000
DUMP_HEADER = [
    "ID",
    "Event",
    "Event Type",
    "Name",
    "Timestamp(ns)",
    "Process Id",
    "Thread Id",
    "Device Id",
    "Ptr",
    "Attr",
    "Call Stack(Python)",
    "Call Stack(C)",
]


class Allocator:
    """A first-fit caching allocator that keeps a history, and can say its state as a snapshot does."""

    def __init__(self, base=0x7F0000000000, expandable=False):
        self.base, self.expandable = base, expandable
        self.segments, self.blocks, self.history, self.states = {}, {}, [], []
        self.frames = [
            {"filename": "??", "name": "torch::unwind::unwind()", "line": 0},
            {"filename": "/job/train.py", "name": "main", "line": 7},
        ]

    def log(self, action, address, size):
        time = EPOCH_US + 10 * len(self.history)
        self.history.append({"action": action, "addr": address, "size": size, "time_us": time, "frames": self.frames})
        self.states.append(self.state())

    def spans(self):
        spans = []
        for address, size in sorted(self.segments.items()):
            if self.expandable and spans and sum(spans[-1]) == address:
                spans[-1][1] += size
            else:
                spans.append([address, size])
        return spans

    def layout(self, start, length):
        """The (address, size, requested) of each block of a segment; free blocks have requested None."""
        at = start
        for address, requested in sorted(self.blocks.items()):
            if start <= address < start + length:
                if address > at:
                    yield at, address - at, None
                at = address + -(-requested // 512) * 512
                yield address, at - address, requested
        if at < start + length:
            yield at, start + length - at, None

    def state(self):
        blocks = [block for span in self.spans() for block in self.layout(*span)]
        free = [size for _, size, requested in blocks if requested is None]
        return {
            "reserved_bytes": sum(self.segments.values()),
            "allocated_bytes": sum(self.segments.values()) - sum(free),
            "requested_bytes": sum(self.blocks.values()),
            "largest_free_bytes": max(free, default=0),
            "segments": len(self.spans()),
            "used_blocks": len(self.blocks),
            "free_blocks": len(free),
        }

    def allocate(self, requested):
        fits = (b[0] for span in self.spans() for b in self.layout(*span) if b[2] is None and b[1] >= requested)
        address = next(fits, None)
        if address is None:
            address = next(a for a in range(self.base, self.base + 4096 * MIB, 2 * MIB) if a not in self.segments)
            self.segments[address] = 2 * MIB
            self.log("segment_map" if self.expandable else "segment_alloc", address, 2 * MIB)
        self.blocks[address] = requested
        self.log("alloc", address, requested)

    def free(self, address):
        self.log("free_requested", address, self.blocks[address])
        self.log("free_completed", address, self.blocks.pop(address))

    def empty_cache(self):
        for page in list(self.segments):
            if not any(a < page + 2 * MIB and page < a + size for a, size in self.blocks.items()):
                self.log("segment_unmap" if self.expandable else "segment_free", page, self.segments.pop(page))

    def run(self, seed, operations):
        choose = random.Random(seed)
        for _ in range(operations):
            luck = choose.random()
            if luck < 0.52 or not self.blocks:
                self.allocate(choose.randint(1, 2 * MIB))
            elif luck < 0.94:
                self.free(choose.choice(sorted(self.blocks)))
            else:
                self.empty_cache()
        return self

    def snapshot(self, lost=0):
        """The history lacks its first `lost` entries, as a full ring does."""

        def block(address, size, requested):
            state = "inactive" if requested is None else "active_allocated"
            return {"address": address, "size": size, "requested_size": requested or 77, "state": state, "frames": []}

        segments = [
            {
                "device": 0,
                "address": start,
                "total_size": length,
                "segment_pool_id": (0, 0),
                "is_expandable": self.expandable,
                "blocks": [block(*facts) for facts in self.layout(start, length)],
            }
            for start, length in self.spans()
        ]
        return {"segments": segments, "device_traces": [self.history[lost:]]}


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def dump_rows(old=False):
    """An msmemscope dump of three steps. 4096 bytes were in use before it, and the peak is 4096 + 3 * 512 + 8192."""
    rows, used = [], 4096

    def add(event, kind, name="N/A", address=None, attributes="", stack=""):
        time = (EPOCH_US + 1 + 100 * len(rows)) * (1 if old else 1000)
        pointer = "N/A" if address is None else str(address) if old else f"0x{address:016x}"
        attributes = f"{{addr:{pointer},{attributes}}}" if attributes else ""
        rows.append([len(rows), event, kind, name, time, 41, 41, 2, pointer, attributes, stack, ""])

    def block(event, address, size, owner=""):
        nonlocal used
        used += size if event == "MALLOC" else -size
        size = -size if old and event == "FREE" else size
        stack = "/job/model.py(12): forward\n/job/train.py(30): <module>\n"
        add(event, "PTA", "N/A", address, f"size:{size},total:{2 * MIB},used:{used},owner:{owner}", stack)

    add("MALLOC", "HAL", address=0x12C000000000, attributes=f"size:{2 * MIB}")
    for step in range(3):
        add("MSTX", "Range_start", "step start")
        add("OP_LAUNCH", "ATEN_START", "torch._ops.aten.addmm.default")
        block("MALLOC", 0x12C000002000 + 512 * step, 512, "PTA@model@gradient")
        block("MALLOC", 0x12C000010000, 8192, "PTA@ops")
        add("OP_LAUNCH", "ATEN_END", "torch._ops.aten.addmm.default")
        block("FREE", 0x12C000010000, 8192)
        add("MSTX", "Range_end", f"Range end from id {step + 1}")
    return [DUMP_HEADER, *sorted(rows, key=lambda row: row[8])]


def early_dump_rows():
    """The memory and steps of dump_rows(), as msleaks wrote them until April 2025. Each step has a range inside it."""
    header = "Record Index,Timestamp(us),Event,Event Type,Process Id,Thread Id,Device Id,Kernel Index,Flag,Addr"
    rows = [[*header.split(","), "Size(byte)", "Total Allocated(byte)", "Total Reserved(byte)"]]
    for number, event, kind, _, time, *place, address, attributes, _, _ in sorted(dump_rows(old=True)[1:]):
        facts = dict(pair.split(":") for pair in attributes[1:-1].split(",") if pair)
        names = {"PTA": ["pytorch", event.lower()], "HAL": [event.lower(), "N/A"]}.get(kind, ["mstx", kind])
        if event == "OP_LAUNCH":
            names = ["mstx", "Range_start" if kind == "ATEN_START" else "Range_end"]
        sizes = [facts.get(key, "N/A") for key in ("size", "used", "total")]
        rows.append([number, time, *names, *place, 0, "N/A", address, *sizes])
    for names in (["kernelLaunch", "MatMul"], ["aclItfRecord", "Finalize"]):
        rows.append([len(rows), rows[-1][1] + 1, *names, 41, 41, 2, *["N/A"] * 6])
    return rows


def write_dump_database(path, rows):
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA page_size=512")
        database.execute(f"CREATE TABLE memscope_dump ({', '.join(map(json.dumps, rows[0]))})")
        for row in rows[1:]:
            attributes = json.dumps(dict(pair.split(":") for pair in row[9][1:-1].split(",") if pair))
            cells = [*row[:3], f'"{row[3]}"', *row[4:9], attributes, *row[10:]]
            database.execute(f"INSERT INTO memscope_dump VALUES ({','.join('?' * len(cells))})", cells)
    database.execute("PRAGMA journal_mode=WAL")
    database.close()


def stamp(microseconds):
    return f"{EPOCH_US + microseconds}.001"


def trace_view():
    """One step on NPU 3: 30.5 us of computing, and 50 us of communication of which 10.5 are overlapped."""

    def span(pid, tid, name, start, length, cat=None, **args):
        event = {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": stamp(start), "dur": length, "args": args}
        return {**event, "cat": cat} if cat else event

    def flow(cat, number, start, end):
        return [
            {"ph": phase, "cat": cat, "id": number, "pid": pid, "tid": tid, "ts": stamp(time)}
            for phase, (pid, tid, time) in zip("sf", (start, end), strict=True)
        ]

    def task(name, kind, start, length):
        return span(5_000_000_001, 2, name, start, length, **{"Task Type": kind})

    def label(what, pid, tid, **args):
        return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args}

    inputs = {"Input Dims": "4,8;\r\n8,2", "Input type": "float;\r\nfloat", "Sequence number": 1}
    inputs["Call stack"] = "/job/model.py(12): forward;\r\n/job/train.py(30): <module>"
    return [
        span(9, 9, "ProfilerStep#4", 0, 400, "cpu_op"),
        span(9, 9, "nn.Module: Linear_0", 5, 50, "python_function"),
        span(9, 9, "aten::mm", 10, 40, "cpu_op", **inputs),
        span(9, 9, "Enqueue", 20, 5, "enqueue", correlation_id=0),
        span(9, 10, "Dequeue@aclnnMm", 30, 10, "dequeue", correlation_id=0),
        span(9, 9, "aten::relu", 60, 10, "cpu_op"),
        label("process_name", 5_000_000_001, 0, name="Ascend Hardware"),
        label("process_labels", 5_000_000_001, 0, labels="NPU 3"),
        label("process_name", 77, 0, name="HCCL"),
        label("process_labels", 77, 0, labels="NPU 3"),
        label("thread_name", 77, 1, name="Plane 0"),
        label("process_name", 78, 0, name="Overlap Analysis"),
        task("MEMCPY_ASYNC", "PCIE_DMA_SQE", 80, 4),
        task("aclnnMm_MatMul", "AI_CORE", 100, 20),
        task("Relu", "Other", 130, 10.5),
        task("EVENT_WAIT", "EVENT_WAIT_SQE", 141, 30),
        task("Write Value", "Write Value", 172, 1),
        span(77, 0, "hcom_allReduce__1_0_1", 125, 50),
        span(77, 1, "Notify_Wait", 125, 60),
        span(78, 0, "Computing", 100, 20),
        *flow("HostToDevice", "40064866714313031679", (6, 10, 35), (5_000_000_001, 2, 100)),
        *flow("async_npu", 1760000000000130001, (9, 9, 60), (5_000_000_001, 2, 130)),
    ]


def ascend_tables():
    """The CSV files that go with trace_view(). 100 MiB were in use before it, and the peak is 103.5 MiB."""
    totals = [f"{end} Total {what}(MB)" for end in ("Allocation", "Release") for what in ("Allocated", "Reserved")]
    return {
        "kernel_details.csv": [
            ["Name", "Accelerator Core", "Start Time(us)", "Duration(us)", "Input Shapes"],
            ["aclnnMm_MatMul", "AI_CORE", stamp(100) + "\t", "20.000", '"4,8;8,2"'],
            ["hcom_allReduce__1_0_1", "HCCL", stamp(125) + "\t", "50", "N/A"],
            ["Relu", "N/A", stamp(130) + "\t", "10.500", '"4,2"'],
        ],
        "operator_memory.csv": [
            [
                "Name",
                "Size(KB)",
                "Allocation Time(us)",
                "Release Time(us)",
                *totals,
                "Device Type",
                "Active Release Time(us)",
            ],
            ["aten::mm", "1536.0", stamp(15), stamp(96), "101.5", "128.0", "99.0", "128.0", "NPU:3", stamp(95)],
            ["aclnnMm", "1024.0", stamp(31), stamp(39), "1.0", "20.0", "0", "20.0", "NPU:3", ""],
            ["cann::MatMul", "65536.0", stamp(32), stamp(38), "64.0", "64.0", "0", "64.0", "NPU:3", ""],
        ],
        "memory_record.csv": [
            ["Component", "Timestamp(us)", "Total Allocated(MB)", "Total Reserved(MB)", "Device Type"],
            ["APP", stamp(1), "", "900.0", "NPU:3"],
            *(
                [pool, stamp(time), allocated, "128.0", "NPU:3"]
                for time, allocated in ((15, "101.5"), (70, "103.5"), (80, "101.5"), (90, "100.5"), (95, "99.0"))
                for pool in ("PTA", "PTA+GE")
            ),
        ],
        "step_trace_time.csv": [["Step", "Computing", "Free", "Stage"], ["4", "30.5", "5", "75"]],
    }


def write_ascend_folder(folder, rank, save=table):
    output = folder / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    (folder / f"profiler_info_{rank}.json").write_text("{}")
    (output / "trace_view.json").write_text(json.dumps(trace_view()))
    for name, rows in ascend_tables().items():
        saved = save(rows)
        (output / name).write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    return output


def as_of_2024(definition, rows):
    if "MEMORY" in definition:
        snake_case = re.sub("(?<=[a-z])[A-Z]", lambda letter: f"_{letter[0].lower()}", definition)
        return snake_case.replace("timestamp", "time_stamp"), rows
    if "PYTORCH_API" in definition:
        return definition.replace(", type", ""), [row[:-1] for row in rows]
    return definition, rows


def write_ascend_database(path, year=2026):
    """The first kernel, the collective and the memory of the same run, as export_type="db" wrote them in that year."""
    strings = ["aten::mm", "Enqueue", "Dequeue@aclnnMm", "launch", "MatMul", "KERNEL_AICORE", "hcom_allReduce", "PTA"]
    strings += ["/job/model.py(12): forward", "float;\r\nc10::Half", "4,8;\r\n8,2", "nn.Module: Linear_0"]
    inputs = [9, 10] if year > 2025 else [10, 9]
    host, launcher = 9 << 32 | 9, 9 << 32 | 10

    def at(*microseconds):
        return [(EPOCH_US + time) * 1000 for time in microseconds]

    tables = {
        "STRING_IDS(id INTEGER PRIMARY KEY, value)": list(enumerate(strings)),
        "PYTORCH_API(startNs, endNs, globalTid, connectionId, name, sequenceNumber, fwdThreadId, inputDtypes,"
        " inputShapes, callchainId, type)": [
            [*at(5, 55), host, None, 11, *[None] * 5, 50003],
            [*at(10, 50), host, 2, 0, 1, 0, *inputs, 0, 50001],
            [*at(20, 25), host, 0, 1, *[None] * 5, 50002],
            [*at(30, 40), launcher, 1, 2, *[None] * 5, 50002],
        ],
        "PYTORCH_CALLCHAINS(id, stack, stackDepth)": [[0, 8, 0]],
        "CONNECTION_IDS(id, connectionId)": [[0, 70], [1, 70], [2, 5]],
        "CANN_API(startNs, endNs, globalTid, connectionId, name)": [[*at(35, 36), launcher, 5, 3]],
        "TASK(startNs, endNs, deviceId, connectionId, globalTaskId, taskType, streamId)": [
            [*at(100, 120), 3, 5, 0, 5, 2],
            [*at(121, 122), 3, 7, 1, 5, 2],
        ],
        "COMPUTE_TASK_INFO(name, globalTaskId)": [[4, 0]],
        "COMMUNICATION_OP(opName, startNs, endNs, connectionId, groupName)": [[6, *at(110, 160), 6, 0]],
        "MEMORY_RECORD(component, timestamp, totalAllocated, totalReserved, deviceId)": [[7, *at(15), MIB, MIB, 3]],
        "OP_MEMORY(name, size, allocationTime, releaseTime, activeReleaseTime, allocationTotalAllocated,"
        " allocationTotalReserved, releaseTotalAllocated, releaseTotalReserved, deviceId)": [
            [0, 512, *at(15, 60, 60), MIB, MIB, MIB - 512, MIB, 3]
        ],
    }
    with sqlite3.connect(path) as database:
        database.execute("PRAGMA page_size=512")
        for definition, rows in map(as_of_2024, tables, tables.values()) if year == 2024 else tables.items():
            database.execute(f"CREATE TABLE {definition}")
            database.executemany(
                f"INSERT INTO {definition.split('(')[0]} VALUES ({','.join('?' * len(rows[0]))})", rows
            )
    database.close()
