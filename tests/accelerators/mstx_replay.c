/* Stands in for Ascend's mstx library and torch_npu's allocator. It attaches the tool as mstx does, then makes the
 * call that each line of its input names:
 *
 *     alloc|free DOMAIN DEVICE ADDRESS BYTES RESERVED        mark TEXT        begin TEXT        end */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CORE = 1, DOMAINS, MEMORY, MODULES, SLOTS = 6 };
enum { STALE = 0x200 }; /* in the fields that torch_npu leaves unset */

typedef void (*function)(void);
typedef struct range {
    uint32_t device;
    uint64_t address, bytes;
} range;

static function slots[MODULES][SLOTS];

#define CALL(module, slot, result, ...) ((result(*)(__VA_ARGS__))slots[module][slot])

static int get_table(int module, function ***out, unsigned *size)
{
    static function *tables[MODULES][SLOTS];
    *size = module == CORE ? 5 : 6;
    for (unsigned slot = 1; slot < *size; slot++)
        tables[module][slot] = &slots[module][slot];
    *out = tables[module];
    return 0;
}

static int change_memory(const char *line)
{
    char verb[8];
    char name[32];
    range block;
    uint64_t reserved;
    if (sscanf(line, "%7s %31s %" SCNu32 " %" SCNu64 " %" SCNu64 " %" SCNu64, verb, name, &block.device, &block.address,
               &block.bytes, &reserved) != 6)
        return 1;
    void *domain = CALL(DOMAINS, 1, void *, const char *)(name);
    struct {
        int usage, type;
        range *range;
    } heap = {STALE, STALE, &(range){block.device, block.address, reserved}};
    CALL(MEMORY, 1, void *, void *, void *)(domain, &heap);
    struct {
        void *heap;
        int type;
        size_t count;
        range *ranges;
        void **handles;
    } added = {(void *)STALE, STALE, 1, &block, (void *)STALE};
    struct {
        int kind;
        uint64_t address;
    } reference = {0, block.address};
    struct {
        size_t count;
        void *references;
    } removed = {1, &reference};
    if (strcmp(verb, "alloc") == 0)
        CALL(MEMORY, 3, void, void *, void *)(domain, &added);
    else
        CALL(MEMORY, 4, void, void *, void *)(domain, &removed);
    return 0;
}

int main(void)
{
    const char *path = getenv("MSTX_INJECTION_PATH");
    void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*attach)(int (*)(int, function ***, unsigned *)) = tool ? dlsym(tool, "InitInjectionMstx") : NULL;
    if (!attach || attach(get_table) != 0 || attach(get_table) != 0) /* once for each library that uses mstx */
        return 3;
    uint32_t open[16]; /* cut short, as by the Python module */
    size_t depth = 0;
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        if (strncmp(line, "mark ", 5) == 0)
            CALL(CORE, 1, void, const char *, void *)(line + 5, NULL);
        else if (strncmp(line, "begin ", 6) == 0)
            open[depth++] = (uint32_t)CALL(CORE, 2, uint64_t, const char *, void *)(line + 6, NULL);
        else if (strcmp(line, "end") == 0)
            CALL(CORE, 3, void, uint64_t)(open[--depth]);
        else if (change_memory(line))
            return 4;
    }
    return 0;
}
