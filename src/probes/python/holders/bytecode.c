#include "probes/python/holders/bytecode.h"

#include "base/error.h"
#include "probes/python/holders/heap.h"

#include <opcode.h>

enum { DEEPEST = 8 };

/* What the instructions of one statement do. */
enum { LOADS = 1, STORES = 2, MEASURES = 4, REMOVES = 8, SLICES = 16, DELETES = 32 };

static bool is_word(PyObject *word, const char *text)
{
    return word && PyUnicode_CompareWithASCIIString(word, text) == 0;
}

static PyObject *item(PyObject *tuple, unsigned index)
{
    return index < PyTuple_GET_SIZE(tuple) ? PyTuple_GET_ITEM(tuple, index) : NULL;
}

static unsigned load_of(PyObject *word, const char *name)
{
    static const char *const removals[] = {"pop",   "popitem", "popleft",     "remove",
                                           "clear", "heappop", "heappushpop", "heapreplace"};
    for (size_t i = 0; i < SS_COUNT(removals); i++)
        if (is_word(word, removals[i]))
            return REMOVES;
    if (is_word(word, "nlargest") || is_word(word, "nsmallest"))
        return SLICES;
    return is_word(word, name) ? LOADS : is_word(word, "len") ? MEASURES : 0;
}

static unsigned load_of_local(const PyCodeObject *code, unsigned index, const char *name)
{
    return is_word(ss_local_name(code, index), name) ? LOADS : 0;
}

static unsigned effect_of(const PyCodeObject *code, int opcode, unsigned argument, const char *name)
{
    switch (opcode) {
#if PY_VERSION_HEX < 0x030C0000
    case LOAD_METHOD:
#endif
    case LOAD_NAME:
        return load_of(item(code->co_names, argument), name);
    case LOAD_GLOBAL:
        return load_of(item(code->co_names, argument >> (PY_VERSION_HEX >= 0x030B0000)), name);
    case LOAD_ATTR:
        return load_of(item(code->co_names, argument >> (PY_VERSION_HEX >= 0x030C0000)), name);
#ifdef LOAD_FAST_BORROW
    case LOAD_FAST_BORROW:
#endif
#ifdef LOAD_FAST_CHECK
    case LOAD_FAST_CHECK:
#endif
    case LOAD_FAST:
        return load_of_local(code, argument, name);
    case LOAD_DEREF:
        return load_of_local(code, argument + (PY_VERSION_HEX < 0x030B0000 ? (unsigned)code->co_nlocals : 0), name);
#ifdef LOAD_FAST_BORROW_LOAD_FAST_BORROW
    case LOAD_FAST_BORROW_LOAD_FAST_BORROW:
#endif
#ifdef LOAD_FAST_LOAD_FAST
    case LOAD_FAST_LOAD_FAST:
        return load_of_local(code, argument >> 4, name) | load_of_local(code, argument & 15, name);
#endif
    case STORE_NAME:
    case STORE_GLOBAL:
    case STORE_ATTR:
        return is_word(item(code->co_names, argument), name) ? STORES : 0;
    case STORE_FAST:
        return load_of_local(code, argument, name) ? STORES : 0;
    case STORE_DEREF:
        return effect_of(code, LOAD_DEREF, argument, name) ? STORES : 0;
    case LOAD_CONST:
        return item(code->co_consts, argument) && PySlice_Check(item(code->co_consts, argument)) ? SLICES : 0;
#ifdef BINARY_SLICE
    case BINARY_SLICE:
#endif
    case BUILD_SLICE:
        return SLICES;
    case DELETE_SUBSCR:
        return DELETES;
    default:
        return 0;
    }
}

/* A cut needs both a look at the length and a removal. Deleting a slice, or assigning one to the container, counts as
 * both. */
static unsigned judge(unsigned effects)
{
    if (!(effects & LOADS))
        return 0;
    if (effects & SLICES && effects & (STORES | DELETES))
        return MEASURES | REMOVES;
    return (effects & MEASURES) | (effects & (REMOVES | DELETES) ? REMOVES : 0);
}

/* Or a condition. */
static bool ends_statement(uint8_t opcode)
{
    static const uint8_t last[] = {STORE_NAME,   STORE_GLOBAL,  STORE_ATTR, STORE_FAST, STORE_DEREF,
                                   STORE_SUBSCR, DELETE_SUBSCR, POP_TOP,    COMPARE_OP, RETURN_VALUE};
    return memchr(last, opcode, sizeof last);
}

static bool own_statements_cut(PyCodeObject *code, const char *name)
{
    PyObject *bytes = PyObject_GetAttrString((PyObject *)code, "co_code");
    PyErr_Clear();
    const uint8_t *at = bytes ? (const uint8_t *)PyBytes_AS_STRING(bytes) : NULL;
    unsigned seen = 0;
    unsigned effects = 0;
    unsigned argument = 0;
    for (Py_ssize_t offset = 0; bytes && offset + 1 < PyBytes_GET_SIZE(bytes); offset += 2) {
        argument |= at[offset + 1];
        effects |= effect_of(code, at[offset], argument, name);
        argument = at[offset] == EXTENDED_ARG ? argument << 8 : 0;
        if (ends_statement(at[offset])) {
            seen |= judge(effects);
            effects = 0;
        }
    }
    Py_XDECREF(bytes);
    return seen == (MEASURES | REMOVES);
}

static bool cuts(PyCodeObject *code, const char *name, int depth)
{
    bool found = own_statements_cut(code, name);
    for (Py_ssize_t i = 0; !found && depth < DEEPEST && i < PyTuple_GET_SIZE(code->co_consts); i++) {
        PyObject *inner = PyTuple_GET_ITEM(code->co_consts, i);
        found = PyCode_Check(inner) && cuts((PyCodeObject *)inner, name, depth + 1);
    }
    return found;
}

bool ss_bytecode_cuts(PyCodeObject *code, const char *name)
{
    return cuts(code, name, 0);
}
