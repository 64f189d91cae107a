/* mstx.h - makes the recorder the mstx tool of the programs that this process starts. */
#ifndef SS_LAUNCH_MSTX_H
#define SS_LAUNCH_MSTX_H

/* Leaves the environment alone when another tool is attached, or with STEPSCOPE_MSTX=0. */
void ss_arrange_mstx(void);

#endif
