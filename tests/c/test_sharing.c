#include "check.h"
#include "model/trace.h"

static ss_name name_of(ss_process *process, const char *text)
{
    return ss_process_intern(process, text, strlen(text));
}

static ss_stack line_of(ss_process *process, uint32_t line)
{
    return ss_process_intern_frame(process, (ss_frame){.file = name_of(process, "train.py"), .line = line});
}

static ss_process *worker(ss_common_parts *parts, const char *pid, uint32_t line)
{
    ss_process *process = ss_process_create();
    CHECK(process);
    ss_process_set_property(process, "torch", "2.6");
    ss_process_set_property(process, "pid", pid);
    line_of(process, line);
    ss_process_share(process, parts);
    return process;
}

int main(void)
{
    ss_common_parts *parts = ss_common_parts_create();
    CHECK(parts);
    ss_process *first = worker(parts, "1", 10);
    ss_process *twin = worker(parts, "2", 10);
    ss_process *other = worker(parts, "3", 11);
    ss_common_parts_release(parts);
    CHECK(ss_process_property(first, "torch") == ss_process_property(other, "torch"));
    CHECK_TEXT(ss_process_property(twin, "pid"), "2");
    CHECK(first->names.entries.items == other->names.entries.items);
    CHECK_EQUAL(ss_stack_frame(other, 1)->line, 11);

    CHECK_EQUAL(name_of(first, "train.py"), 1);
    CHECK(first->borrows_tables);
    CHECK_EQUAL(name_of(first, "new"), 2);
    CHECK_EQUAL(line_of(first, 10), 1);
    CHECK_EQUAL(line_of(first, 12), 2);
    CHECK_EQUAL(ss_names_find(&twin->names, "new", 3), 0);
    CHECK(!ss_stack_frame(twin, 2));

    ss_process_destroy(first);
    ss_process_destroy(other);
    CHECK_TEXT(ss_text(twin, ss_stack_frame(twin, 1)->file), "train.py");
    CHECK_EQUAL(ss_process_check(twin, NULL), SS_OK);
    ss_process_destroy(twin);
    return 0;
}
