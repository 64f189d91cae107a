#include "record/store/backlog.h"

#include "record/store/block_events.h"

#include <limits.h>

/* The buffered blocks that are written together. A block's `place` is its index in the backlog.
 *
 * Only blocks that outlive the batch enter the ledger. So only those can reveal that an older block at the same address
 * was freed without our seeing it. */
typedef struct batch {
    size_t first, last; /* places */
    int64_t origin, gap;
    uint64_t id_before;
    size_t born;
    int64_t last_gap; /* of the latest event */

    uint8_t latest[256];                   /* a hash table: the place of the newest live block in each bucket */
    uint8_t number[SS_BACKLOG_SIZE + 1];   /* by place: the block's id less `id_before`; 0 once it is freed */
    uint8_t shadowed[SS_BACKLOG_SIZE + 1]; /* by place: the next older block in its bucket */
} batch;

_Static_assert(SS_BACKLOG_SIZE == UINT8_MAX, "a place is a byte, and `number` is read in whole words");
_Static_assert(SS_LARGEST_BUFFERED_BLOCK <= 1 << 16 && SS_MAX_DEFINED_FRAMES < 1 << 24, "they fit a short allocation");

static inline uint64_t address_of(const ss_buffered_block *block)
{
    return atomic_load_explicit(&block->address, memory_order_acquire);
}

static inline int64_t time_at(const batch *self, size_t place)
{
    return self->origin + self->gap * (int64_t)place;
}

static inline uint8_t *latest_at(batch *self, uint64_t address)
{
    return &self->latest[(uint32_t)address * 0x9e3779b1U >> 24];
}

static inline void keep(batch *self, size_t place, uint64_t address, size_t number)
{
    uint8_t *latest = latest_at(self, address);
    self->shadowed[place] = *latest;
    *latest = (uint8_t)place;
    self->number[place] = (uint8_t)number;
}

static inline void forget(batch *self, uint8_t *link, size_t place)
{
    *link = self->shadowed[place];
    self->number[place] = 0;
}

/* False when no new block is buffered. */
static inline bool begin(batch *self, ss_backlog *backlog, size_t known, ss_state *state, const ss_clock *clock)
{
    const ss_buffered_block *end = &backlog->blocks[SS_MAX(backlog->written, known) + 1];
    while (address_of(end))
        end++;
    size_t last = (size_t)(end - backlog->blocks) - 1;
    int64_t count = (int64_t)(last - backlog->written);
    int64_t since = SS_MAX(backlog->looked_at, SS_MAX(state->time, backlog->position.time));
    backlog->looked_at = ss_clock_now(clock);
    if (!count)
        return false;
    self->first = backlog->written + 1;
    self->gap = SS_MAX((backlog->looked_at - since) / (count + 1), 1);
    self->origin = since - self->gap * (int64_t)backlog->written;
    self->last = backlog->written = last;
    self->id_before = state->ledger.last_id;
    self->born = 0;
    self->last_gap = 0;
    memset(self->latest, 0, sizeof self->latest);
    memset(self->number, 0, sizeof self->number);
    return true;
}

/* Returns the block's id, or 0 when none is live at that address. */
static inline uint64_t release(batch *self, ss_backlog *backlog, ss_state *state, ss_device_total *total,
                               uint64_t address)
{
    const ss_buffered_block *blocks = backlog->blocks;
    for (uint8_t *link = latest_at(self, address); *link; link = &self->shadowed[*link]) {
        if (address_of(&blocks[*link]) == address) {
            uint64_t id = self->id_before + self->number[*link];
            total->bytes -= blocks[*link].bytes;
            forget(self, link, *link);
            return id;
        }
    }
    uint32_t *link = ss_ledger_link(&state->ledger, 0, address, false);
    return link ? ss_ledger_remove(&state->ledger, link) : 0;
}

/* Writes one block as an ordinary event. False when it is the free of an unknown block. */
static inline bool write_one(batch *self, ss_backlog *backlog, ss_state *state, ss_device_total *total, size_t place)
{
    ss_write_position *position = &backlog->position;
    const ss_buffered_block *block = &backlog->blocks[place];
    ss_block_fact fact = {.address = address_of(block), .bytes = block->bytes, .reserved = -1};
    int64_t time = time_at(self, place);
    self->last_gap = time - position->time;
    if (fact.bytes) {
        keep(self, place, fact.address, ++self->born);
        ss_device_total_raise(total, fact.bytes, time);
        ss_encode_alloc(position, self->id_before + self->born, fact, block->stack, time);
        return true;
    }
    uint64_t id = release(self, backlog, state, total, fact.address);
    if (id)
        ss_encode_free(position, id, -1, time);
    return id != 0;
}

/* Writes blocks as short events, which are much cheaper. Returns the place of the first block that needs an ordinary
 * one. */
static SS_HOT __attribute__((noinline)) size_t write_short(batch *restrict self, ss_backlog *backlog,
                                                           ss_device_total *total, size_t place)
{
    uint8_t *pattern = backlog->position.pattern;
    uint8_t *noise = backlog->position.noise;
    uint64_t newest = backlog->position.address;
    int64_t level = total->bytes;
    int64_t highest = total->recent_peak;
    size_t born = self->born;
    const ss_buffered_block *blocks = backlog->blocks;
    for (const ss_buffered_block *block = &blocks[place]; place <= self->last; block++, place++) {
        uint64_t address = address_of(block);
        uint64_t bytes = block->bytes;
        if (bytes) {
            if (SS_UNLIKELY((address ^ newest) >> 32 || level + (int64_t)bytes > total->peak))
                break;
            keep(self, place, address, ++born);
            level += (int64_t)bytes;
            highest = SS_MAX(highest, level);
            newest = address;
            /* From the low end: the opcode, 16 bits of size less one, and 24 bits of stack. */
            uint64_t fields = ((((uint64_t)block->stack << 16) + bytes - 1) << 8) + SS_OP_SHORT_ALLOC;
            memcpy(pattern, &fields, sizeof fields);
            pattern += SS_SHORT_ALLOC_SIZE;
            memcpy(noise -= sizeof(uint32_t), &address, sizeof(uint32_t));
        } else {
            uint8_t *link = latest_at(self, address);
            size_t freed = *link;
            if (SS_UNLIKELY(address_of(&blocks[freed]) != address))
                break;
            size_t age = born - self->number[freed];
            if (SS_UNLIKELY(age > UINT8_MAX - SS_OP_SHORT_FREE))
                break;
            level -= blocks[freed].bytes;
            forget(self, link, freed);
            *pattern++ = (uint8_t)(SS_OP_SHORT_FREE + age);
        }
    }
    backlog->position.pattern = pattern;
    backlog->position.noise = noise;
    backlog->position.address = newest;
    backlog->position.time = time_at(self, place - 1);
    total->bytes = level;
    total->recent_peak = highest;
    self->born = born;
    return place;
}

static inline void enter_in_ledger(const batch *self, ss_backlog *backlog, ss_state *state, size_t place)
{
    const ss_buffered_block *block = &backlog->blocks[place];
    ss_block_fact fact = {.address = address_of(block), .bytes = block->bytes, .reserved = -1};
    if (SS_UNLIKELY(ss_block_link(state, fact)))
        backlog->position = ss_write_unseen_free(state, backlog->position,
                                                 &(ss_block_fact){.address = fact.address, .reserved = -1}, 0);
    uint64_t id = self->id_before + self->number[place];
    if (SS_UNLIKELY(!ss_ledger_insert(&state->ledger, fact, id, block->stack, time_at(self, place)))) {
        ss_ledger_total(&state->ledger, 0)->bytes -= fact.bytes;
        ss_encode_free(&backlog->position, id, -1, ss_state_time(state, &backlog->position, 0));
        ss_lose(state->losses, SS_LOSS_BLOCKS);
    }
}

static inline void enter_survivors(const batch *self, ss_backlog *backlog, ss_state *state)
{
    uint64_t numbers;
    for (size_t word = self->first / sizeof numbers; word <= self->last / sizeof numbers; word++) {
        memcpy(&numbers, &self->number[word * sizeof numbers], sizeof numbers);
        while (numbers) {
            size_t byte = (size_t)__builtin_ctzll(numbers) / CHAR_BIT;
            numbers &= ~((uint64_t)UINT8_MAX << byte * CHAR_BIT);
            enter_in_ledger(self, backlog, state, word * sizeof numbers + byte);
        }
    }
}

SS_HOT void ss_backlog_write(ss_backlog *backlog, size_t known, ss_state *state, const ss_clock *clock)
{
    ss_device_total *total = ss_ledger_total(&state->ledger, 0);
    if (SS_UNLIKELY(!total)) {
        ss_lose(state->losses, SS_LOSS_BLOCKS);
        return;
    }
    batch self;
    if (!begin(&self, backlog, known, state, clock))
        return;
    for (size_t place = self.first; place <= self.last;) {
        bool written = write_one(&self, backlog, state, total, place++);
        /* A short event repeats the previous event's gap, and counts its id from the previous allocation. */
        if (written && self.last_gap == self.gap && self.born)
            place = write_short(&self, backlog, total, place);
    }
    state->ledger.last_id += self.born;
    state->time = time_at(&self, self.last);
    enter_survivors(&self, backlog, state);
    ss_commit(&backlog->position);
}
