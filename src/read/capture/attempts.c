/* A launcher that restarts its workers leaves several attempts in one run. Only the last is kept.
 *
 * torchrun's restart count cannot tell them apart alone. Each node has its own count, and it does not rise when another
 * node fails, joins or leaves. */
#include "base/search.h"
#include "capture/statements.h"
#include "read/capture/family.h"

/* A recorded process that starts workers, or a run's command. */
typedef struct launcher {
    int count;         /* as its latest attempt states it */
    size_t attempt;    /* as they are found here, from 1 */
    ss_time restarted; /* when its latest attempt began; 0 when that is its first */
} launcher;

typedef struct worker {
    ss_member *member;
    ss_name launcher;
    size_t attempt;
} worker;

typedef struct history {
    ss_names launcher_names;
    SS_VEC(launcher) launchers; /* by name */
    SS_VEC(worker) workers;
    ss_map latest_in_slot; /* one more than an index of `workers` */
} history;

/* Whether a launcher started this process for one attempt. Any other process is kept or left out with its parent. */
static bool is_worker(const ss_member *each)
{
    const ss_process *process = each->process;
    if (!each->capture)
        return false;
    if (!each->parent)
        return each->is_rank || each->has_rank_below || ss_process_property(process, "attempt");
    return !ss_properties_agree(process, each->parent->process, "attempt") ||
           !ss_properties_agree(process, each->parent->process, SS_PROPERTY_LAUNCH_ID) ||
           (each->is_rank && !each->parent->rank && ss_capture_number(process, "world_size", 0) > 1);
}

static uint64_t hash_property(uint64_t hash, const ss_process *process, const char *key)
{
    return ss_hash_pair(hash, ss_text_key(ss_property_text(process, key)));
}

/* A key that a worker shares with the worker that replaces it. Under a shell the key includes the command, because a
 * shell may run many commands and retry one. */
static uint64_t slot_of(const ss_member *each, ss_name launcher_name)
{
    const ss_process *process = each->process;
    if (!each->parent)
        return hash_property(hash_property(launcher_name, process, "command"), process, "launch_rank");
    return hash_property(launcher_name, process, ss_process_property(process, "local_rank") ? "local_rank" : "rank");
}

/* torchrun starts a child a second time only for a restart. Under any other launcher, the earlier process must have
 * failed. */
static bool replaces(const ss_member *later, const ss_member *earlier)
{
    if (earlier->liveness == SS_PROCESS_ALIVE || earlier->process->end > later->process->begin)
        return false;
    bool is_torchruns = later->parent && later->process->parent_pid == later->parent->process->pid &&
                        ss_process_property(later->process, SS_PROPERTY_LAUNCH_ID);
    return is_torchruns || !earlier->capture->closed || earlier->capture->uncaught;
}

static bool add_worker(history *self, const ss_family *family, ss_member *each)
{
    const char *above =
        each->parent ? ss_property_text(each->parent->process, "id") : ss_names_text(&family->runs, each->run);
    ss_name name = ss_names_intern_string(&self->launcher_names, above);
    uint64_t *slot = ss_map_put(&self->latest_in_slot, slot_of(each, name));
    if (!slot || !ss_vec_extend(&self->launchers, (size_t)name + 1))
        return false;
    launcher *from = &self->launchers.items[name];
    const worker *before = *slot && self->workers.items ? &self->workers.items[*slot - 1] : NULL;
    if (!from->attempt || each->process->attempt > from->count ||
        (before && before->attempt == from->attempt && replaces(each, before->member))) {
        from->restarted = from->attempt++ ? each->process->begin : 0;
        from->count = each->process->attempt;
    }
    *slot = self->workers.count + 1;
    return ss_vec_push(&self->workers, ((worker){each, name, from->attempt}));
}

/* A lost node never restarts its own workers, so they look like a latest attempt. They are recognised by their times:
 * they began before the failed attempt ended on another node, and ended before that node restarted. */
static void leave_out_lost_nodes(const history *self)
{
    ss_name latest = 0;
    for (ss_name name = 1; name < self->launchers.count; name++)
        if (self->launchers.items[name].restarted > self->launchers.items[latest].restarted)
            latest = name;
    const ss_process *failed = NULL;
    SS_VEC_EACH (const worker, each, &self->workers)
        if (each->launcher == latest && each->member->left_out && (!failed || each->member->process->end > failed->end))
            failed = each->member->process;
    if (!failed || !ss_process_property(failed, SS_PROPERTY_LAUNCH_ID) || ss_stated_world_size(failed) < 2)
        return;
    SS_VEC_EACH (const worker, each, &self->workers) {
        ss_member *member = each->member;
        const ss_process *process = member->process;
        if (member->left_out || member->liveness == SS_PROCESS_ALIVE || process->begin > failed->end ||
            process->end >= self->launchers.items[latest].restarted ||
            !ss_properties_agree(process, failed, SS_PROPERTY_LAUNCH_ID) ||
            !ss_properties_agree(process, failed, SS_PROPERTY_MASTER_PORT))
            continue;
        member->left_out = SS_EARLIER_ATTEMPT;
        if (member->parent && each->launcher != latest)
            member->parent->left_out = SS_EARLIER_ATTEMPT;
    }
}

void ss_leave_out_earlier_attempts(ss_family *family)
{
    history self = {0};
    bool fits = true;
    SS_VEC_EACH (ss_member, each, &family->members)
        fits = fits && (!is_worker(each) || add_worker(&self, family, each));
    if (fits && self.launchers.items) {
        SS_VEC_EACH (const worker, each, &self.workers)
            if (each->attempt < self.launchers.items[each->launcher].attempt)
                each->member->left_out = SS_EARLIER_ATTEMPT;
        leave_out_lost_nodes(&self);
    }
    SS_VEC_EACH (ss_member, each, &family->members)
        if (each->parent && each->parent->left_out)
            each->left_out = each->parent->left_out;
    family->out_of_memory |= !fits || self.launcher_names.out_of_memory;
    ss_names_release(&self.launcher_names);
    ss_vec_release(&self.launchers);
    ss_vec_release(&self.workers);
    ss_map_release(&self.latest_in_slot);
}
