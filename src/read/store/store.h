/* store.h - takes a foreign trace's records in any order, and serves them to cursors as time-ordered events.
 *
 * Records beyond the memory budget are sorted and spilled to a temporary file that has no name. Records of the same
 * time come longest range first, and otherwise as they were added. Failure is sticky: add freely, then check once. */
#ifndef SS_READ_STORE_STORE_H
#define SS_READ_STORE_STORE_H

#include "model/process.h"
#include "read/store/record.h"

typedef struct ss_store ss_store;

/* Becomes the process's source; the process owns it. NULL when memory runs out. `budget` is in bytes. */
ss_store *ss_store_create(ss_process *process, size_t budget);
/* A store that only sorts, for visiting. The caller destroys it, which accepts NULL. */
ss_store *ss_store_create_sorter(size_t budget);
void ss_store_destroy(ss_store *store);

void ss_store_add(ss_store *store, const ss_record *record);
/* Adds an instant that comes just before `other`, an instant that was seen in a visit. */
void ss_store_add_before(ss_store *store, const ss_record *record, const ss_record *other);
/* Copies the detail and all that it points to. Equal details get the same number; 0 after a failure. */
uint32_t ss_store_detail(ss_store *store, const ss_detail *detail);
/* Details stay in memory, outside the budget. */
size_t ss_store_detail_bytes(const ss_store *store);
/* NULL for 0. Valid as long as the store. */
const ss_detail *ss_store_find_detail(const ss_store *store, uint32_t number);

/* Shows every record in order. The visitor may change anything but `time` and `range.end`, and must not add. A sorter
 * may forget the changes. After a failure the store can only be destroyed. */
typedef void (*ss_record_visitor)(void *context, ss_record *record);
ss_status ss_store_visit(ss_store *store, ss_record_visitor visit, void *context, ss_error *err);

/* Call after the last add. Sets the process's `begin` and `end`, and reports any earlier failure. */
ss_status ss_store_finish(ss_store *store, ss_error *err);
/* Events will be `offset` later than their records, for a file that states its base last. Call before finishing. */
void ss_store_shift(ss_store *store, ss_time offset);

#endif
