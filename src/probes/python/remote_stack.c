#include "probes/python/remote_stack.h"

#include "base/fetch_names.h"
#include "base/hash.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

void ss_remote_reader_release(ss_remote_reader *reader)
{
    ss_vec_release(&reader->known);
    ss_map_release(&reader->by_instruction);
}

#if SS_KNOWS_FRAMES

enum { MAX_KNOWN = 1 << 14, LONGEST_TEXT = 1024, LONGEST_LINE_TABLE = 1 << 20, PADDING = 16 };

static bool copy(ss_remote_reader *reader, void *to, const void *from, size_t size)
{
    ssize_t copied =
        process_vm_readv(reader->pid, &(struct iovec){to, size}, 1, &(struct iovec){(void *)from, size}, 1, 0);
    reader->forbidden |= copied < 0 && (errno == EPERM || errno == ENOSYS);
    return copied == (ssize_t)size;
}

#define COPY_POINTER(reader, to, field) copy(reader, (void *)&(to), (const void *)&(field), sizeof(void *))

/* A private copy of a whole object, with zeros after it. */
static PyObject *copy_object(ss_remote_reader *reader, const PyObject *object, const void *header, size_t header_size,
                             size_t size)
{
    char *local = calloc(1, size + PADDING);
    if (local && copy(reader, local, object, size))
        return memcpy(local, header, header_size); /* the header that was checked */
    free(local);
    return NULL;
}

static PyObject *copy_text(ss_remote_reader *reader, const PyObject *text)
{
    PyASCIIObject header;
    if (!copy(reader, &header, text, sizeof header) || header.ob_base.ob_type != &PyUnicode_Type ||
        !header.state.compact || header.length < 0 || header.length > LONGEST_TEXT ||
        (header.state.kind != 1 && header.state.kind != 2 && header.state.kind != 4))
        return NULL;
    size_t before = header.state.ascii ? sizeof(PyASCIIObject) : sizeof(PyCompactUnicodeObject);
    return copy_object(reader, text, &header, sizeof header, before + (size_t)header.length * header.state.kind);
}

/* Lets CPython decode the line table. It gets a local copy of the code object, whose other pointers are NULL. */
static int find_line(ss_remote_reader *reader, const PyCodeObject *code, ptrdiff_t offset)
{
    PyVarObject header;
    if (offset < 0 || !copy(reader, &header, code->co_linetable, sizeof header) ||
        header.ob_base.ob_type != &PyBytes_Type || header.ob_size < 0 || header.ob_size > LONGEST_LINE_TABLE)
        return -1;
    PyCodeObject local = {.co_firstlineno = code->co_firstlineno};
    local.co_linetable = copy_object(reader, code->co_linetable, &header, sizeof header,
                                     offsetof(PyBytesObject, ob_sval) + (size_t)header.ob_size);
    memcpy(&local, code, sizeof(PyVarObject));
    int line = local.co_linetable ? PyCode_Addr2Line(&local, (int)offset) : -1;
    free(local.co_linetable);
    return line;
}

static const char *plain_text(PyObject *text)
{
    return PyUnicode_IS_ASCII(text) ? PyUnicode_DATA(text) : "";
}

/* The frame's offset in its code, in bytes. `address` is never dereferenced. */
static ptrdiff_t offset_of(const ss_py_frame *frame, const PyCodeObject *address)
{
#if PY_VERSION_HEX < 0x030B0000
    (void)address;
    return 2 * (ptrdiff_t)frame->f_lasti;
#else
    return (ptrdiff_t)((uintptr_t)SS_FRAME_INSTRUCTION(frame) - (uintptr_t)SS_FIRST_INSTRUCTION(address));
#endif
}

static bool describe(ss_remote_reader *reader, ss_definitions *definitions, const PyCodeObject *address,
                     ptrdiff_t offset, ss_remote_frame *out)
{
    PyCodeObject code;
    ss_python_watch_code(address);
    if (!copy(reader, &code, address, sizeof code) || ((PyObject *)&code)->ob_type != &PyCode_Type)
        return false;
#if PY_VERSION_HEX < 0x030B0000
    const uint8_t *instructions = SS_FIRST_INSTRUCTION(&code);
    PyObject *function = copy_text(reader, code.co_name);
    ptrdiff_t size = INT_MAX;
#else
    const uint8_t *instructions = SS_FIRST_INSTRUCTION(address);
    PyObject *function = copy_text(reader, code.co_qualname);
    ptrdiff_t size = 2 * ((PyVarObject *)&code)->ob_size;
#endif
    PyObject *file = copy_text(reader, code.co_filename);
    uint8_t words[4] = {0};
    bool whole = file && function && offset >= -2 && offset < size &&
                 (offset < 0 || copy(reader, words, instructions + offset - 2, sizeof words));
    if (whole) {
        int line = find_line(reader, &code, offset);
        *out = (ss_remote_frame){
            .code = address,
            .offset = offset,
            .definition = {.kind = ss_python_waits_for_item(words + 2) ? SS_FRAME_ITERATING : SS_FRAME_PYTHON,
                           .file = ss_python_define_text(definitions, file),
                           .function = ss_python_define_text(definitions, function),
                           .line = (uint32_t)(line > 0 ? line : code.co_firstlineno)},
            .is_shim = ss_code_is_shim(&code),
            .fetches = ss_is_fetch_function(plain_text(file), plain_text(function)),
            .is_generator = (code.co_flags & CO_GENERATOR) && !ss_ends_with(plain_text(function), "<genexpr>"),
            .is_module_method = ss_ends_with(plain_text(file), "torch/nn/modules/module.py")};
    }
    free(file);
    free(function);
    return whole;
}

static bool look_up(ss_remote_reader *reader, ss_definitions *definitions, const ss_py_frame *frame,
                    ss_remote_frame *out)
{
    const PyCodeObject *code = SS_FRAME_CODE(frame);
    ptrdiff_t offset = offset_of(frame, code);
    uint64_t key = ss_hash_pair((uintptr_t)code, (uint64_t)offset);
    const uint64_t *index = ss_map_get(&reader->by_instruction, key);
    if (index) {
        *out = reader->known.items[*index];
        return true;
    }
    if (!describe(reader, definitions, code, offset, out))
        return false;
    uint64_t *added = ss_vec_push(&reader->known, *out) ? ss_map_put(&reader->by_instruction, key) : NULL;
    if (added)
        *added = reader->known.count - 1;
    return true;
}

static bool copy_top_frame(ss_remote_reader *reader, const PyThreadState *state, const ss_py_frame **top)
{
#if PY_VERSION_HEX >= 0x030B0000 && PY_VERSION_HEX < 0x030D0000
    const _PyCFrame *holder;
    return COPY_POINTER(reader, holder, state->cframe) && COPY_POINTER(reader, *top, holder->current_frame);
#else
    return COPY_POINTER(reader, *top, SS_TOP_FRAME(state));
#endif
}

static bool copy_frame(ss_remote_reader *reader, ss_py_frame *to, const ss_py_frame *from)
{
#if PY_VERSION_HEX < 0x030B0000
    return copy(reader, to, from, offsetof(ss_py_frame, f_blockstack));
#else
    return copy(reader, to, from, offsetof(ss_py_frame, localsplus));
#endif
}

bool ss_remote_stack_read(ss_remote_reader *reader, ss_definitions *definitions, const PyThreadState *state,
                          const ss_writer *writer, ss_remote_stack *out)
{
    reader->pid = reader->pid ? reader->pid : getpid();
    if (reader->generation != ss_python_code_generation() || reader->known.count >= MAX_KNOWN) {
        reader->generation = ss_python_code_generation();
        reader->known.count = 0;
        ss_map_clear(&reader->by_instruction);
    }
    ss_walk_state before;
    ss_walk_state after;
    const ss_py_frame *address;
    if (!copy(reader, &before, &writer->walk, sizeof before) || !copy_top_frame(reader, state, &address))
        return false;
    out->count = 0;
    for (size_t visits = 0; address && address != before.anchor && visits < SS_MAX_REMOTE_FRAMES; visits++) {
        ss_py_frame frame;
        ss_remote_frame *found = &out->frames[out->count];
        if (!copy_frame(reader, &frame, address) ||
            (!ss_frame_is_shim(&frame) && !look_up(reader, definitions, &frame, found)))
            return false;
        out->count += !ss_frame_is_shim(&frame) && !found->is_shim;
        address = SS_CALLING_FRAME(&frame);
    }
    out->base = address == before.anchor ? before.anchor_stack : 0;
    return (address || !before.anchor) && copy(reader, &after, &writer->walk, sizeof after) &&
           after.anchor == before.anchor && after.anchor_stack == before.anchor_stack;
}

#else

bool ss_remote_stack_read(ss_remote_reader *reader, ss_definitions *definitions, const PyThreadState *state,
                          const ss_writer *writer, ss_remote_stack *out)
{
    (void)definitions, (void)state, (void)writer, (void)out;
    reader->forbidden = true;
    return false;
}

#endif
