/* Where the walk of the heap starts. */
#include "probes/python/frames.h"
#include "probes/python/holders/heap.h"
#include "probes/python/holders/tensors.h"

static bool is_library_file(PyObject *file)
{
    static const char *const marks[] = {"-packages/", "/lib/python3", "/lib64/python3", "<frozen ", "/stepscope/_"};
    const char *path = file && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : NULL;
    PyErr_Clear();
    for (size_t i = 0; path && i < sizeof marks / sizeof *marks; i++)
        if (strstr(path, marks[i]))
            return true;
    return !path;
}

static inline bool is_own_file(PyObject *file)
{
    const char *path = PyUnicode_AsUTF8(file);
    PyErr_Clear();
    return path && strstr(path, "/stepscope/_");
}

static bool is_library_module(PyObject *name, PyObject *module)
{
    return PyUnicode_CompareWithASCIIString(name, "__main__") != 0 &&
           is_library_file(PyDict_GetItem(PyModule_GetDict(module), ss_interned("__file__")));
}

bool ss_is_library_type(PyTypeObject *type)
{
    if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) || !type->tp_dict)
        return true;
    PyObject *name = PyDict_GetItem(type->tp_dict, ss_interned("__module__"));
    PyObject *module = name && PyUnicode_CheckExact(name) ? PyDict_GetItem(PyImport_GetModuleDict(), name) : NULL;
    return module && PyModule_Check(module) && is_library_module(name, module);
}

static void add_variables(ss_heap *heap, PyObject *variables, PyObject *scope)
{
    PyObject *name;
    PyObject *value;
    for (Py_ssize_t position = 0; !heap->stopped && PyDict_Next(variables, &position, &name, &value);)
        if (PyUnicode_CheckExact(name))
            ss_heap_add_root(heap, value, (ss_root){SS_ROOT_GLOBAL, name, scope, variables});
}

static bool next_module(Py_ssize_t *position, PyObject **name, PyObject **module)
{
    while (PyDict_Next(PyImport_GetModuleDict(), position, name, module))
        if (PyUnicode_CheckExact(*name) && PyModule_Check(*module))
            return true;
    return false;
}

static void add_globals(ss_heap *heap, bool of_libraries)
{
    PyObject *name;
    PyObject *module;
    for (Py_ssize_t position = 0; next_module(&position, &name, &module);)
        if (is_library_module(name, module) == of_libraries)
            add_variables(heap, PyModule_GetDict(module), name);
}

PyObject *ss_local_name(const PyCodeObject *code, Py_ssize_t index)
{
#if PY_VERSION_HEX < 0x030B0000
    PyObject *const groups[] = {code->co_varnames, code->co_cellvars, code->co_freevars};
#else
    PyObject *const groups[] = {code->co_localsplusnames};
#endif
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        if (index < PyTuple_GET_SIZE(groups[i]))
            return PyTuple_GET_ITEM(groups[i], index);
        index -= PyTuple_GET_SIZE(groups[i]);
    }
    return NULL;
}

#if SS_KNOWS_FRAMES

/* Read from the frame itself: before 3.13, f_locals makes a copy that keeps deleted variables alive. */
static PyObject *local_value(const ss_py_frame *frame, Py_ssize_t index)
{
#if PY_VERSION_HEX < 0x030B0000
    return frame->f_localsplus[index];
#elif PY_VERSION_HEX < 0x030E0000
    return frame->localsplus[index];
#else
    uintptr_t bits = frame->localsplus[index].bits;
    return (bits & 3) == 3 ? NULL : (PyObject *)(bits & ~(uintptr_t)3); /* both tag bits mark a small integer */
#endif
}

static PyObject *variable_value(const ss_py_frame *frame, Py_ssize_t index)
{
    PyObject *value = local_value(frame, index);
    return value && PyCell_Check(value) ? PyCell_GET(value) : value;
}

PyObject *ss_root_locals(const ss_root *root)
{
    PyObject *locals = PyDict_New();
    PyObject *name;
    for (Py_ssize_t i = 0; locals && root->frame && (name = ss_local_name(root->code, i)); i++) {
        PyObject *value = variable_value(root->frame, i);
        if (value && PyDict_SetItem(locals, name, value) != 0)
            Py_CLEAR(locals);
    }
    return locals;
}

static void add_frame(ss_heap *heap, const ss_py_frame *frame, bool of_libraries)
{
    PyCodeObject *code = ss_frame_is_shim(frame) ? NULL : SS_FRAME_CODE(frame);
    if (!code || !PyCode_Check(code))
        return;
    /* Backward frees saved tensors without the GIL, so graphs are unsafe to read while it runs. */
    heap->avoids_graphs |= PyUnicode_CompareWithASCIIString(code->co_name, "_engine_run_backward") == 0;
    if (is_library_file(code->co_filename) != of_libraries || is_own_file(code->co_filename))
        return;
    PyObject *name;
    for (Py_ssize_t i = 0; (name = ss_local_name(code, i)); i++) {
        PyObject *value = variable_value(frame, i);
        if (value)
            ss_heap_add_root(heap, value, (ss_root){SS_ROOT_LOCAL, name, code->co_name, frame->f_globals, code, frame});
    }
    /* Code run by exec() or runpy has globals that belong to no module. */
    if (!of_libraries && frame->f_globals && !ss_map_get(&heap->seen, (uintptr_t)frame->f_globals)) {
        ss_heap_fence(heap, frame->f_globals);
        add_variables(heap, frame->f_globals, NULL);
    }
}

static bool can_read_frames(const PyThreadState *state)
{
#if PY_VERSION_HEX >= 0x030B0000
    if (Py_Version < 0x030B0100) /* 3.11.0 clears a frame before it unlinks it, and may switch threads in between */
        return state == PyThreadState_Get();
#endif
    return state != NULL;
}

/* The other threads' frames stand still while we have the GIL. */
static void add_locals(ss_heap *heap, bool of_libraries)
{
    for (PyThreadState *state = PyInterpreterState_ThreadHead(PyInterpreterState_Get()); state;
         state = PyThreadState_Next(state))
        for (const ss_py_frame *frame = can_read_frames(state) ? SS_TOP_FRAME(state) : NULL; frame;
             frame = SS_CALLING_FRAME(frame))
            add_frame(heap, frame, of_libraries);
}

#else

PyObject *ss_root_locals(const ss_root *Py_UNUSED(root))
{
    return PyDict_New();
}

static void add_locals(ss_heap *heap, bool of_libraries)
{
    (void)of_libraries;
    heap->stopped = true; /* without the locals, what they hold would pass for garbage */
}

#endif

void ss_heap_glance(ss_heap *heap)
{
    heap->is_shallow = true;
    ss_heap_fence(heap, PyEval_GetBuiltins());
    add_locals(heap, false);
    ss_heap_walk(heap);
}

void ss_heap_search_user_code(ss_heap *heap)
{
    PyObject *name;
    PyObject *module;
    for (Py_ssize_t position = 0; next_module(&position, &name, &module);)
        ss_heap_fence(heap, PyModule_GetDict(module));
    add_globals(heap, false);
    add_locals(heap, false);
    ss_heap_walk(heap);
}

void ss_heap_search_library_calls(ss_heap *heap)
{
    add_locals(heap, true);
    ss_heap_walk(heap);
}

/* Borrowed: the module itself, or the one that defines a function or class. NULL for anything else. */
static PyObject *module_of(PyObject *object)
{
    PyObject *name = PyFunction_Check(object) ? PyFunction_GET_MODULE(object) : NULL;
    if (PyType_Check(object) && ((PyTypeObject *)object)->tp_dict)
        name = PyDict_GetItem(((PyTypeObject *)object)->tp_dict, ss_interned("__module__"));
    if (name && PyUnicode_CheckExact(name))
        object = PyDict_GetItem(PyImport_GetModuleDict(), name);
    return object && PyModule_Check(object) ? object : NULL;
}

static void add_imports_of(ss_heap *heap, PyObject *importer)
{
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(PyModule_GetDict(importer), &position, NULL, &value);) {
        PyObject *module = module_of(value);
        PyObject *name = module ? PyDict_GetItem(PyModule_GetDict(module), ss_interned("__name__")) : NULL;
        if (name && PyUnicode_CheckExact(name))
            add_variables(heap, PyModule_GetDict(module), name);
    }
}

void ss_heap_search_imports(ss_heap *heap)
{
    PyObject *name;
    PyObject *module;
    heap->enters_libraries = true;
    for (Py_ssize_t position = 0; next_module(&position, &name, &module);)
        if (!is_library_module(name, module))
            add_imports_of(heap, module);
    ss_heap_walk(heap);
}

void ss_heap_search_libraries(ss_heap *heap)
{
    heap->defers_code = true;
    add_globals(heap, true);
    ss_heap_walk(heap);
    ss_heap_walk_postponed(heap);
}
