#include "read/input.h"

#include "base/libzstd.h"
#include "base/names.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#define ZLIB_CONST
#include <zlib.h>

/* Browsers and upload tools sometimes zip a zipped file again. */
enum { MAX_PACKED_LAYERS = 2, CHUNK = 64 << 10, MOST_UNPACKED = 1 << 20 };

typedef struct layer layer;

/* Turns the bytes of the layer below into bytes of its own. */
struct layer {
    size_t (*produce)(ss_input *input, layer *self, uint8_t *bytes, size_t size); /* 0 at the end */
    uint8_t head[SS_INPUT_HEAD + 1];
    size_t head_start, head_at, head_length;
    bool ended;

    uint8_t chunk[CHUNK]; /* gzip, zstd: what was read from below. UTF-16: what is converted and not yet taken. */
    size_t chunk_at, chunk_length;
    z_stream gzip;
    struct ZSTD_DCtx_s *zstd;
    iconv_t utf16;
    char half_character[4]; /* UTF-16 that waits for its other half */
    size_t half_length;
    bool between_members;
    uint64_t produced;
    layer *below;
};

struct ss_input {
    FILE *file;
    ss_progress *progress;
    uint64_t stored_bytes;
    layer *top;
    const char *flaw;
    ss_status status;
    ss_error error;
};

static size_t produce_fully(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && !self->ended) {
        size_t got = input->status == SS_OK ? self->produce(input, self, bytes + done, size - done) : 0;
        self->ended |= !got;
        done += got;
    }
    return done;
}

static size_t read_layer(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    size_t held = SS_MIN(size, self->head_length - self->head_at);
    memcpy(bytes, self->head + self->head_at, held);
    self->head_at += held;
    return held + produce_fully(input, self, bytes + held, size - held);
}

static void report_progress(ss_progress *progress, uint64_t bytes)
{
    pthread_mutex_lock(&progress->lock);
    progress->done += bytes;
    progress->report(progress->context, progress->done, SS_MAX(progress->done, progress->total));
    pthread_mutex_unlock(&progress->lock);
}

static size_t produce_from_file(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    size_t got = fread(bytes, 1, size, input->file);
    self->ended = got < size;
    if (ferror(input->file))
        input->status = ss_fail_errno(&input->error, "cannot read");
    input->stored_bytes += got;
    if (input->progress && input->progress->report)
        report_progress(input->progress, got);
    return got;
}

static void end_early(ss_input *input, layer *self, const char *flaw)
{
    self->ended = true;
    if (!input->flaw)
        input->flaw = flaw;
}

static size_t count_unpacked(ss_input *input, layer *self, size_t size)
{
    self->produced += size;
    if (self->produced > SS_INPUT_ALLOWANCE && self->produced / SS_INPUT_MAX_EXPANSION > input->stored_bytes)
        input->status = ss_fail(&input->error, SS_ERR_LIMIT,
                                "the compressed data expands more than %d times, which is the limit; if it really is "
                                "a trace, unpack it first",
                                SS_INPUT_MAX_EXPANSION);
    return size;
}

static void inflate_some(ss_input *input, layer *self)
{
    z_stream *gzip = &self->gzip;
    if (!gzip->avail_in) {
        gzip->next_in = self->chunk;
        gzip->avail_in = (uInt)read_layer(input, self->below, self->chunk, CHUNK);
    }
    /* A gzip file may have several members, and some tools pad the last with zeros. */
    if (self->between_members && (!gzip->avail_in || !*gzip->next_in)) {
        end_early(input, self, NULL);
        return;
    }
    int result = inflate(gzip, Z_NO_FLUSH);
    self->between_members = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result == Z_MEM_ERROR)
        input->status = ss_fail_nomem(&input->error);
    else if (result == Z_BUF_ERROR)
        end_early(input, self, "the gzip file is cut off");
    else if (result != Z_OK)
        end_early(input, self, "the gzip data is damaged, so what was read may be wrong and the rest is lost");
}

static size_t produce_from_gzip(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    uInt room = (uInt)SS_MIN(size, (size_t)MOST_UNPACKED);
    self->gzip.next_out = bytes;
    self->gzip.avail_out = room;
    while (self->gzip.avail_out && !self->ended && input->status == SS_OK)
        inflate_some(input, self);
    return count_unpacked(input, self, room - self->gzip.avail_out);
}

/* A zstd call that fails does not say how much it wrote. So each call either decodes or copies out, never both, and
 * everything before the damage is kept. */
static void decompress_some(ss_input *input, layer *self, ZSTD_outBuffer *out)
{
    size_t before = out->pos;
    size_t wanted = ZSTD_decompressStream(self->zstd, out, &(ZSTD_inBuffer){self->chunk, 0, 0});
    if (out->pos == before && !ZSTD_isError(wanted)) {
        if (self->chunk_at == self->chunk_length) {
            self->chunk_length = read_layer(input, self->below, self->chunk, CHUNK);
            self->chunk_at = 0;
        }
        if (!self->chunk_length) {
            end_early(input, self, self->between_members ? NULL : "the zstd file is cut off");
            return;
        }
        ZSTD_inBuffer in = {self->chunk, self->chunk_length, self->chunk_at};
        wanted = ZSTD_decompressStream(self->zstd, &(ZSTD_outBuffer){out->dst, 0, 0}, &in);
        self->chunk_at = in.pos;
    }
    if (ZSTD_isError(wanted))
        end_early(input, self, "the zstd data is damaged, so what was read may be wrong and the rest is lost");
    self->between_members = !wanted;
}

static size_t produce_from_zstd(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    ZSTD_outBuffer out = {bytes, SS_MIN(size, (size_t)MOST_UNPACKED), 0};
    while (out.pos < out.size && !self->ended && input->status == SS_OK)
        decompress_some(input, self, &out);
    return count_unpacked(input, self, out.pos);
}

/* A surrogate without its partner becomes U+FFFD, so that one bad name does not cost the rest of the file. */
static void convert_some(ss_input *input, layer *self)
{
    char units[CHUNK / 4];
    char *from = memcpy(units, self->half_character, self->half_length);
    size_t left = self->half_length + read_layer(input, self->below, (uint8_t *)units + self->half_length,
                                                 sizeof units - self->half_length);
    char *to = (char *)self->chunk;
    for (size_t room = CHUNK; iconv(self->utf16, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
         from += 2, left -= 2)
        to = stpcpy(to, "\xef\xbf\xbd");
    memcpy(self->half_character, from, self->half_length = left);
    self->chunk_at = 0;
    self->chunk_length = (size_t)(to - (char *)self->chunk);
}

static size_t produce_from_utf16(ss_input *input, layer *self, uint8_t *bytes, size_t size)
{
    if (self->chunk_at == self->chunk_length)
        convert_some(input, self);
    size = SS_MIN(size, self->chunk_length - self->chunk_at);
    memcpy(bytes, self->chunk + self->chunk_at, size);
    self->chunk_at += size;
    return size;
}

static bool skip_mark(layer *self, const char *mark)
{
    if (!ss_starts_with((const char *)self->head + self->head_start, mark))
        return false;
    self->head_at = self->head_start += strlen(mark);
    return true;
}

static ss_status add_layer(ss_input *input, size_t (*produce)(ss_input *, layer *, uint8_t *, size_t), ss_error *err)
{
    layer *added = calloc(1, sizeof *added);
    if (!added)
        return ss_fail_nomem(err);
    added->produce = produce;
    added->below = input->top;
    input->top = added;
    if (produce == produce_from_gzip && inflateInit2(&added->gzip, MAX_WBITS + 16) != Z_OK)
        return ss_fail_nomem(err);
    if (produce == produce_from_zstd && !(added->zstd = ZSTD_createDCtx()))
        return ss_fail_nomem(err);
    if (produce == produce_from_utf16) {
        iconv_t converter = iconv_open("UTF-8", added->below->head[0] == 0xfe ? "UTF-16BE" : "UTF-16LE");
        if ((intptr_t)converter == -1)
            return ss_fail_errno(err, "cannot convert from UTF-16; save the file as UTF-8");
        added->utf16 = converter;
    }
    added->head_length = produce_fully(input, added, added->head, SS_INPUT_HEAD);
    added->head[added->head_length] = 0;
    return ss_input_check(input, err);
}

static ss_status add_layers(ss_input *input, ss_error *err)
{
    SS_TRY(add_layer(input, produce_from_file, err));
    for (int i = 0; i < MAX_PACKED_LAYERS; i++) {
        const char *head = (const char *)input->top->head;
        if (ss_starts_with(head, "\x1f\x8b"))
            SS_TRY(add_layer(input, produce_from_gzip, err));
        else if (ss_starts_with(head, "\x28\xb5\x2f\xfd"))
            SS_TRY(add_layer(input, produce_from_zstd, err));
    }
    if (skip_mark(input->top, "\xff\xfe") || skip_mark(input->top, "\xfe\xff"))
        SS_TRY(add_layer(input, produce_from_utf16, err));
    while (skip_mark(input->top, "\xef\xbb\xbf"))
        continue;
    return SS_OK;
}

/* Takes the file, which is NULL when it could not be opened. */
static ss_status create(FILE *file, ss_progress *progress, ss_input **out, ss_error *err)
{
    *out = NULL;
    if (!file)
        return ss_fail_errno(err, "cannot open");
    ss_input *input = malloc(sizeof *input);
    if (!input) {
        fclose(file);
        return ss_fail_nomem(err);
    }
    *input = (ss_input){file, progress};
    ss_status status = add_layers(input, err);
    if (status == SS_OK)
        *out = input;
    else
        ss_input_close(input);
    return status;
}

ss_status ss_input_open(const char *path, ss_progress *progress, ss_input **out, ss_error *err)
{
    FILE *file = fopen(path, "re");
    if (file) {
        setvbuf(file, NULL, _IONBF, 0); /* reads are large, and go straight into the caller's window */
        posix_fadvise(fileno(file), 0, 0, POSIX_FADV_SEQUENTIAL);
    }
    return create(file, progress, out, err);
}

ss_status ss_input_over(const void *bytes, size_t length, ss_input **out, ss_error *err)
{
    return create(fmemopen((void *)bytes, length, "r"), NULL, out, err);
}

void ss_input_close(ss_input *input)
{
    if (!input)
        return;
    while (input->top) {
        layer *top = input->top;
        input->top = top->below;
        if (top->utf16)
            iconv_close(top->utf16);
        inflateEnd(&top->gzip);
        ZSTD_freeDCtx(top->zstd);
        free(top);
    }
    fclose(input->file);
    free(input);
}

const char *ss_input_head(const ss_input *input, size_t *length)
{
    *length = input->top->head_length - input->top->head_start;
    return (const char *)input->top->head + input->top->head_start;
}

size_t ss_input_read(ss_input *input, void *bytes, size_t size)
{
    return read_layer(input, input->top, bytes, size);
}

/* The window is aligned with the file offset. On some processors, a copy from the kernel is five times slower when
 * source and destination have different offsets in their cache lines. */
uint8_t *ss_input_slide(ss_input *input, ss_buffer *window, size_t kept, size_t size, size_t padding)
{
    enum { CACHE_LINE = 64 };
    size_t from = window->length - kept;
    size_t needed = CACHE_LINE + kept + size + padding;
    if (needed > window->length && !ss_buffer_reserve(window, needed - window->length))
        return NULL;
    uint64_t file_offset = input->stored_bytes - (input->top->head_length - input->top->head_at);
    size_t to = (file_offset - (uintptr_t)(window->bytes + kept)) % CACHE_LINE;
    if (to != from)
        memmove(window->bytes + to, window->bytes + from, kept);
    window->length = to + kept + ss_input_read(input, window->bytes + to + kept, size);
    return window->bytes + to;
}

ss_status ss_input_read_all(ss_input *input, size_t limit, ss_buffer *out, ss_error *err)
{
    size_t total = 0;
    for (size_t got = CHUNK; got == CHUNK;) {
        uint8_t *room = ss_buffer_reserve(out, CHUNK);
        if (!room)
            return ss_fail_nomem(err);
        got = ss_input_read(input, room, CHUNK);
        out->length += got;
        total += got;
        if (total > limit)
            return ss_fail(err, SS_ERR_LIMIT, "it holds more than %zu bytes, which is the limit", limit);
    }
    return ss_input_check(input, err);
}

ss_status ss_input_check(const ss_input *input, ss_error *err)
{
    return input->status == SS_OK ? SS_OK : ss_fail(err, input->status, "%s", input->error.message);
}

const char *ss_input_flaw(const ss_input *input)
{
    return input->flaw;
}
