/* devices.h - which process and which device the formats that describe memory are about. */
#ifndef SS_EXPORT_DEVICES_H
#define SS_EXPORT_DEVICES_H

#include "export/export.h"

typedef SS_VEC(ss_device_peak) ss_device_peaks;

/* One entry for each device that has blocks in the part. Release *out whatever the status. */
ss_status ss_part_peaks(const ss_export_part *part, ss_device_peaks *out, ss_error *err);
/* The device of the options; else the accelerator that held most; else the CPU. */
ss_status ss_part_device(const ss_export *job, const ss_export_part *part, ss_device *out, ss_error *err);

/* Fails, naming the devices recorded, unless some part has blocks; on the device of the options, if they name one. */
ss_status ss_export_check_memory(const ss_export *job, ss_error *err);
/* For a format that holds one process. It chooses the last attempt of the lowest rank that has such blocks, and adds a
 * remark when other ranks are left out. */
ss_status ss_export_single_part(const ss_export *job, const ss_export_part **out, ss_error *err);

static inline bool ss_changes_memory(const ss_event *event, ss_device device)
{
    return (event->kind == SS_EVENT_ALLOC || event->kind == SS_EVENT_FREE) && event->block.device == device &&
           event->block.origin != SS_ORIGIN_SEGMENT;
}

/* At its ALLOC: the block was not seen to be allocated. */
static inline bool ss_block_was_there(const ss_block *block)
{
    return (block->flags & SS_BLOCK_RESUMED) || block->origin == SS_ORIGIN_EARLIER;
}

#endif
