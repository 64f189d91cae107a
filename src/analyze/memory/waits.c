#include "analyze/memory/waits.h"

#include "base/hash.h"
#include "base/wrapping.h"
#include "model/owner_log.h"

/* Idleness is long when it lasts this many operators, or this part of a step. */
enum { IDLE_OPERATORS = 8, IDLE_STEP_DIVISOR = 10 };

static uint64_t address_key(ss_device device, uint64_t address)
{
    return address ^ (uint64_t)device << 48;
}

ss_tracked_block *ss_waits_find(const ss_waits *waits, uint64_t id)
{
    const uint64_t *index = ss_map_get(&waits->by_id, id);
    return index ? &waits->blocks.items[*index] : NULL;
}

ss_tracked_block *ss_waits_find_address(const ss_waits *waits, ss_device device, uint64_t address)
{
    const uint64_t *id = address ? ss_map_get(&waits->by_address, address_key(device, address)) : NULL;
    return id ? ss_waits_find(waits, *id) : NULL;
}

static ss_source_line line_of(const ss_waits *waits, const ss_frame *frame)
{
    return frame ? (ss_source_line){ss_text(waits->process, frame->file), frame->line} : (ss_source_line){0};
}

static bool add_site(ss_waits *waits, ss_device device, const ss_frame *frame)
{
    uint32_t index = 0;
    while (index < waits->devices.count && waits->devices.items[index].device != device)
        index++;
    ss_waste_site *site = ss_vec_extend(&waits->devices, (size_t)index + 1) ? ss_vec_add(&waits->sites) : NULL;
    if (!site)
        return false;
    waits->devices.items[index].device = device;
    site->device = index;
    for (int kind = 0; kind < SS_WASTE_KIND_COUNT; kind++)
        site->fixes[kind] = (ss_waste){.kind = kind, .allocated = line_of(waits, frame)};
    return true;
}

/* The index + 1, or 0. Gradients and the like have fixes of their own, apart from the rest of their line. */
static uint64_t site_of(ss_waits *waits, const ss_block *block, const ss_frame *frame)
{
    uint64_t sort = ss_map_key(block->device, ss_owner_is_model_state(block->owner) ? block->owner : 0);
    uint64_t *known = ss_map_put(&waits->site_index, ss_hash_pair(ss_line_key(frame), sort));
    if (known && !*known && add_site(waits, block->device, frame))
        *known = waits->sites.count;
    return known ? *known : 0;
}

static ss_waste_device *device_of(const ss_waits *waits, const ss_tracked_block *block)
{
    return &waits->devices.items[waits->sites.items[block->site].device];
}

static ss_absence *absence_together(ss_tracked_block *block, ss_waste_kind kind)
{
    return kind == SS_EARLY_ALLOCATION ? &block->early_together
           : kind == SS_LATE_RELEASE   ? &block->late_together
                                       : NULL;
}

void ss_waits_begin(ss_waits *waits, ss_tracked_block *block, ss_waste_kind kind)
{
    if (block->absences[kind] || block->block.owner == SS_OWNER_COMMUNICATION)
        return;
    ss_waste_device *device = device_of(waits, block);
    block->absences[kind] = ss_what_if_open(&waits->sites.items[block->site].what_ifs[kind], &device->levels);
    ss_absence *together = absence_together(block, kind);
    if (together)
        *together = ss_what_if_open(&device->together, &device->levels);
}

static void describe(const ss_waits *waits, ss_waste *fix, const ss_tracked_block *block, const ss_use *next)
{
    /* Of equals the first is kept, since the last of a run is not typical. */
    if (fix->blocks++ && block->block.bytes <= fix->block_bytes)
        return;
    fix->block_bytes = block->block.bytes;
    fix->owner = block->block.owner;
    fix->used_before = line_of(waits, block->was_used ? block->last.frame : NULL);
    fix->used_after = line_of(waits, next ? next->frame : NULL);
    fix->never_used = !block->was_used && !next;
}

/* Returns whether a wait was open and counted. */
static bool end_wait(ss_waits *waits, ss_tracked_block *block, ss_waste_kind kind, bool counts, const ss_use *next)
{
    if (!block->absences[kind])
        return false;
    counts &= block->opaque_before == waits->opaque;
    ss_waste_site *site = &waits->sites.items[block->site];
    ss_waste_device *device = device_of(waits, block);
    int64_t bytes = counts ? block->block.bytes : 0;
    ss_what_if_close(&site->what_ifs[kind], &device->levels, &block->absences[kind], bytes);
    ss_absence *together = absence_together(block, kind);
    if (together)
        ss_what_if_close(&device->together, &device->levels, together, bytes);
    if (counts)
        describe(waits, &site->fixes[kind], block, next);
    return counts;
}

static void add_level(const ss_waits *waits, ss_waste_device *device, ss_time time)
{
    if (ss_window_holds(waits->window, time))
        ss_high_marks_add(&device->levels, device->live);
}

void ss_waits_add(ss_waits *waits, const ss_block *block, const ss_frame *frame, const ss_use *use,
                  const uint64_t *sources)
{
    uint64_t site = site_of(waits, block, frame);
    uint64_t *id = site ? ss_map_put(&waits->by_address, address_key(block->device, block->address)) : NULL;
    uint64_t *index =
        id && ss_vec_reserve(&waits->blocks, waits->blocks.count + 1) ? ss_map_put(&waits->by_id, block->id) : NULL;
    if (!index) {
        waits->out_of_memory = true;
        return;
    }
    waits->sites.items[site - 1].newest_statement = use->statement;
    *id = block->id;
    *index = waits->blocks.count++;
    ss_tracked_block *added = &waits->blocks.items[*index];
    *added = (ss_tracked_block){.block = *block,
                                .site = (uint32_t)site - 1,
                                .last = *use,
                                .born_in = use->operators,
                                .opaque_before = waits->opaque};
    for (size_t i = 0; sources && i < SS_MOST_SOURCES && sources[i]; i++)
        added->sources[i] = sources[i];
    if (sources && !use->in_backward && !ss_owner_is_model_state(block->owner))
        ss_waits_begin(waits, added, SS_EARLY_ALLOCATION);
    ss_waste_device *device = device_of(waits, added);
    device->live = ss_wrapping_add(device->live, block->bytes);
    add_level(waits, device, use->time);
}

/* Making it later must keep nothing else alive, and give the same values. */
static bool could_be_made_at(const ss_waits *waits, const ss_tracked_block *block, const ss_use *use)
{
    for (size_t i = 0; i < SS_MOST_SOURCES && block->sources[i]; i++) {
        const ss_tracked_block *source = ss_waits_find(waits, block->sources[i]);
        if (!source || source->written > block->born_in)
            return false;
    }
    return !use->in_backward && use->statement != block->last.statement;
}

static bool was_idle_long(const ss_waits *waits, const ss_tracked_block *block, const ss_use *use)
{
    ss_time waited = ss_wrapping_less(use->time, block->last.time);
    uint64_t between = use->operators - block->last.operators;
    if (waits->idle_operators >= 0)
        return between > (uint64_t)waits->idle_operators;
    /* Every weight waits between its forward and its backward use. */
    if (block->block.owner == SS_OWNER_PARAMETER || block->block.owner == SS_OWNER_BUFFER)
        return waited / 2 > waits->step_time;
    return between > IDLE_OPERATORS || (between > 1 && waited > waits->step_time / IDLE_STEP_DIVISOR);
}

void ss_waits_use(ss_waits *waits, ss_tracked_block *block, const ss_use *use)
{
    bool early = block->absences[SS_EARLY_ALLOCATION] && could_be_made_at(waits, block, use);
    early = end_wait(waits, block, SS_EARLY_ALLOCATION, early, use);
    bool idle = end_wait(waits, block, SS_IDLENESS, !early && was_idle_long(waits, block, use), use);
    end_wait(waits, block, SS_LATE_RELEASE, false, use);
    if (early || idle)
        add_level(waits, device_of(waits, block), use->time);
    block->last = *use;
    block->was_used = true;
    block->opaque_before = waits->opaque;
}

void ss_waits_remove(ss_waits *waits, ss_tracked_block *block, bool could_be_sooner)
{
    bool is_model = block->block.owner == SS_OWNER_PARAMETER || block->block.owner == SS_OWNER_BUFFER;
    end_wait(waits, block, SS_EARLY_ALLOCATION, false, NULL);
    end_wait(waits, block, SS_IDLENESS, false, NULL);
    end_wait(waits, block, SS_LATE_RELEASE, could_be_sooner && !is_model, NULL);
    ss_waste_device *device = device_of(waits, block);
    device->live = ss_wrapping_less(device->live, block->block.bytes);
    if (ss_waits_find_address(waits, block->block.device, block->block.address) == block)
        ss_map_remove(&waits->by_address, address_key(block->block.device, block->block.address), NULL);
    uint64_t index;
    ss_map_remove(&waits->by_id, block->block.id, &index);
    *block = waits->blocks.items[--waits->blocks.count];
    uint64_t *moved = index < waits->blocks.count ? ss_map_get(&waits->by_id, block->block.id) : NULL;
    if (moved)
        *moved = index;
}

void ss_waits_release(ss_waits *waits)
{
    SS_VEC_EACH (ss_waste_device, device, &waits->devices)
        ss_high_marks_release(&device->levels);
    ss_vec_release(&waits->devices);
    ss_vec_release(&waits->sites);
    ss_vec_release(&waits->blocks);
    ss_map_release(&waits->site_index);
    ss_map_release(&waits->by_id);
    ss_map_release(&waits->by_address);
}
