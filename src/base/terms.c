#include "base/terms.h"

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_IN(names, index) ((unsigned)(index) < SS_COUNT(names) ? (names)[index] : "other")

static const char *const device_types[] = {"cpu", "cuda", "npu", "xpu", "device"};

ss_device_label ss_device_name(ss_device device)
{
    ss_device_label label = {"cpu"};
    if (device)
        snprintf(label.text, sizeof label.text, "%s:%u", NAME_IN(device_types, device >> 8), device & 0xffU);
    return label;
}

bool ss_device_parse(const char *text, ss_device *device)
{
    size_t length = strcspn(text, ":");
    char *end = NULL;
    long index = text[length] ? strtol(text + length + 1, &end, 10) : 0;
    if (end && (*end || end == text + length + 1 || index < 0 || index > 0xff))
        return false;
    for (size_t type = 0; type < SS_COUNT(device_types); type++) {
        if (strlen(device_types[type]) == length && strncmp(text, device_types[type], length) == 0) {
            *device = ss_device_of((ss_device_type)type, (int)index);
            return true;
        }
    }
    return false;
}

const char *ss_category_name(ss_category category)
{
    static const char *const names[] = {"operator", "backward_node", "annotation",  "collective",
                                        "phase",    "collector",     "own_pause",   "compile",
                                        "python",   "runtime",       "kernel",      "comm_kernel",
                                        "memcpy",   "memset",        "device_sync", "device_annotation"};
    return NAME_IN(names, category);
}

SS_HOT const char *ss_phase_name(ss_phase phase)
{
    static const char *const names[] = {"data", "forward", "backward", "optimizer", "communication"};
    return NAME_IN(names, phase);
}

const char *ss_owner_name(ss_owner owner)
{
    static const char *const names[] = {"other", "parameter",  "buffer",    "gradient",      "optimizer_state",
                                        "input", "activation", "temporary", "communication", "leaked"};
    return NAME_IN(names, owner);
}

const char *ss_origin_name(ss_origin origin)
{
    static const char *const names[] = {"allocator", "earlier", "shared", "mapped", "numpy", "pinned", "segment"};
    return NAME_IN(names, origin);
}

const ss_dtype ss_dtypes[SS_DTYPE_COUNT] = {
    {"uint8", "unsigned char", "Byte", 1},
    {"int8", "signed char", "Char", 1},
    {"int16", "short int", "Short", 2},
    {"int32", "int", "Int", 4},
    {"int64", "long int", "Long", 8},
    {"float16", "c10::Half", "Half", 2},
    {"float32", "float", "Float", 4},
    {"float64", "double", "Double", 8},
    {"complex32", "c10::complex<c10::Half>", "ComplexHalf", 4},
    {"complex64", "c10::complex<float>", "ComplexFloat", 8},
    {"complex128", "c10::complex<double>", "ComplexDouble", 16},
    {"bool", "bool", "Bool", 1},
    {"qint8", "c10::qint8", "QInt8", 1},
    {"quint8", "c10::quint8", "QUInt8", 1},
    {"qint32", "c10::qint32", "QInt32", 4},
    {"bfloat16", "c10::BFloat16", "BFloat16", 2},
    [23] = {"float8_e5m2", "c10::Float8_e5m2", "Float8_e5m2", 1},
    {"float8_e4m3fn", "c10::Float8_e4m3fn", "Float8_e4m3fn", 1},
    {"float8_e5m2fnuz", "c10::Float8_e5m2fnuz", "Float8_e5m2fnuz", 1},
    {"float8_e4m3fnuz", "c10::Float8_e4m3fnuz", "Float8_e4m3fnuz", 1},
    {"uint16", "short unsigned int", "UInt16", 2},
    {"uint32", "unsigned int", "UInt32", 4},
    {"uint64", "long unsigned int", "UInt64", 8},
};

ss_dtype ss_dtype_named(const char *name)
{
    for (size_t i = 0; i < SS_DTYPE_COUNT; i++)
        if (ss_dtypes[i].name && strcmp(name, ss_dtypes[i].name) == 0)
            return ss_dtypes[i];
    return (ss_dtype){name, name, name, 0};
}
