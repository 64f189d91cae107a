/* other_tool.h - the tool that mstx would have attached in our place, such as CANN's profiling library.
 *
 * mstx attaches only one tool, so we attach the other one to tables of our own and pass every call on. */
#ifndef SS_PROBES_MSTX_OTHER_TOOL_H
#define SS_PROBES_MSTX_OTHER_TOOL_H

#include "probes/mstx/interface.h"

/* Looks where mstx would for the library that holds `get_table`: among the global symbols and in its dependencies. */
void ss_mstx_find_other_tool_for(ss_mstx_get_table get_table);
/* Looks again if a library has been loaded since. That waits for the loader, so do not call it under an allocator's
 * lock. */
void ss_mstx_find_other_tool(void);
/* Never NULL. Any of its functions may be, and all are while there is no other tool. */
const ss_mstx_tool *ss_mstx_other_tool(void);

#endif
