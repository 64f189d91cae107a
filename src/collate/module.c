/* stepscope._collate: copies images into one NCHW batch with the GIL released. stepscope.data is its only caller. */
#include <Python.h>

#include "collate/planes.h"

#include <stdbool.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* The leading fields of an array in Arrow's C data interface, a frozen ABI through which Pillow lends its pixels. */
typedef struct arrow_array {
    int64_t length, null_count, offset, buffer_count, child_count;
    const void **buffers;
    struct arrow_array **children;
} arrow_array;

typedef struct source {
    Py_buffer view; /* zeroed for an Arrow array, which its capsule keeps alive */
    ss_pixels pixels;
} source;

static bool refuse(PyObject *kind, const char *message)
{
    PyErr_SetString(kind, message);
    return false;
}

static bool borrow_arrow(PyObject *capsule, Py_ssize_t height, Py_ssize_t width, source *out)
{
    const arrow_array *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (!array)
        return false;
    const arrow_array *bytes = array->child_count == 1 ? array->children[0] : NULL;
    if (!bytes || array->offset || bytes->offset || bytes->buffer_count != 2 || bytes->length != 4 * height * width)
        return refuse(PyExc_ValueError, "an Arrow image must have four bytes for each pixel of the batch's size");
    out->pixels = (ss_pixels){bytes->buffers[1], 4 * width, 4, 1};
    return true;
}

static bool borrow_buffer(PyObject *image, Py_ssize_t height, Py_ssize_t width, source *out)
{
    Py_buffer *view = &out->view;
    if (PyObject_GetBuffer(image, view, PyBUF_STRIDES) < 0)
        return false;
    Py_ssize_t channels = view->ndim == 2 ? 1 : view->ndim == 3 ? view->shape[2] : 0;
    if (view->itemsize != 1 || (channels != 1 && channels != 3) || view->shape[0] != height || view->shape[1] != width)
        return refuse(PyExc_ValueError, "an image must be grey or RGB bytes of the batch's size");
    out->pixels = (ss_pixels){view->buf, view->strides[0], view->strides[1], channels == 3 ? view->strides[2] : 0};
    return true;
}

/* A large batch is fresh memory, and faulting it in 4 KiB at a time takes several times as long as filling it. */
static void ask_for_huge_pages(const Py_buffer *batch)
{
    uintptr_t begin = ((uintptr_t)batch->buf + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    uintptr_t end = ((uintptr_t)batch->buf + batch->len) / HUGE_PAGE * HUGE_PAGE;
    if (begin < end)
        madvise((void *)begin, end - begin, MADV_HUGEPAGE);
}

static bool fill_batch(const Py_buffer *batch, PyObject *images)
{
    Py_ssize_t count = PyTuple_GET_SIZE(images);
    if (batch->ndim != 4 || batch->itemsize != 1 || batch->shape[0] != count || batch->shape[1] != 3)
        return refuse(PyExc_ValueError, "the batch must be bytes of shape (images, 3, height, width)");
    Py_ssize_t height = batch->shape[2], width = batch->shape[3];
    source *sources = PyMem_Calloc(count, sizeof *sources);
    if (!sources)
        return refuse(PyExc_MemoryError, "out of memory");

    bool borrowed = true;
    for (Py_ssize_t i = 0; borrowed && i < count; i++) {
        PyObject *image = PyTuple_GET_ITEM(images, i);
        borrowed = (PyCapsule_CheckExact(image) ? borrow_arrow : borrow_buffer)(image, height, width, &sources[i]);
    }
    if (borrowed) {
        PyThreadState *thread = PyEval_SaveThread();
        ask_for_huge_pages(batch);
        for (Py_ssize_t i = 0; i < count; i++)
            ss_split_planes(sources[i].pixels, height, width, (uint8_t *)batch->buf + i * 3 * height * width);
        PyEval_RestoreThread(thread);
    }
    for (Py_ssize_t i = 0; i < count; i++)
        PyBuffer_Release(&sources[i].view);
    PyMem_Free(sources);
    return borrowed;
}

static PyObject *fill(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *target, *images;
    Py_buffer batch;
    if (!PyArg_ParseTuple(arguments, "OO!", &target, &PyTuple_Type, &images) ||
        PyObject_GetBuffer(target, &batch, PyBUF_CONTIG) < 0)
        return NULL;
    bool filled = fill_batch(&batch, images);
    PyBuffer_Release(&batch);
    return filled ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"fill", fill, METH_VARARGS, "fill(batch, images): copies HWC buffers and Arrow capsules into an NCHW batch."},
    {0},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED}, /* it keeps no state */
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stepscope._collate", .m_methods = methods,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit__collate(void);
PyMODINIT_FUNC PyInit__collate(void)
{
    return PyModuleDef_Init(&definition);
}
