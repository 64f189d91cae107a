/* Which ranks in a folder are one job, by the time between them. */
#include "check.h"
#include "read/capture/family.h"

/* Rank 1 runs for a second, and rank 0 begins so many seconds after its end. Neither joins a process group. */
static bool are_one_job(int64_t pause_s)
{
    const ss_time second = 1000000000;
    ss_family family = {0};
    for (int i = 0; i < 2; i++) {
        ss_process *process = ss_process_create();
        const char *rank = i ? "0" : "1";
        process->begin = (1 + i * (1 + pause_s)) * second;
        process->end = process->begin + second;
        ss_process_set_property(process, "launch_rank", rank);
        ss_process_set_property(process, "launch_world_size", "2");
        ss_member member = {.process = process, .run = ss_names_intern_string(&family.runs, rank), .is_rank = true};
        member.liveness = SS_PROCESS_GONE;
        CHECK(ss_vec_push(&family.members, member));
    }
    ss_leave_out_other_jobs(&family, 0, false);
    CHECK_EQUAL(family.members.items[1].left_out, SS_KEPT);
    bool is_kept = family.members.items[0].left_out == SS_KEPT;
    SS_VEC_EACH (ss_member, each, &family.members)
        ss_process_destroy(each->process);
    ss_vec_release(&family.members);
    ss_names_release(&family.runs);
    return is_kept;
}

int main(void)
{
    CHECK(are_one_job(10));
    CHECK(!are_one_job(600));
    return 0;
}
