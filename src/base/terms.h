/* terms.h - the small vocabularies that the recorder, the capture format and the event model share.
 *
 * The numbers are stored in captures: add at the end, never renumber. */
#ifndef SS_BASE_TERMS_H
#define SS_BASE_TERMS_H

#include <stdbool.h>
#include <stdint.h>

/* What a range of time is. */
typedef enum ss_category {
    SS_CATEGORY_OPERATOR,      /* aten::addmm, and autograd::engine::evaluate_function */
    SS_CATEGORY_BACKWARD_NODE, /* AddmmBackward0 */
    SS_CATEGORY_ANNOTATION,    /* record_function, and ranges from our own API */
    SS_CATEGORY_COLLECTIVE,    /* gloo:all_reduce, nccl:broadcast, on the host */
    SS_CATEGORY_PHASE,         /* named by ss_phase_name(); the innermost one wins */
    SS_CATEGORY_COLLECTOR,     /* a pause of Python's garbage collector */
    SS_CATEGORY_OWN_PAUSE,     /* stepscope's own work, to be left out of step times and findings */
    SS_CATEGORY_COMPILE,       /* torch.compile at work */
    SS_CATEGORY_PYTHON,        /* a Python function call, from a foreign trace */
    SS_CATEGORY_RUNTIME,       /* a driver call such as cudaLaunchKernel */
    SS_CATEGORY_KERNEL,        /* from here on, work on a device stream */
    SS_CATEGORY_COMM_KERNEL,
    SS_CATEGORY_MEMCPY,
    SS_CATEGORY_MEMSET,
    SS_CATEGORY_DEVICE_SYNC,
    SS_CATEGORY_DEVICE_ANNOTATION,
    SS_CATEGORY_OTHER,
    SS_CATEGORY_COUNT
} ss_category;

/* Kernels, copies and fills: what keeps a device busy. Its waits and labels do not. */
static inline bool ss_is_device_work(unsigned category)
{
    return category >= SS_CATEGORY_KERNEL && category <= SS_CATEGORY_MEMSET;
}

/* How the name of PyTorch's own range around an optimizer's step begins. */
#define SS_UPDATE_RANGE_PREFIX "Optimizer.step#"

typedef enum ss_phase {
    SS_PHASE_DATA,
    SS_PHASE_FORWARD,
    SS_PHASE_BACKWARD,
    SS_PHASE_OPTIMIZER,
    SS_PHASE_COMMUNICATION,
    SS_PHASE_OTHER,
    SS_PHASE_COUNT
} ss_phase;

typedef enum ss_owner {
    SS_OWNER_OTHER,
    SS_OWNER_PARAMETER,
    SS_OWNER_BUFFER,
    SS_OWNER_GRADIENT,
    SS_OWNER_OPTIMIZER_STATE,
    SS_OWNER_INPUT,
    SS_OWNER_ACTIVATION,
    SS_OWNER_TEMPORARY,
    SS_OWNER_COMMUNICATION,
    SS_OWNER_LEAKED,
    SS_OWNER_COUNT
} ss_owner;

/* Where a block of memory came from. */
typedef enum ss_origin {
    SS_ORIGIN_ALLOCATOR,
    SS_ORIGIN_EARLIER, /* alive before the recording began */
    SS_ORIGIN_SHARED,  /* shared memory, such as a batch from a DataLoader worker */
    SS_ORIGIN_MAPPED,  /* a mapped file */
    SS_ORIGIN_NUMPY,   /* borrowed from an array or buffer */
    SS_ORIGIN_PINNED,
    SS_ORIGIN_SEGMENT, /* reserved from the driver by a caching allocator; blocks are cut from it */
    SS_ORIGIN_COUNT
} ss_origin;

/* A stack is a path in a tree of frames. Modules and labels are frames too, so one id says all of "where". */
typedef enum ss_frame_kind {
    SS_FRAME_PYTHON,
    SS_FRAME_ITERATING, /* a Python frame whose `for` statement is waiting for its next item */
    SS_FRAME_NATIVE,
    SS_FRAME_MODULE, /* `function` is the module's path, such as "ResNet.layer1.0.conv1"; `file` is its class */
    SS_FRAME_LABEL,  /* `function` is the user's label */
    SS_FRAME_KIND_COUNT
} ss_frame_kind;

typedef enum ss_device_type {
    SS_DEVICE_CPU,
    SS_DEVICE_CUDA, /* and ROCm, as in PyTorch */
    SS_DEVICE_NPU,
    SS_DEVICE_XPU,
    SS_DEVICE_OTHER,
    SS_DEVICE_TYPE_COUNT
} ss_device_type;

/* The type in the high byte and the index in the low one. 0 is the CPU. */
typedef uint16_t ss_device;

static inline ss_device ss_device_of(ss_device_type type, int index)
{
    return type == SS_DEVICE_CPU ? 0 : (ss_device)((unsigned)type << 8 | (index < 0 ? 0 : (unsigned)index & 0xff));
}

typedef struct ss_device_label {
    char text[16];
} ss_device_label;

ss_device_label ss_device_name(ss_device device); /* "cpu", "cuda:1" */
bool ss_device_parse(const char *text, ss_device *device);

/* The spellings of the JSON contract. */
const char *ss_category_name(ss_category category);
const char *ss_phase_name(ss_phase phase);
const char *ss_owner_name(ss_owner owner);
const char *ss_origin_name(ss_origin origin);

typedef struct ss_dtype {
    const char *name, *cpp_type, *scalar_type; /* "float16", "c10::Half", "Half" */
    unsigned size;
} ss_dtype;

enum { SS_DTYPE_COUNT = 30 };

/* By c10::ScalarType number. Those that we do not know are zero. */
extern const ss_dtype ss_dtypes[SS_DTYPE_COUNT];
/* One that we do not know has the size 0, and that name in every form. */
ss_dtype ss_dtype_named(const char *name);

#endif
