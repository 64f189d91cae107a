#include "probes/torch/shortcuts.h"

#include "base/names.h"
#include "base/vec.h"
#include "probes/got.h"

#define OPERATOR_PREFIX "_ZN2at4_ops"
#define OPERATORS_ASK "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE"
#define RANGES_ASK "_ZN2at16getStepCallbacksENS_11RecordScopeE"
#define SETS_STATE "_ZN2at24set_record_function_tls_ERKNS_17RecordFunctionTLSE"

typedef struct route {
    ss_got_slot slot;
    ss_function by_mode[SS_ADAPTER_MODE_COUNT];
} route;

static struct {
    const ss_adapter *adapter;
    SS_VEC(route) routes;
    bool hears_operators_ask;
} found;

/* As in _ZN2at4_ops10add_Tensor4callE... */
static const ss_shortcut *shortcut_for(const char *symbol)
{
    if (!ss_starts_with(symbol, OPERATOR_PREFIX))
        return NULL;
    char *name;
    size_t length = strtoul(symbol + strlen(OPERATOR_PREFIX), &name, 10);
    if (strlen(name) < length || !ss_starts_with(name + length, "4callE"))
        return NULL;
    for (size_t i = 0; i < found.adapter->shortcut_count; i++) {
        const ss_shortcut *shortcut = &found.adapter->shortcuts[i];
        if (strncmp(shortcut->name, name, length) == 0 && !shortcut->name[length])
            return shortcut;
    }
    return NULL;
}

/* NULL leaves a level's calls as they are. */
static bool add_route(ss_got_slot slot, ss_function light, ss_function operators, ss_function arguments,
                      ss_function benchmark)
{
    route added = {slot,
                   {[SS_ADAPTER_RANGES] = light,
                    [SS_ADAPTER_OPERATORS] = operators,
                    [SS_ADAPTER_ARGUMENTS] = arguments,
                    [SS_ADAPTER_AUTOGRAD] = benchmark,
                    [SS_ADAPTER_FLOOR] = benchmark}};
    for (size_t mode = 0; mode < SS_COUNT(added.by_mode); mode++)
        if (!added.by_mode[mode])
            added.by_mode[mode] = *slot.address;
    return ss_vec_push(&found.routes, added);
}

static void route_operator(const char *symbol, ss_got_slot slot, void *context)
{
    (void)context;
    const ss_shortcut *shortcut = shortcut_for(symbol);
    if (shortcut)
        add_route(slot, NULL, shortcut->wrappers[0], shortcut->wrappers[1], NULL);
}

static void route_core_call(const char *symbol, ss_got_slot slot, void *context)
{
    ss_function for_operators = found.adapter->callbacks_unless_skipped;
    ss_function for_ranges = found.adapter->callbacks_with_ranges;
    ss_function sets_state = found.adapter->set_state_if_changed;
    if (strcmp(symbol, OPERATORS_ASK) == 0)
        found.hears_operators_ask |= add_route(slot, NULL, for_operators, for_operators, NULL);
    else if (strcmp(symbol, RANGES_ASK) == 0)
        add_route(slot, for_ranges, for_ranges, for_ranges, NULL);
    else if (strcmp(symbol, SETS_STATE) == 0)
        add_route(slot, sets_state, sets_state, sets_state, sets_state);
    else
        route_operator(symbol, slot, context);
}

static void find_routes(const ss_adapter *adapter)
{
    const char *setting = getenv("STEPSCOPE_SHORTCUTS");
    found.adapter = adapter;
    if (setting && strcmp(setting, "0") == 0)
        return;
    ss_got_each_slot("libtorch_cpu.so", route_core_call, NULL);
    ss_got_each_slot("libtorch_python.so", route_operator, NULL);
    if (!found.hears_operators_ask)
        ss_vec_release(&found.routes);
}

void ss_shortcuts_follow(const ss_adapter *adapter, ss_adapter_mode mode)
{
    if (!found.adapter)
        find_routes(adapter);
    SS_VEC_EACH (const route, each, &found.routes)
        ss_got_write(each->slot, each->by_mode[mode]);
}
