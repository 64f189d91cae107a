#include "export/devices.h"

#include "base/put.h"

static ss_device_peak *find_peak(ss_device_peaks *peaks, ss_device device)
{
    SS_VEC_EACH (ss_device_peak, peak, peaks)
        if (peak->device == device)
            return peak;
    return ss_vec_push(peaks, (ss_device_peak){device}) ? ss_vec_last(peaks) : NULL;
}

/* With `found`, stops at the first block on the device of the options, or on any when they name none. */
static ss_status scan_peaks(const ss_export_part *part, const ss_export_options *options, ss_device_peaks *peaks,
                            bool *found, ss_error *err)
{
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_MEMORY, &pass, err));
    bool fits = true;
    for (const ss_event *event; fits && !(found && *found) && (event = ss_pass_next(pass));) {
        if (event->kind != SS_EVENT_ALLOC)
            continue;
        ss_device device = event->block.device;
        ss_device_peak *peak = find_peak(peaks, device);
        fits = peak;
        if (peak && ss_pass_live_bytes(pass, device) > peak->bytes)
            *peak = (ss_device_peak){device, ss_pass_live_bytes(pass, device), event->time};
        if (found)
            *found = ss_export_wants_device(options, device);
    }
    SS_TRY(ss_pass_close(pass, err));
    return fits ? SS_OK : ss_fail_nomem(err);
}

ss_status ss_part_peaks(const ss_export_part *part, ss_device_peaks *out, ss_error *err)
{
    return scan_peaks(part, NULL, out, NULL, err);
}

static ss_device fullest_accelerator(const ss_device_peak *peaks, size_t count)
{
    ss_device_peak best = {0};
    for (size_t i = 0; i < count; i++)
        if (peaks[i].device && peaks[i].bytes > best.bytes)
            best = peaks[i];
    return best.device;
}

ss_status ss_part_device(const ss_export *job, const ss_export_part *part, ss_device *out, ss_error *err)
{
    const ss_process *process = part->process;
    *out =
        job->options.has_device ? job->options.device : fullest_accelerator(process->peaks.items, process->peaks.count);
    if (job->options.has_device || process->peaks.count)
        return SS_OK;
    ss_device_peaks peaks = {0};
    ss_status status = ss_part_peaks(part, &peaks, err);
    *out = fullest_accelerator(peaks.items, peaks.count);
    ss_vec_release(&peaks);
    return status;
}

static ss_status fail_for_lack_of_memory(const ss_export *job, const ss_device_peaks *seen, ss_error *err)
{
    if (!seen->count)
        return ss_fail(err, SS_ERR_NO_DATA,
                       "%s holds no allocations; torch.profiler records them with profile_memory=True",
                       job->trace->path);
    ss_buffer names = {0};
    SS_VEC_EACH (ss_device_peak, peak, seen)
        ss_buffer_printf(&names, "%s%s", names.length ? ", " : "", ss_device_name(peak->device).text);
    ss_error_set(err, "%s holds no allocations on %s, only on %s", job->trace->path,
                 ss_device_name(job->options.device).text, ss_buffer_text(&names));
    ss_buffer_release(&names);
    return SS_ERR_NO_DATA;
}

static int last_attempt(const ss_export *job, size_t first)
{
    const ss_process *process = job->parts.items[first].process;
    int last = 0;
    for (size_t i = first; i < job->parts.count; i++) {
        const ss_process *other = job->parts.items[i].process;
        if (other->role != SS_ROLE_RANK || other->rank != process->rank)
            break;
        last = SS_MAX(last, other->attempt);
    }
    return last;
}

static ss_status first_with_memory(const ss_export *job, const ss_export_part **out, ss_error *err)
{
    ss_device_peaks seen = {0};
    ss_status status = SS_OK;
    bool found = false;
    int attempt = 0;
    for (size_t i = 0; status == SS_OK && !found && i < job->parts.count; i++) {
        *out = &job->parts.items[i];
        if (!i || (*out)->process->rank != (*out)[-1].process->rank)
            attempt = last_attempt(job, i);
        if ((*out)->process->attempt >= attempt)
            status = scan_peaks(*out, &job->options, &seen, &found, err);
    }
    if (status == SS_OK && !found)
        status = fail_for_lack_of_memory(job, &seen, err);
    ss_vec_release(&seen);
    return status;
}

ss_status ss_export_check_memory(const ss_export *job, ss_error *err)
{
    const ss_export_part *part;
    return first_with_memory(job, &part, err);
}

ss_status ss_export_single_part(const ss_export *job, const ss_export_part **out, ss_error *err)
{
    SS_TRY(first_with_memory(job, out, err));
    int rank = (*out)->process->rank;
    SS_VEC_EACH (ss_export_part, other, &job->parts)
        if (other->process->role == SS_ROLE_RANK && other->process->rank != rank)
            return ss_trace_add_remark(
                job->trace, err,
                "this format holds one rank, so %s has rank %d; choose with --rank, or put {rank} in the name",
                job->output->name, rank);
    return SS_OK;
}
