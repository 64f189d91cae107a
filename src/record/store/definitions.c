#include "record/store/definitions.h"

#include "base/hash.h"
#include "base/secrets.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_NAMES = 1 << 17,
    MAX_NAME_BYTES = 6 << 20,
    LOG_LIMIT = 64 << 20,
    FEW_DEFINITIONS = 8192, /* names and frames; below this count, no name is replaced by its family */
    OWN_THREAD_IDS = 16384
};

ss_status ss_definitions_create(ss_definitions *definitions, const char *folder, ss_error *err)
{
    pthread_mutex_init(&definitions->lock, NULL);
    pthread_mutex_init(&definitions->labels_lock, NULL);
    return ss_log_create(&definitions->log, folder, SS_DEFINITIONS_FILE, LOG_LIMIT, err);
}

void ss_definitions_release(ss_definitions *definitions)
{
    ss_log_release(&definitions->log);
    ss_names_release(&definitions->names);
    ss_name_families_release(&definitions->families);
    ss_map_release(&definitions->frames);
    ss_map_release(&definitions->labels);
    ss_vec_release(&definitions->spare_threads);
    ss_map_release(&definitions->native_places);
}

size_t ss_definitions_memory(ss_definitions *definitions)
{
    pthread_mutex_lock(&definitions->lock);
    const ss_names *names = &definitions->names;
    size_t bytes = names->arena.bytes + names->entries.count * sizeof(ss_name_entry) +
                   names->slot_count * sizeof(ss_name) +
                   (definitions->frames.capacity + definitions->labels.capacity) * sizeof(ss_map_entry) +
                   ss_name_families_memory(&definitions->families) + definitions->log.waiting.length;
    pthread_mutex_unlock(&definitions->lock);
    return bytes;
}

static void append(ss_definitions *definitions, ss_record_type type)
{
    int saved = errno;
    if (!ss_log_append(&definitions->log, type))
        ss_lose(definitions->losses, SS_LOSS_NAMES);
    errno = saved;
}

/* Under the lock. */
static ss_name add_name(ss_definitions *definitions, const char *text, size_t length)
{
    ss_names *names = &definitions->names;
    char family[SS_LONGEST_FAMILY_NAME];
    size_t family_length = ss_name_families_add(&definitions->families, text, length, *definitions->step_count,
                                                ss_clock_now(definitions->clock), family);
    if (family_length && names->entries.count + definitions->frame_count > FEW_DEFINITIONS) {
        text = family;
        length = family_length;
    }
    ss_name name = ss_names_find(names, text, length);
    if (name)
        return name;
    if (names->entries.count >= MAX_NAMES || names->arena.bytes + length >= MAX_NAME_BYTES ||
        !(name = ss_names_intern(names, text, length))) {
        ss_lose(definitions->losses, SS_LOSS_NAMES);
        return 0;
    }
    ss_buffer_varint(&definitions->log.payload, name);
    ss_buffer_counted(&definitions->log.payload, text, length);
    append(definitions, SS_RECORD_NAME);
    return name;
}

ss_name ss_define_name(ss_definitions *definitions, const char *text, size_t length)
{
    ss_buffer hidden = {0};
    if (ss_has_url(text, length)) {
        ss_hide_secrets_in_bytes(text, length, &hidden);
        text = ss_buffer_text(&hidden);
        length = hidden.failed ? 0 : hidden.length;
    }
    pthread_mutex_lock(&definitions->lock);
    ss_name name = ss_names_find(&definitions->names, text, length);
    if (!name && length)
        name = add_name(definitions, text, length);
    pthread_mutex_unlock(&definitions->lock);
    ss_buffer_release(&hidden);
    return name;
}

static void add_labelled(ss_definitions *definitions, uint64_t stack, uint32_t unlabelled)
{
    pthread_mutex_lock(&definitions->labels_lock);
    uint64_t *slot = ss_map_put(&definitions->labels, stack);
    if (slot)
        *slot = unlabelled;
    pthread_mutex_unlock(&definitions->labels_lock);
}

uint32_t ss_unlabelled_stack(ss_definitions *definitions, uint32_t stack)
{
    pthread_mutex_lock(&definitions->labels_lock);
    const uint64_t *unlabelled = ss_map_get(&definitions->labels, stack);
    stack = unlabelled ? (uint32_t)*unlabelled : stack;
    pthread_mutex_unlock(&definitions->labels_lock);
    return stack;
}

/* Under the lock. `unlabelled` is the same stack without its labels, plus 1; or 0 when it has no label. */
static uint32_t define_frame(ss_definitions *definitions, ss_frame_definition frame, uint32_t unlabelled)
{
    /* Frames are told apart by 64 bits of hash: with at most SS_MAX_DEFINED_FRAMES, two collide once in 400 million
     * runs. */
    uint64_t key = ss_hash_pair(ss_hash_pair(ss_map_key(frame.parent, frame.line), frame.kind),
                                ss_map_key(frame.file, frame.function));
    uint64_t *id = definitions->frame_count < SS_MAX_DEFINED_FRAMES ? ss_map_put(&definitions->frames, key)
                                                                    : ss_map_get(&definitions->frames, key);
    if (id && !*id) {
        *id = ++definitions->frame_count;
        const uint64_t fields[] = {*id, frame.parent, frame.kind, frame.file, frame.function, frame.line, unlabelled};
        for (size_t i = 0; i < SS_COUNT(fields) - !unlabelled; i++)
            ss_buffer_varint(&definitions->log.payload, fields[i]);
        append(definitions, SS_RECORD_FRAME);
        if (unlabelled)
            add_labelled(definitions, *id, unlabelled - 1);
    }
    if (!id)
        ss_lose(definitions->losses, SS_LOSS_NAMES);
    return id ? (uint32_t)*id : frame.parent;
}

uint32_t ss_define_frame(ss_definitions *definitions, ss_frame_definition frame)
{
    pthread_mutex_lock(&definitions->lock);
    const uint64_t *parent = ss_map_get(&definitions->labels, frame.parent);
    ss_frame_definition plain = frame;
    plain.parent = parent ? (uint32_t)*parent : frame.parent;
    uint32_t unlabelled = 0;
    if (frame.kind == SS_FRAME_LABEL)
        unlabelled = plain.parent + 1;
    else if (parent)
        unlabelled = define_frame(definitions, plain, 0) + 1;
    uint32_t stack = define_frame(definitions, frame, unlabelled);
    pthread_mutex_unlock(&definitions->lock);
    return stack;
}

void ss_define_property(ss_definitions *definitions, const char *key, const char *value)
{
    ss_buffer hidden = {0};
    if (strchr(key, '.')) /* a property that the program set, such as its metadata */
        value = ss_hide_secrets_in_value(key, value, &hidden);
    pthread_mutex_lock(&definitions->lock);
    ss_buffer_counted(&definitions->log.payload, key, strlen(key));
    ss_buffer_counted(&definitions->log.payload, value, strlen(value));
    append(definitions, SS_RECORD_PROPERTY);
    pthread_mutex_unlock(&definitions->lock);
    ss_buffer_release(&hidden);
}

static void describe_thread(ss_definitions *definitions, uint32_t id, uint64_t autograd_id)
{
    char name[17] = "later threads";
    if (id <= OWN_THREAD_IDS)
        prctl(PR_GET_NAME, name);
    const uint64_t fields[] = {id, (uint64_t)syscall(SYS_gettid), (uint64_t)pthread_self(), autograd_id};
    for (size_t i = 0; i < SS_COUNT(fields); i++)
        ss_buffer_varint(&definitions->log.payload, fields[i]);
    ss_buffer_counted(&definitions->log.payload, name, strlen(name));
    append(definitions, SS_RECORD_THREAD);
}

uint32_t ss_define_thread(ss_definitions *definitions)
{
    pthread_mutex_lock(&definitions->lock);
    bool is_new = !definitions->spare_threads.count;
    uint32_t id =
        is_new ? ++definitions->thread_count : definitions->spare_threads.items[--definitions->spare_threads.count];
    if (is_new)
        describe_thread(definitions, id, 0);
    pthread_mutex_unlock(&definitions->lock);
    return id;
}

void ss_define_autograd_id(ss_definitions *definitions, uint32_t thread, uint64_t autograd_id)
{
    if (thread > OWN_THREAD_IDS)
        return;
    pthread_mutex_lock(&definitions->lock);
    describe_thread(definitions, thread, autograd_id);
    pthread_mutex_unlock(&definitions->lock);
}

void ss_release_thread(ss_definitions *definitions, uint32_t thread)
{
    if (thread <= OWN_THREAD_IDS)
        return;
    pthread_mutex_lock(&definitions->lock);
    (void)ss_vec_push(&definitions->spare_threads, thread);
    pthread_mutex_unlock(&definitions->lock);
}
