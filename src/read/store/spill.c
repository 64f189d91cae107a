/* A batch's records are grouped by category. Within a group, records differ only in the low bytes of their words, so
 * only those bytes are written. That leaves about a third of the data, and packing costs less than writing the rest
 * would.
 *
 * A batch starts with each record's group number. Then each group has one column for each word of a record. */
#include "read/store/spill.h"

#include "base/file.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bytes must come first");

enum { WORDS = sizeof(ss_record) / sizeof(uint64_t), GROUPS = 32, BLOCK = 1 << 20 };

_Static_assert((int)SS_CATEGORY_COUNT < GROUPS, "the last group is for what is no range");

/* The low `length` bytes of each record's word follow. */
typedef struct column {
    uint64_t common, length;
} column;

enum { MOST_PACKED = GROUPS * WORDS * sizeof(column) + SS_SPILL_BATCH * (1 + sizeof(ss_record)) + sizeof(uint64_t) };

typedef uint64_t record_words[WORDS];

typedef struct ss_packer {
    int file;
    size_t block, filled, written; /* the block being filled, and bytes of it */
    size_t count, counts[GROUPS];
    uint8_t groups[SS_SPILL_BATCH];
    uint8_t bytes[BLOCK]; /* the kernel takes large, aligned writes at a fraction of the cost */
    record_words by_group[GROUPS][SS_SPILL_BATCH]; /* pages that are never touched cost nothing */
} packer;

/* The file is open as long as any spill has a packer. */
static struct {
    pthread_mutex_t lock;
    int file;
    size_t users;
    uint64_t size;
    SS_VEC(uint64_t) free_offsets; /* the blocks of released spills */
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* -1, with errno set, on failure. */
static int share_file(void)
{
    pthread_mutex_lock(&shared.lock);
    if (!shared.users)
        shared.file = ss_scratch_open();
    int file = shared.file;
    shared.users += file >= 0;
    pthread_mutex_unlock(&shared.lock);
    return file;
}

static void leave_file(const ss_spill *spill)
{
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; i < spill->blocks.count; i++)
        (void)ss_vec_push(&shared.free_offsets, spill->blocks.items[i].offset);
    if (!--shared.users) {
        close(shared.file);
        ss_vec_release(&shared.free_offsets);
        shared.size = 0;
    }
    pthread_mutex_unlock(&shared.lock);
}

static bool add_block(ss_spill *spill)
{
    ss_spill_block *block = ss_vec_add(&spill->blocks);
    if (!block)
        return false;
    pthread_mutex_lock(&shared.lock);
    if (shared.free_offsets.count) {
        block->offset = shared.free_offsets.items[--shared.free_offsets.count];
    } else {
        block->offset = shared.size;
        shared.size += BLOCK;
    }
    pthread_mutex_unlock(&shared.lock);
    return true;
}

static ss_status fail_to_write(ss_error *err)
{
    return ss_fail_errno(err,
                         "the trace is too large to sort in memory, and %s (set TMPDIR to use another folder) "
                         "cannot take the rest",
                         ss_scratch_folder());
}

static ss_status start_packing(ss_spill *spill, ss_error *err)
{
    spill->packer = calloc(1, sizeof *spill->packer);
    if (!spill->packer)
        return ss_fail_nomem(err);
    spill->packer->file = share_file();
    if (spill->packer->file < 0)
        return fail_to_write(err);
    return add_block(spill) ? SS_OK : ss_fail_nomem(err);
}

static uint64_t low_bytes(uint64_t length)
{
    return length < sizeof(uint64_t) ? ((uint64_t)1 << 8 * length) - 1 : UINT64_MAX;
}

static uint8_t *pack_group(uint8_t *at, record_words *records, size_t count)
{
    record_words varying = {0};
    for (size_t i = 1; i < count; i++)
#pragma GCC unroll WORDS
        for (size_t word = 0; word < WORDS; word++)
            varying[word] |= records[i][word] ^ records[0][word];
    for (size_t word = 0; word < WORDS; word++) {
        size_t length = varying[word] ? 8 - (size_t)__builtin_clzll(varying[word]) / 8 : 0;
        at = mempcpy(at, &(column){records[0][word] & ~low_bytes(length), length}, sizeof(column));
        if (!length)
            continue;
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++, at += length)
            memcpy(at, &records[i][word], sizeof(uint64_t));
    }
    return at;
}

static size_t pack(packer *self)
{
    uint8_t *start = self->bytes + self->filled;
    uint8_t *at = mempcpy(start, self->groups, self->count);
    for (size_t group = 0; group < GROUPS; group++)
        if (self->counts[group])
            at = pack_group(at, self->by_group[group], self->counts[group]);
    self->count = 0;
    memset(self->counts, 0, sizeof self->counts);
    return (size_t)(at - start);
}

/* False, with errno set, on failure. */
static bool transfer(int file, uint8_t *bytes, size_t size, uint64_t offset, bool writing)
{
    for (size_t done = 0; done < size;) {
        off_t place = (off_t)(offset + done);
        ssize_t moved =
            writing ? pwrite(file, bytes + done, size - done, place) : pread(file, bytes + done, size - done, place);
        if (moved <= 0 && (!moved || errno != EINTR))
            return false;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

static ss_status flush(ss_spill *spill, ss_error *err)
{
    packer *self = spill->packer;
    uint64_t offset = spill->blocks.items[self->block].offset + self->written;
    if (!transfer(self->file, self->bytes + self->written, self->filled - self->written, offset, true))
        return fail_to_write(err);
    self->written = self->filled;
    return SS_OK;
}

static ss_status start_block(ss_spill *spill, ss_error *err)
{
    packer *self = spill->packer;
    SS_TRY(flush(spill, err));
    if (!spill->free_blocks.count && !add_block(spill))
        return ss_fail_nomem(err);
    self->block =
        spill->free_blocks.count ? spill->free_blocks.items[--spill->free_blocks.count] : spill->blocks.count - 1;
    self->filled = self->written = 0;
    return SS_OK;
}

static ss_status end_batch(ss_spill *spill, ss_error *err)
{
    packer *self = spill->packer;
    if (self->filled + MOST_PACKED > BLOCK)
        SS_TRY(start_block(spill, err));
    ss_spill_batch batch = {
        .block = (uint32_t)self->block, .offset = (uint32_t)self->filled, .count = (uint32_t)self->count};
    batch.size = (uint32_t)pack(self);
    self->filled += batch.size;
    spill->blocks.items[self->block].batches++;
    return ss_vec_push(&spill->batches, batch) ? SS_OK : ss_fail_nomem(err);
}

ss_status ss_spill_add(ss_spill *spill, const ss_record *record, ss_error *err)
{
    if (SS_UNLIKELY(!spill->packer))
        SS_TRY(start_packing(spill, err));
    if (SS_UNLIKELY(spill->packer->count == SS_SPILL_BATCH))
        SS_TRY(end_batch(spill, err));
    packer *self = spill->packer;
    uint8_t group = record->kind == SS_EVENT_BEGIN ? record->range.category % GROUPS : GROUPS - 1;
    memcpy(self->by_group[group][self->counts[group]++], record, sizeof *record);
    self->groups[self->count++] = group;
    return SS_OK;
}

ss_status ss_spill_end_run(ss_spill *spill, ss_error *err)
{
    SS_TRY(end_batch(spill, err));
    SS_TRY(flush(spill, err));
    ss_run run = {spill->runs.count ? ss_vec_last(&spill->runs)->end : 0, spill->batches.count};
    return ss_vec_push(&spill->runs, run) ? SS_OK : ss_fail_nomem(err);
}

static const uint8_t *unpack_group(const uint8_t *at, ss_record *records, size_t count)
{
    for (size_t word = 0; word < WORDS; word++) {
        column head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        uint64_t mask = low_bytes(head.length);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++, at += head.length) {
            uint64_t value;
            memcpy(&value, at, sizeof value);
            value = head.common | (value & mask);
            memcpy((char *)&records[i] + word * sizeof value, &value, sizeof value);
        }
    }
    return at;
}

static const uint8_t *skip_group(const uint8_t *at, size_t count)
{
    for (size_t word = 0; word < WORDS; word++) {
        column head;
        memcpy(&head, at, sizeof head);
        at += sizeof head + count * head.length;
    }
    return at;
}

static void unpack(const uint8_t *groups, size_t count, uint32_t skipped, ss_spill_records *out)
{
    uint32_t counts[GROUPS] = {0};
    for (size_t i = 0; i < count; i++)
        out->order[i] = counts[groups[i] % GROUPS]++;
    uint32_t firsts[GROUPS];
    const uint8_t *at = groups + count;
    for (uint32_t group = 0, first = 0; group < GROUPS; first += counts[group++]) {
        firsts[group] = first;
        if (counts[group])
            at = skipped >> group & 1 ? skip_group(at, counts[group])
                                      : unpack_group(at, out->records + first, counts[group]);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        unsigned group = groups[i] % GROUPS;
        out->order[kept] = out->order[i] + firsts[group];
        kept += ~skipped >> group & 1;
    }
    out->count = kept;
}

ss_status ss_spill_read(const ss_spill *spill, size_t batch, uint32_t skipped, ss_spill_records *out, ss_error *err)
{
    const ss_spill_batch *where = &spill->batches.items[batch];
    uint64_t offset = spill->blocks.items[where->block].offset + where->offset;
    uint8_t bytes[MOST_PACKED];
    if (!where->size || !transfer(spill->packer->file, bytes, where->size, offset, false))
        return ss_fail_errno(err, "cannot read the temporary file that holds the sorted trace");
    unpack(bytes, where->count, skipped, out);
    return SS_OK;
}

void ss_spill_discard(ss_spill *spill, size_t batch)
{
    size_t block = spill->batches.items[batch].block;
    if (!--spill->blocks.items[block].batches && block != spill->packer->block)
        (void)ss_vec_push(&spill->free_blocks, block); /* one that is lost only makes the file longer */
}

void ss_spill_release(ss_spill *spill)
{
    if (spill->packer && spill->packer->file >= 0)
        leave_file(spill);
    free(spill->packer);
    ss_vec_release(&spill->blocks);
    ss_vec_release(&spill->free_blocks);
    ss_vec_release(&spill->batches);
    ss_vec_release(&spill->runs);
    spill->packer = NULL;
}
