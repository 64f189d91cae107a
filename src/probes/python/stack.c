#include "probes/python/stack.h"

#include "base/hash.h"
#include "base/utf8.h"
#include "record/os/usage.h"

#include <opcode.h>

#include <sys/prctl.h>

enum { MAX_FRAMES = 256, MAX_CACHED = 1 << 17, LONGEST_TEXT = 1024, SEEN_BITS = 1 << 16 };

/* Caches are keyed by an instruction's address, and a freed code object's address is used again. So when a code object
 * that has been seen on a stack is freed, a new generation starts. */
static atomic_uchar seen_code[SEEN_BITS / 8];
static destructor free_code;

static size_t seen_bit(const void *code)
{
    return ss_hash_pair((uintptr_t)code, 0) % SEEN_BITS;
}

void ss_python_watch_code(const void *code)
{
    size_t bit = seen_bit(code);
    atomic_fetch_or(&seen_code[bit / 8], (unsigned char)(1U << (bit % 8)));
}

uint64_t ss_python_code_generation(void)
{
    return atomic_load_explicit(&ss_walk_generation, memory_order_relaxed);
}

static void on_code_freed(PyObject *code)
{
    size_t bit = seen_bit(code);
    if (atomic_load_explicit(&seen_code[bit / 8], memory_order_relaxed) >> (bit % 8) & 1)
        atomic_fetch_add(&ss_walk_generation, 1);
    free_code(code);
}

ss_name ss_python_define_text(ss_definitions *definitions, PyObject *text)
{
    if (!text || !PyUnicode_Check(text) || !PyUnicode_IS_COMPACT(text))
        return 0;
    Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    if (PyUnicode_IS_ASCII(text))
        return ss_define_name(definitions, PyUnicode_DATA(text), (size_t)length);
    char encoded[LONGEST_TEXT + 4];
    size_t used = 0;
    for (Py_ssize_t i = 0; i < length && used < LONGEST_TEXT; i++) {
        Py_UCS4 character = PyUnicode_READ_CHAR(text, i);
        if (character >= 0xdc80 && character <= 0xdcff)
            encoded[used++] = (char)character; /* how Python keeps a byte of a path that is not UTF-8 */
        else
            used += ss_utf8_encode(character, encoded + used);
    }
    return ss_define_name(definitions, encoded, used);
}

SS_HOT bool ss_python_waits_for_item(const uint8_t *instruction)
{
#if SS_KNOWS_FRAMES && PY_MINOR_VERSION == 12
    /* While a generator runs inline, the frame points at the inline cache after FOR_ITER_GEN. For a call, that word is
     * 0. */
    if (instruction[-2] == FOR_ITER_GEN && (instruction[0] || instruction[1]))
        return true;
#endif
    switch (*instruction) {
    case FOR_ITER:
#ifdef FOR_ITER_GEN
    case FOR_ITER_GEN:
    case FOR_ITER_LIST: /* a specialised instruction still serves any iterator that comes */
    case FOR_ITER_TUPLE:
    case FOR_ITER_RANGE:
#endif
#ifdef INSTRUMENTED_FOR_ITER
    case INSTRUMENTED_FOR_ITER:
#endif
        return true;
    default:
        return false;
    }
}

static uint32_t remember(ss_writer *writer, uint64_t key, ss_frame_definition definition)
{
    uint32_t stack = ss_define_frame(&writer->recording->definitions, definition);
    if (writer->walk.frames.count >= MAX_CACHED)
        ss_map_clear(&writer->walk.frames);
    uint64_t *cached = ss_map_put(&writer->walk.frames, key);
    if (cached)
        *cached = stack;
    size_t bytes =
        writer->walk.frames.capacity * sizeof(ss_map_entry) + (sizeof(ss_recent_stack) << SS_RECENT_STACK_BITS);
    ss_count_own_memory((int64_t)(bytes - writer->walk.counted_bytes));
    writer->walk.counted_bytes = bytes;
    return stack;
}

static __attribute__((noinline)) uint32_t define_frame(ss_writer *writer, uint64_t key, uint32_t parent,
                                                       const ss_py_frame *frame)
{
    PyCodeObject *code = SS_FRAME_CODE(frame);
    const uint8_t *instruction = SS_FRAME_INSTRUCTION(frame);
    if (!code || !PyCode_Check(code) || ss_code_is_shim(code))
        return parent;
    ss_python_watch_code(code);
    ptrdiff_t offset = instruction - SS_FIRST_INSTRUCTION(code);
    int line = offset < 0 ? -1 : PyCode_Addr2Line(code, (int)offset);
#if PY_VERSION_HEX >= 0x030B0000
    PyObject *function = code->co_qualname;
#else
    PyObject *function = code->co_name;
#endif
    ss_frame_definition definition = {.parent = parent,
                                      .kind = offset >= 0 && ss_python_waits_for_item(instruction) ? SS_FRAME_ITERATING
                                                                                                   : SS_FRAME_PYTHON,
                                      .file = ss_python_define_text(&writer->recording->definitions, code->co_filename),
                                      .function = ss_python_define_text(&writer->recording->definitions, function),
                                      .line = (uint32_t)(line > 0 ? line : code->co_firstlineno)};
    return remember(writer, key, definition);
}

/* The number of the session in the high half. */
static _Atomic uint64_t lent_stack;

SS_HOT uint64_t ss_lend_stack(void)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return atomic_load(&lent_stack);
    uint64_t previous = atomic_exchange(&lent_stack, writer->session_number << 32 | ss_python_stack(writer));
    ss_writer_leave(writer);
    return previous;
}

SS_HOT void ss_lent_stack_restore(uint64_t previous)
{
    atomic_store(&lent_stack, previous);
}

static SS_HOT uint32_t borrowed_stack(ss_writer *writer)
{
    ss_walk_state *walk = &writer->walk;
    if (SS_UNLIKELY(!walk->knows_thread)) {
        char name[16] = "";
        prctl(PR_GET_NAME, name);
        walk->knows_thread = true;
        walk->is_autograd_thread = ss_starts_with(name, "pt_autograd");
    }
    uint64_t lent = walk->is_autograd_thread ? atomic_load(&lent_stack) : 0;
    return lent >> 32 == writer->session_number ? (uint32_t)lent : 0;
}

/* The stack id for the frames outside `frame`, at which a walk has ended. */
static inline uint32_t stack_beyond(ss_writer *writer, const ss_py_frame *frame)
{
    uint32_t stack = frame == writer->walk.anchor ? writer->walk.anchor_stack : 0;
    return stack ? stack : borrowed_stack(writer);
}

static __attribute__((noinline)) uint32_t walk_frames(ss_writer *writer, const ss_py_frame *frame)
{
    ss_walk_state *walk = &writer->walk;
    const ss_py_frame *frames[MAX_FRAMES];
    size_t count = 0;
    for (; frame && frame != walk->anchor && count < MAX_FRAMES; frame = SS_CALLING_FRAME(frame))
        if (!ss_frame_is_shim(frame))
            frames[count++] = frame;
    uint32_t stack = stack_beyond(writer, frame);
    while (count--) {
        uint64_t key = ss_hash_pair(ss_frame_place(frames[count]), stack);
        const uint64_t *cached = ss_map_get(&walk->frames, key);
        stack = cached ? (uint32_t)*cached : define_frame(writer, key, stack, frames[count]);
    }
    return stack;
}

/* Hashes each frame's position, from `*frame` outwards. Leaves `*frame` where the walk ended. */
static inline uint64_t hash_frames(const ss_walk_state *walk, const ss_py_frame **frame)
{
    uint64_t key = 0;
    _Static_assert(SS_MAX_HASHED_FRAMES > 2 * MAX_FRAMES, "a hash counts the interpreter's own frames too");
    for (size_t left = SS_MAX_HASHED_FRAMES; *frame != walk->anchor && *frame && left; left--) {
        key = ss_hash_extend(key, ss_frame_place(*frame));
        *frame = SS_CALLING_FRAME(*frame);
    }
    return key;
}

/* One hash finds most stacks, with no lookup for each frame. */
static inline uint32_t recall_stack(ss_writer *writer, const ss_py_frame *top, uint64_t key)
{
    ss_recent_stack *recent = ss_recent_stack_for(&writer->walk, key);
    if (SS_UNLIKELY(recent->key != key))
        *recent = (ss_recent_stack){key, walk_frames(writer, top)};
    return recent->stack;
}

SS_HOT uint32_t ss_python_stack(ss_writer *writer)
{
    ss_walk_state *walk = &writer->walk;
    uint64_t now = ss_python_code_generation();
    if (SS_UNLIKELY(walk->generation != now)) {
        ss_walk_state_forget(walk);
        if (walk->recent || (walk->recent = calloc(1 << SS_RECENT_STACK_BITS, sizeof *walk->recent)))
            walk->generation = now;
    }
    const ss_py_frame *top = ss_top_frame(walk);
    const ss_py_frame *end = top;
    uint64_t key = hash_frames(walk, &end);
    key = ss_stack_key(key, stack_beyond(writer, end));
    uint32_t stack = SS_LIKELY(walk->recent) ? recall_stack(writer, top, key) : walk_frames(writer, top);
    return SS_UNLIKELY(walk->label) ? ss_python_push_frame(writer, stack, SS_FRAME_LABEL, 0, walk->label) : stack;
}

ss_anchor ss_anchor_exchange(ss_anchor next)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return (ss_anchor){0};
    ss_anchor previous = ss_anchor_set(writer, 0);
    ss_anchor_apply(writer, next);
    ss_writer_leave(writer);
    return previous;
}

uint32_t ss_python_push_frame(ss_writer *writer, uint32_t parent, ss_frame_kind kind, ss_name file, ss_name function)
{
    uint64_t key = ss_hash_pair(ss_map_key(file, function), ss_map_key(kind, parent));
    const uint64_t *cached = ss_map_get(&writer->walk.frames, key);
    return cached ? (uint32_t)*cached : remember(writer, key, (ss_frame_definition){parent, kind, file, function, 0});
}

void ss_python_stacks_install(void)
{
    if (!free_code) {
        free_code = PyCode_Type.tp_dealloc;
        PyCode_Type.tp_dealloc = on_code_freed;
    }
    ss_set_stack_walker(ss_python_stack);
}

void ss_python_stacks_remove(void)
{
    ss_set_stack_walker(NULL);
}
