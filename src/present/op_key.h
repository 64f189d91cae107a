/* op_key.h - shows which operator, module, line, shapes or stack a row is about. `by` is a set of SS_BY_ bits. */
#ifndef SS_PRESENT_OP_KEY_H
#define SS_PRESENT_OP_KEY_H

#include "analyze/ops.h"
#include "base/json.h"
#include "present/table.h"

/* Always writes `name`: the operator, else the module, else file:line. */
void ss_write_op_key(ss_json *json, const ss_names *names, const ss_op_key *key, unsigned by);
/* An object with the key and the figures. */
void ss_write_op_row(ss_json *json, const ss_ops *ops, unsigned by, const ss_op_row *row);
/* One cell for each bit, in the order name, module, line, shapes, stack. */
void ss_add_op_key_cells(ss_table *table, const ss_names *names, const ss_op_key *key, unsigned by);
/* Single calls repeat few stacks, so their rows have only a `stack_id`, which this table explains. */
ss_status ss_write_call_stacks(ss_json *json, const ss_ops *ops, ss_error *err);

#endif
