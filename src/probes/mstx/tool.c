/* The functions that mstx calls. Each records its call, and passes it on to the other tool if there is one. */
#include "probes/mstx/tool.h"
#include "record/session/start.h"

static void mark(const char *message, void *stream)
{
    ss_mstx_mark(NULL, message, stream);
}

static uint64_t begin_range(const char *message, void *stream)
{
    return ss_mstx_begin_range(NULL, message, stream);
}

static void end_range(uint64_t id)
{
    ss_mstx_end_range(NULL, id);
}

static void get_tool_id(uint64_t *id)
{
    ss_mstx_find_other_tool();
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->get_tool_id)
        other->get_tool_id(id);
    else if (id)
        *id = 0; /* none, so the program acts as it does unrecorded */
}

/* We make no use of a heap's handle, so the program gets the other tool's. */
static const void *register_heap(void *domain, const ss_mstx_heap *heap)
{
    const ss_mstx_extent *extent = heap ? heap->extent : NULL;
    if (extent)
        ss_mstx_record_heap(ss_mstx_kind_of(domain), extent);
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->register_heap)
        return other->register_heap(ss_mstx_other_domain(domain), heap);
    return extent ? extent->address : NULL;
}

static void unregister_heap(void *domain, const void *heap)
{
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->unregister_heap)
        other->unregister_heap(ss_mstx_other_domain(domain), heap);
}

static void register_regions(void *domain, const ss_mstx_regions *regions)
{
    ss_mstx_domain_kind kind = ss_mstx_kind_of(domain);
    for (size_t i = 0; regions && regions->extents && i < regions->count; i++) {
        ss_mstx_record_region(kind, &regions->extents[i]);
        if (kind == SS_MSTX_ATB && regions->unset_handles) /* only ATB is known to set it */
            regions->unset_handles[i] = regions->extents[i].address;
    }
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->register_regions)
        other->register_regions(ss_mstx_other_domain(domain), regions);
}

static void unregister_regions(void *domain, const ss_mstx_references *references)
{
    for (size_t i = 0; references && references->items && i < references->count; i++)
        ss_mstx_record_release(ss_mstx_kind_of(domain), &references->items[i]);
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->unregister_regions)
        other->unregister_regions(ss_mstx_other_domain(domain), references);
}

static void assign_permissions(void *domain, const void *permissions)
{
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (other->assign_permissions)
        other->assign_permissions(ss_mstx_other_domain(domain), permissions);
}

static const ss_mstx_slots ours = {.tool = {
                                       .mark = mark,
                                       .begin_range = begin_range,
                                       .end_range = end_range,
                                       .get_tool_id = get_tool_id,
                                       .create_domain = ss_mstx_create_domain,
                                       .destroy_domain = ss_mstx_destroy_domain,
                                       .mark_in = ss_mstx_mark,
                                       .begin_range_in = ss_mstx_begin_range,
                                       .end_range_in = ss_mstx_end_range,
                                       .register_heap = register_heap,
                                       .unregister_heap = unregister_heap,
                                       .register_regions = register_regions,
                                       .unregister_regions = unregister_regions,
                                       .assign_permissions = assign_permissions,
                                   }};

/* An older mstx has fewer modules, and shorter tables. */
static void fill_table(ss_mstx_get_table get_table, int module)
{
    ss_mstx_function **table = NULL;
    unsigned size = 0;
    if (get_table(module, &table, &size) != 0 || !table)
        return;
    unsigned index = ss_mstx_first_slot(module);
    for (unsigned slot = 1; slot < size && index < ss_mstx_first_slot(module + 1); slot++, index++)
        if (table[slot])
            *table[slot] = ours.functions[index];
}

int InitInjectionMstx(ss_mstx_get_table get_table)
{
    if (!get_table)
        return 1;
    ss_start_provisionally();
    ss_mstx_find_other_tool_for(get_table);
    for (int module = 1; module <= SS_MSTX_MODULES; module++)
        fill_table(get_table, module);
    return 0;
}
