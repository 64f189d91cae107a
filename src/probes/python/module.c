/* stepscope._native: each file of this folder brings its own functions. */
#include "probes/python/frames.h"
#include "probes/python/methods.h"

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stepscope._native", .m_size = -1};
    PyMethodDef *const tables[] = {
        ss_recording_methods, ss_torch_probe_methods, ss_call_methods,   ss_compiler_methods,
        ss_observer_methods,  ss_holder_methods,      ss_owner_methods,  ss_watch_methods,
        ss_trimming_methods,  ss_limit_methods,       ss_device_methods, ss_intercept_methods,
    };
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < SS_COUNT(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]) != 0)
            Py_CLEAR(module);
    if (module && (PyModule_AddStringConstant(module, "VERSION", SS_VERSION) != 0 ||
                   PyModule_AddObjectRef(module, "KNOWS_FRAMES", SS_KNOWS_FRAMES ? Py_True : Py_False) != 0))
        Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
    /* Without this, importing us would turn the GIL on. The probes do need the GIL, and _gil.py refuses to start
     * without it. */
    if (module && PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED) != 0)
        Py_CLEAR(module);
#endif
    return module;
}
