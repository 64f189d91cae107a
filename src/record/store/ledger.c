#include "record/store/ledger.h"

static bool grow_buckets(ss_ledger *ledger)
{
    size_t count = ledger->bucket_count ? ledger->bucket_count * 2 : 1024;
    uint32_t *buckets = calloc(count, sizeof *buckets);
    if (!buckets || !ss_vec_extend(&ledger->blocks, 1) || !ss_vec_extend(&ledger->sites, 1)) {
        free(buckets);
        return false;
    }
    free(ledger->buckets);
    __atomic_store_n(&ledger->buckets, buckets, __ATOMIC_RELAXED);
    __atomic_store_n(&ledger->bucket_count, count, __ATOMIC_RELAXED);
    for (uint32_t slot = 1; slot < ledger->blocks.count; slot++) {
        ss_live_block *block = &ledger->blocks.items[slot];
        if (block->id) {
            block->next = *ss_ledger_bucket(ledger, block->address);
            *ss_ledger_bucket(ledger, block->address) = slot;
        }
    }
    return true;
}

bool ss_ledger_add_slot(ss_ledger *ledger)
{
    if ((ledger->live_count * 2 >= ledger->bucket_count && !grow_buckets(ledger)) ||
        ledger->blocks.count >= UINT32_MAX || !ss_vec_reserve(&ledger->fresh, ledger->blocks.count + 1) ||
        !ss_vec_add(&ledger->blocks))
        return false;
    ledger->free_slot = (uint32_t)ledger->blocks.count - 1;
    return true;
}

ss_device_total *ss_ledger_add_total(ss_ledger *ledger, ss_device device)
{
    ss_device_total *total = ledger->totals.count <= UINT8_MAX ? ss_vec_add(&ledger->totals) : NULL;
    if (total)
        total->device = device;
    return total;
}

uint32_t ss_ledger_site_of(const ss_ledger *ledger, const ss_live_block *block)
{
    uint32_t site = block->stack < ledger->site_of_stack.count ? ledger->site_of_stack.items[block->stack] : 0;
    while (site && ledger->sites.items[site].device != block->device)
        site = ledger->sites.items[site].next;
    return site;
}

/* A label may change in every step. So a labelled stack uses the sites of the same stack without the label. */
static SS_RARE uint32_t add_site(ss_ledger *ledger, const ss_live_block *block)
{
    if (!ss_vec_extend(&ledger->site_of_stack, (size_t)block->stack + 1) ||
        !ss_vec_reserve(&ledger->touched, ledger->sites.count))
        return 0;
    uint32_t stack = ss_unlabelled_stack(ledger->definitions, block->stack);
    uint32_t *first = &ledger->site_of_stack.items[stack];
    ledger->site_of_stack.items[block->stack] = *first;
    uint32_t shared = ss_ledger_site_of(ledger, block);
    if (shared || !ss_vec_push(&ledger->sites, (ss_site){.stack = stack, .next = *first, .device = block->device}))
        return shared;
    return ledger->site_of_stack.items[block->stack] = *first = (uint32_t)ledger->sites.count - 1;
}

static void count(ss_ledger *ledger, uint32_t index, const ss_live_block *block, int64_t sign)
{
    ss_site *site = &ledger->sites.items[index];
    site->bytes += sign * block->bytes;
    site->blocks += sign;
    if (!site->touched) {
        site->touched = true;
        ledger->touched.items[ledger->touched.count++] = index;
    }
}

SS_HOT void ss_ledger_uncount(ss_ledger *ledger, const ss_live_block *block)
{
    count(ledger, ss_ledger_site_of(ledger, block), block, -1);
}

SS_HOT void ss_ledger_settle(ss_ledger *ledger)
{
    for (; ledger->fresh.count; ledger->fresh.count--) {
        ss_live_block *block = &ledger->blocks.items[ledger->fresh.items[ledger->fresh.count - 1]];
        if (block->id && block->origin != SS_ORIGIN_SEGMENT) {
            uint32_t site = ss_ledger_site_of(ledger, block);
            if (!site && !(site = add_site(ledger, block)))
                return; /* out of memory; the rest wait for the next time */
            count(ledger, site, block, 1);
            block->is_counted = true;
        }
        block->is_listed = false;
    }
}

SS_HOT int64_t ss_ledger_take_recent_peak(ss_ledger *ledger)
{
    int64_t highest = 0;
    SS_VEC_EACH (ss_device_total, total, &ledger->totals) {
        highest = SS_MAX(highest, total->recent_peak);
        total->recent_peak = total->bytes;
    }
    return highest;
}

static SS_HOT void encode_site(ss_site *site, bool even_unchanged, ss_buffer *out)
{
    site->touched = false;
    if (site->bytes == site->logged_bytes && site->blocks == site->logged_blocks && !(even_unchanged && site->blocks))
        return;
    site->logged_bytes = site->bytes;
    site->logged_blocks = site->blocks;
    ss_buffer_varint(out, site->stack);
    ss_buffer_varint(out, site->device);
    ss_buffer_varint(out, (uint64_t)site->bytes);
    ss_buffer_varint(out, (uint64_t)site->blocks);
}

SS_HOT void ss_ledger_encode_sites(ss_ledger *ledger, bool all, ss_buffer *out)
{
    ss_ledger_settle(ledger);
    for (size_t site = 1; all && site < ledger->sites.count; site++)
        encode_site(&ledger->sites.items[site], true, out);
    for (size_t i = 0; !all && i < ledger->touched.count; i++)
        encode_site(&ledger->sites.items[ledger->touched.items[i]], false, out);
    ledger->touched.count = 0;
}

void ss_ledger_forget_logged(ss_ledger *ledger)
{
    for (uint32_t index = 1; index < ledger->sites.count; index++) {
        ledger->sites.items[index].logged_blocks = -1;
        count(ledger, index, &(ss_live_block){0}, 0);
    }
    SS_VEC_EACH (ss_device_total, total, &ledger->totals)
        total->logged_peak = -1;
}

void ss_ledger_encode_blocks(const ss_ledger *ledger, ss_buffer *out)
{
    ss_buffer_varint(out, ledger->live_count);
    ss_live_block previous = {0};
    SS_VEC_EACH (const ss_live_block, block, &ledger->blocks) {
        if (!block->id)
            continue;
        ss_buffer_signed(out, (int64_t)(block->id - previous.id));
        ss_buffer_signed(out, (int64_t)(block->address - previous.address));
        ss_buffer_signed(out, block->birth - previous.birth);
        const uint64_t fields[] = {(uint64_t)block->bytes, block->stack,  block->label,
                                   block->device,          block->origin, block->owner};
        for (size_t i = 0; i < SS_COUNT(fields); i++)
            ss_buffer_varint(out, fields[i]);
        previous = *block;
    }
}

SS_HOT size_t ss_ledger_memory(const ss_ledger *ledger)
{
    return ledger->blocks.count * sizeof(ss_live_block) + ledger->sites.count * sizeof(ss_site) +
           (ledger->bucket_count + ledger->blocks.count + ledger->site_of_stack.count) * sizeof(uint32_t);
}

void ss_ledger_release(ss_ledger *ledger)
{
    ss_vec_release(&ledger->blocks);
    free(ledger->buckets);
    ss_vec_release(&ledger->fresh);
    ss_vec_release(&ledger->sites);
    ss_vec_release(&ledger->site_of_stack);
    ss_vec_release(&ledger->touched);
    ss_vec_release(&ledger->totals);
    *ledger = (ss_ledger){0};
}
