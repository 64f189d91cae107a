/* inquiry.h - what the parts of the leak analysis share while they judge one process over one series of steps. */
#ifndef SS_ANALYZE_LEAKS_INQUIRY_H
#define SS_ANALYZE_LEAKS_INQUIRY_H

#include "analyze/leaks/leaks.h"
#include "analyze/leaks/trend.h"
#include "analyze/leaks/workers.h"
#include "base/hash.h"
#include "capture/holder_note.h"
#include "model/stack.h"

/* Below this, ten million steps add less than one accelerator holds. */
enum { SS_TRIVIAL_BYTES_PER_STEP = 4096 };

/* A holder, as one search saw it. */
typedef struct ss_sighting {
    const ss_note *note; /* NULL when there was none */
    ss_holder holder;
    int64_t step;
} ss_sighting;

/* A site whose level changes in a way that deserves a word. */
typedef struct ss_suspect {
    const ss_site_series *site;
    const ss_frame *frame;
    ss_trend trend;
    ss_sighting sighting;
    ss_verdict verdict;
    const char *reason;
    bool follows_batch_size, is_concatenated; /* of one that grows */
    bool is_grouped;                          /* suspects of one group become one finding */
} ss_suspect;

/* The same for all suspects on one line. */
static inline uint64_t ss_suspect_line(const ss_suspect *suspect)
{
    return suspect->frame ? ss_map_key(suspect->frame->file, suspect->frame->line) : 0;
}

/* The same for all suspects with one holder. It must have been sighted. */
static inline uint64_t ss_suspect_holder(const ss_suspect *suspect)
{
    return ss_hash_bytes(suspect->sighting.holder.identity, strlen(suspect->sighting.holder.identity));
}

typedef struct ss_inquiry {
    ss_leaks *leaks;
    ss_process *process;
    const ss_lasting_workers *workers; /* of its rank */
    ss_series series;
    bool per_evaluation;
    bool between_training; /* the steps are evaluation batches of a run that also trains */
    SS_VEC(ss_suspect) suspects;
    ss_map holder_notes;          /* stack to the index, from 1, of its latest note */
    SS_VEC(size_t) earlier_notes; /* for each note, that of the one before it with its topic and stack */
    ss_map room_notes;  /* likewise the latest that says how much memory is left, by a hash of the device's name */
    bool out_of_memory; /* sticky */
} ss_inquiry;

static inline uint64_t ss_leaking_site_key(const ss_process *process, ss_stack stack, ss_device device)
{
    return ss_hash_pair((uintptr_t)process, ss_map_key(ss_stack_without_label(process, stack), device));
}

/* notes.c */
void ss_inquiry_index_notes(ss_inquiry *inquiry);
ss_sighting ss_inquiry_site_holder(ss_inquiry *inquiry, ss_stack stack);
/* Of the latest holders under `topic`, the one that has grown fastest since the search before, if any has. */
ss_sighting ss_inquiry_growing_holder(ss_inquiry *inquiry, const char *topic, double *per_step);
/* Fills in held_by, held_at_step, dtype and shape. */
void ss_inquiry_name_holder(ss_inquiry *inquiry, const ss_sighting *sighting, int64_t graph_steps, ss_growth *growth);
/* How many steps after the last one the device lasts at this rate, or SS_UNKNOWN. */
int64_t ss_inquiry_steps_left(const ss_inquiry *inquiry, ss_device device, double bytes_per_step);
/* Text that lasts as long as the result; "" when memory runs out. */
const char *ss_inquiry_keep(ss_inquiry *inquiry, const char *text);
#define ss_inquiry_say(inquiry, ...) ss_inquiry_keep(inquiry, ss_arena_printf(&(inquiry)->leaks->arena, __VA_ARGS__))

/* suspects.c: finds them, with their trends. */
void ss_inquiry_find_suspects(ss_inquiry *inquiry);

/* concatenation.c: sets `is_concatenated` in the suspects that follow the batch size. */
void ss_inquiry_find_concatenations(ss_inquiry *inquiry);

/* verdicts.c: gives each its holder and its verdict. */
void ss_inquiry_judge_suspects(ss_inquiry *inquiry);
/* The verdict on steady growth at this rate, given what holds it. */
ss_verdict ss_inquiry_judge_holder(ss_inquiry *inquiry, const ss_sighting *sighting, ss_device device,
                                   double bytes_per_step, const char **reason);

/* refills.c: calls a growing suspect bounded when another shrinks as much. */
void ss_inquiry_excuse_refills(ss_inquiry *inquiry);

/* causes.c: joins suspects that have one cause, and adds them to the result. */
void ss_inquiry_report_suspects(ss_inquiry *inquiry);
/* A growth of this process with nothing known about it yet. */
ss_growth ss_inquiry_new_growth(const ss_inquiry *inquiry, ss_verdict verdict, const char *reason);
/* Takes over its lines. */
void ss_inquiry_add_growth(ss_inquiry *inquiry, ss_growth *growth);
/* Bytes per step of the growth on the host that was already added for a process. */
double ss_inquiry_host_rate(const ss_inquiry *inquiry, const ss_process *process);

/* backward.c: on an accelerator, replaces the line of backward() by the forward lines whose blocks stay. */
void ss_inquiry_charge_forward_lines(ss_inquiry *inquiry, ss_growth *growth);

/* untracked.c: growth of the process and of its workers that tensors do not explain. */
void ss_inquiry_report_untracked(ss_inquiry *inquiry);

#endif
