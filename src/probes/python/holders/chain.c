#include "probes/python/holders/chain.h"

#include "base/secrets.h"
#include "probes/python/holders/tensors.h"

#include <structmember.h>

enum { LONGEST_CHAIN = 24, LONGEST_WORD = 60 };

typedef enum link_kind { LINK_SILENT, LINK_ATTRIBUTE, LINK_SUBSCRIPT, LINK_OTHER } link_kind;

const char *ss_type_name(PyObject *object)
{
    const char *dot = strrchr(Py_TYPE(object)->tp_name, '.');
    return dot ? dot + 1 : Py_TYPE(object)->tp_name;
}

bool ss_is_cache(PyObject *object)
{
    return strcmp(ss_type_name(object), "_lru_cache_wrapper") == 0;
}

PyObject *ss_attributes_of(PyObject *object)
{
    if (PyType_Check(object))
        return ((PyTypeObject *)object)->tp_dict;
    PyObject *attributes = Py_TYPE(object)->tp_dictoffset ? PyObject_GenericGetDict(object, NULL) : NULL;
    PyErr_Clear();
    Py_XDECREF(attributes); /* the object keeps it */
    return attributes;
}

/* A function's free variables come last among its code's local names. */
static PyObject *cell_name(PyObject *function, Py_ssize_t index)
{
    const PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
#if PY_VERSION_HEX < 0x030B0000
    PyObject *names = code->co_freevars;
#else
    PyObject *names = code->co_localsplusnames;
#endif
    return PyTuple_GET_ITEM(names,
                            PyTuple_GET_SIZE(names) - PyTuple_GET_SIZE(PyFunction_GET_CLOSURE(function)) + index);
}

PyObject *ss_closure_value(PyObject *function, const char *name)
{
    PyObject *cells = function && PyFunction_Check(function) ? PyFunction_GET_CLOSURE(function) : NULL;
    for (Py_ssize_t i = 0; cells && i < PyTuple_GET_SIZE(cells); i++)
        if (PyUnicode_CompareWithASCIIString(cell_name(function, i), name) == 0)
            return PyCell_GET(PyTuple_GET_ITEM(cells, i));
    return NULL;
}

static void append_word(ss_buffer *out, const char *before, PyObject *word, const char *after)
{
    const char *text = PyUnicode_AsUTF8(word);
    PyErr_Clear();
    ss_buffer hidden = {0};
    text = text ? ss_hide_secrets(text, &hidden) : "?"; /* a cache may be keyed by URL */
    size_t length = strnlen(text, LONGEST_WORD);
    while ((text[length] & 0xc0) == 0x80)
        length--;
    ss_buffer_printf(out, "%s%.*s%s%s", before, (int)length, text, text[length] ? "..." : "", after);
    ss_buffer_release(&hidden);
}

PyObject *ss_key_of(PyObject *dict, const PyObject *wanted)
{
    PyObject *key;
    PyObject *value;
    for (Py_ssize_t position = 0; dict && PyDict_Next(dict, &position, &key, &value);)
        if (value == wanted)
            return key;
    return NULL;
}

static Py_ssize_t index_of(PyObject *sequence, const PyObject *wanted)
{
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); i++)
        if (PySequence_Fast_GET_ITEM(sequence, i) == wanted)
            return i;
    return -1;
}

static const char *slot_of(PyObject *object, const PyObject *wanted)
{
    for (const PyTypeObject *type = Py_TYPE(object); type; type = type->tp_base)
        for (const PyMemberDef *slot = type->tp_members; slot && slot->name; slot++)
            if ((slot->type == T_OBJECT || slot->type == T_OBJECT_EX) &&
                *(PyObject **)((char *)object + slot->offset) == wanted)
                return slot->name;
    return NULL;
}

static link_kind spell_key(PyObject *key, bool is_attribute, ss_buffer *out)
{
    int overflow;
    if (key && PyUnicode_Check(key))
        append_word(out, is_attribute ? "." : "['", key, is_attribute ? "" : "']");
    else if (key && PyLong_Check(key))
        ss_buffer_printf(out, "[%lld]", PyLong_AsLongLongAndOverflow(key, &overflow));
    else
        ss_buffer_append_string(out, "[...]");
    return is_attribute ? LINK_ATTRIBUTE : LINK_SUBSCRIPT;
}

static link_kind spell_item(PyObject *above, PyObject *sequence, Py_ssize_t index, ss_buffer *out)
{
    if (above && PyFunction_Check(above) && PyFunction_GET_CLOSURE(above) == sequence) {
        append_word(out, ".<closure>.", cell_name(above, index), "");
        return LINK_OTHER;
    }
    ss_buffer_printf(out, "[%zd]", index);
    return LINK_SUBSCRIPT;
}

/* The name of a link that is neither in the parent's __dict__ nor a slot, such as `grad`. NULL when there is none. */
static const char *builtin_attribute(PyObject *parent, PyObject *child)
{
    if (ss_is_tensor(parent))
        return ss_is_tensor(child) ? "grad" : ss_tensor_hooks_name(parent, child);
    if (PyFunction_Check(parent) && child == PyFunction_GET_DEFAULTS(parent))
        return "__defaults__";
    if (PyFunction_Check(parent) && child == PyFunction_GET_KW_DEFAULTS(parent))
        return "__kwdefaults__";
    return PyExceptionInstance_Check(parent) && PyTraceBack_Check(child) ? "__traceback__" : NULL;
}

/* Writes the link from `parent` to `child`. `above` is the parent's parent, or NULL. */
static link_kind spell_link(PyObject *above, PyObject *parent, PyObject *child, ss_buffer *out)
{
    bool is_function = PyFunction_Check(parent);
    PyObject *attributes = ss_attributes_of(parent);
    if (child == attributes || PyCell_Check(parent) || (is_function && child == PyFunction_GET_CLOSURE(parent)))
        return LINK_SILENT;
    PyObject *key = ss_key_of(attributes, child);
    if (key)
        return spell_key(key, true, out);
    const char *builtin = builtin_attribute(parent, child);
    if (builtin) {
        ss_buffer_printf(out, ".%s", builtin);
        return LINK_OTHER;
    }
    if (PyDict_Check(parent))
        return spell_key(ss_key_of(parent, child), above && ss_attributes_of(above) == parent, out);
    Py_ssize_t index = PyList_Check(parent) || PyTuple_Check(parent) ? index_of(parent, child) : -1;
    if (index >= 0)
        return spell_item(above, parent, index, out);
    const char *slot = slot_of(parent, child);
    if (slot || child == (PyObject *)Py_TYPE(parent))
        ss_buffer_printf(out, ".%s", slot ? slot : "__class__");
    else
        ss_buffer_printf(out, " -> %s", ss_type_name(child));
    return slot && !is_function && !PyMethod_Check(parent) ? LINK_ATTRIBUTE : LINK_OTHER;
}

static void spell_root(const ss_root *root, PyObject *object, ss_chain *out)
{
    if (!root->name) {
        ss_buffer_append_string(&out->path, ss_type_name(object));
        return;
    }
    if (root->kind == SS_ROOT_GLOBAL && root->scope) {
        PyObject *module = PyDict_GetItem(PyImport_GetModuleDict(), root->scope);
        out->owner = module && PyModule_Check(module) ? PyModule_GetDict(module) : NULL;
        if (PyUnicode_CompareWithASCIIString(root->scope, "__main__") != 0 &&
            PyUnicode_CompareWithASCIIString(root->scope, "__mp_main__") != 0)
            append_word(&out->path, "", root->scope, ".");
    }
    append_word(&out->path, "", root->name, "");
}

/* Starts the path again at the class of `owner`, whose attribute comes next. */
static void restart_path(PyObject *owner, const ss_buffer *whole, ss_chain *out)
{
    out->owner = ss_attributes_of(owner);
    out->instance = owner;
    if (PyFunction_Check(owner))
        return;
    out->context.length = out->path.length = 0;
    if (PyType_Check(owner)) {
        ss_buffer_append_string(&out->path, ((PyTypeObject *)owner)->tp_name);
        return;
    }
    ss_buffer_append_string(&out->path, ss_type_name(owner));
    if (out->root->name) {
        ss_buffer_append_string(&out->context, "via ");
        ss_buffer_append(&out->context, whole->bytes, whole->length);
    }
}

/* A module's `_modules['head']` is `.head` to the user, and `_modules['0']` is `[0]`. */
static bool spell_member(PyObject *table, PyObject *member, ss_buffer *link, link_kind *kind)
{
    const char *text = ss_buffer_text(link);
    bool is_table =
        strcmp(text, "._modules") == 0 || strcmp(text, "._parameters") == 0 || strcmp(text, "._buffers") == 0;
    PyObject *key = is_table && PyDict_Check(table) ? ss_key_of(table, member) : NULL;
    if (!key || !PyUnicode_Check(key) || !PyUnicode_GET_LENGTH(key))
        return false;
    bool is_index = Py_UNICODE_ISDIGIT(PyUnicode_READ_CHAR(key, 0));
    link->length = 0;
    append_word(link, is_index ? "[" : ".", key, is_index ? "]" : "");
    *kind = is_index ? LINK_SUBSCRIPT : LINK_ATTRIBUTE;
    return true;
}

static void spell_links(PyObject *const *objects, size_t count, ss_chain *out)
{
    ss_buffer whole = {0};
    ss_buffer link = {0};
    ss_buffer_append(&whole, out->path.bytes, out->path.length);
    ss_buffer_append(&out->identity, out->path.bytes, out->path.length);
    for (size_t i = 1; i < count; i++) {
        PyObject *above = i > 1 ? objects[i - 2] : NULL;
        link.length = 0;
        link_kind kind = spell_link(above, objects[i - 1], objects[i], &link);
        PyObject *owner = above && ss_attributes_of(above) == objects[i - 1] ? above : objects[i - 1];
        bool is_member = i + 1 < count && spell_member(objects[i], objects[i + 1], &link, &kind);
        i += is_member;
        if (kind == LINK_ATTRIBUTE)
            restart_path(owner, &whole, out);
        const char *text = ss_buffer_text(&link);
        ss_buffer_append_string(&out->path, text);
        ss_buffer_append_string(&whole, text);
        ss_buffer_append_string(&out->identity, kind == LINK_SUBSCRIPT || is_member ? "[]" : text);
    }
    ss_buffer_release(&whole);
    ss_buffer_release(&link);
}

void ss_chain_spell(const ss_heap *heap, uint32_t place, ss_chain *out)
{
    /* Filled from the end, in a ring, so that a chain that is too long keeps its start. */
    PyObject *ring[LONGEST_CHAIN];
    size_t depth = 0;
    uint32_t top = place;
    for (; place; top = place, place = heap->places.items[place].parent)
        ring[depth++ % LONGEST_CHAIN] = heap->places.items[place].object;
    PyObject *objects[LONGEST_CHAIN];
    size_t count = SS_MIN(depth, (size_t)LONGEST_CHAIN);
    for (size_t i = 0; i < count; i++)
        objects[i] = ring[(depth - 1 - i) % LONGEST_CHAIN];

    *out = (ss_chain){.root = ss_heap_root_at(heap, top)};
    if (!out->root || !count)
        return;
    spell_root(out->root, objects[0], out);
    spell_links(objects, count, out);
    if (count < depth)
        ss_buffer_append_string(&out->path, " -> ...");
    if (out->root->kind == SS_ROOT_LOCAL) {
        append_word(&out->context, out->context.length ? " in " : "in ", out->root->scope, "()");
        append_word(&out->identity, " in ", out->root->scope, "");
    } else if (out->root->kind == SS_ROOT_NATIVE) {
        ss_buffer_append_string(&out->context, "via a running loop, a running expression or native code");
    }
}

void ss_chain_release(ss_chain *chain)
{
    ss_buffer_release(&chain->path);
    ss_buffer_release(&chain->context);
    ss_buffer_release(&chain->identity);
}
