#include "probes/python/batch_layout.h"

#include "base/error.h"
#include "probes/python/torch_state.h"

/* The loop may transpose a batch before the model gets it. So fetched and forwarded batches each have a layout. */
typedef struct layout {
    ss_torch_batch latest;
    bool is_sequence_first;
} layout;

static layout fetched, forwarded;
static bool has_repeated; /* the model has run again since its layout was learnt */

static SS_HOT ss_batch_size measure(layout *self, PyObject *const *values, size_t count)
{
    self->latest = ss_torch_measure_batch(values, count);
    bool is_second = self->is_sequence_first && self->latest.dimensions > 1;
    return (ss_batch_size){.samples = is_second ? self->latest.second : self->latest.first,
                           .bytes = self->latest.bytes};
}

SS_HOT ss_batch_size ss_measure_fetched(PyObject *batch)
{
    return measure(&fetched, &batch, 1);
}

SS_HOT ss_batch_size ss_measure_forwarded(PyObject *const *arguments, size_t count, bool module_is_new)
{
    if (module_is_new && has_repeated) /* another model */
        fetched.is_sequence_first = forwarded.is_sequence_first = false;
    has_repeated |= !module_is_new;
    return measure(&forwarded, arguments, count);
}

static void compare(layout *self, ss_torch_batch sequences)
{
    self->is_sequence_first |= self->latest.first == sequences.first && self->latest.second == sequences.second;
}

/* PyTorch's recurrent and attention layers have `batch_first`. But the model may transpose its batch for them. So a
 * batch counts as sequence-first only if its first two sizes match those of the layer's input. */
void ss_learn_batch_layout(PyObject *module, PyObject *const *arguments, size_t count)
{
    static PyObject *name;
    name = name ? name : PyUnicode_InternFromString("batch_first");
    PyErr_Clear();
    if (!name || !count || ss_own_attribute(module, name) != Py_False)
        return;
    ss_torch_batch sequences = ss_torch_measure_batch(arguments, 1);
    if (sequences.dimensions < 3 || sequences.first == sequences.second)
        return;
    compare(&fetched, sequences);
    compare(&forwarded, sequences);
    has_repeated = false;
}
