#include "export/perfetto/samples.h"

/* Stacks differ without end, so past this the sequence forgets them all and starts afresh. */
#define MAX_INTERNED_BYTES ((size_t)2 << 20)
#define ENTRY_BYTES 40

static void forget(struct dps_pf_samples *samples)
{
    dps_intern_free(&samples->functions);
    dps_intern_free(&samples->paths);
    dps_intern_free(&samples->mappings);
    dps_intern_free(&samples->frames);
    dps_intern_free(&samples->stacks);
    samples->n_bytes = 0;
}

void dps_pf_samples_free(struct dps_pf_samples *samples)
{
    forget(samples);
    dps_array_free(&samples->frame_iids);
    dps_map_free(&samples->sampled_ns);
}

static void restart(struct dps_pf_samples *samples, struct dps_pf_trace *trace)
{
    forget(samples);
    struct dps_perfetto_packet packet = dps_pf_open_defaults(trace, DPS_SEQUENCE_SAMPLES);
    size_t defaults = dps_pb_open(trace->out, DEFAULTS_PERF_SAMPLE);
    size_t timebase = dps_pb_open(trace->out, SAMPLE_DEFAULTS_TIMEBASE);
    dps_pb_text(trace->out, TIMEBASE_NAME, "sampled time (ns)");
    dps_pb_close(trace->out, timebase);
    dps_pb_close(trace->out, defaults);
    dps_pf_close(trace, packet);
}

/* An interned message that is being written. */
struct interned_entry {
    struct dps_perfetto_packet packet;
    size_t start;
};

static struct interned_entry open_entry(struct dps_pf_trace *trace, unsigned field, uint32_t iid)
{
    struct interned_entry entry = { dps_pf_open(trace, DPS_SEQUENCE_SAMPLES, NEEDS_STATE,
                                                trace->start_ns, PACKET_INTERNED_DATA) };
    entry.start = dps_pb_open(trace->out, field);
    dps_pb_uint(trace->out, ENTRY_IID, iid);
    return entry;
}

static void close_entry(struct dps_pf_samples *samples, struct dps_pf_trace *trace,
                        struct interned_entry entry)
{
    samples->n_bytes += ENTRY_BYTES + 2 * (trace->out->len - entry.start);
    dps_pb_close(trace->out, entry.start);
    dps_pf_close(trace, entry.packet);
}

static uint32_t intern_mapping(struct dps_pf_samples *samples, struct dps_pf_trace *trace,
                               const char *path)
{
    bool is_new;
    uint32_t iid = dps_pf_intern(trace, &samples->mappings, dps_slice_of(path), &is_new);
    if (!is_new)
        return iid;
    /* Perfetto puts a slash before each part of a path. */
    uint32_t path_iid = dps_pf_intern_text(trace, &samples->paths, DPS_SEQUENCE_SAMPLES,
                                           INTERNED_MAPPING_PATH, path + (*path == '/'));
    struct interned_entry entry = open_entry(trace, INTERNED_MAPPING, iid);
    dps_pb_uint(trace->out, MAPPING_PATH_IID, path_iid);
    close_entry(samples, trace, entry);
    return iid;
}

static uint32_t intern_frame(struct dps_pf_samples *samples, struct dps_pf_trace *trace,
                             const struct dps_pf_frame *frame)
{
    struct {
        uint32_t function, mapping;
        uint64_t offset;
    } key = { .offset = frame->offset };
    key.function =
        dps_pf_intern_text(trace, &samples->functions, DPS_SEQUENCE_SAMPLES, INTERNED_FUNCTION_NAME,
                           dps_stack_frame_name(&trace->name, frame->function, frame->module));
    key.mapping = intern_mapping(samples, trace, frame->module);
    bool is_new;
    uint32_t iid = dps_pf_intern(trace, &samples->frames, DPS_BYTES_OF(key), &is_new);
    if (!is_new)
        return iid;
    struct interned_entry entry = open_entry(trace, INTERNED_FRAME, iid);
    dps_pb_uint(trace->out, FRAME_FUNCTION_IID, key.function);
    dps_pb_uint(trace->out, FRAME_MAPPING_IID, key.mapping);
    dps_pb_uint(trace->out, FRAME_OFFSET, key.offset);
    close_entry(samples, trace, entry);
    return iid;
}

static uint32_t intern_stack(struct dps_pf_samples *samples, struct dps_pf_trace *trace,
                             const struct dps_pf_frame *frames, size_t n_frames)
{
    if (!dps_array_reserve(&samples->frame_iids, n_frames)) {
        trace->out->failed = true;
        return 0;
    }
    uint32_t *iids = samples->frame_iids.at;
    for (size_t i = 0; i < n_frames; i++)
        iids[i] = intern_frame(samples, trace, &frames[n_frames - 1 - i]);
    bool is_new;
    struct dps_slice key = { (const char *)iids, n_frames * sizeof *iids };
    uint32_t iid = dps_pf_intern(trace, &samples->stacks, key, &is_new);
    if (!is_new)
        return iid;
    struct interned_entry entry = open_entry(trace, INTERNED_CALLSTACK, iid);
    for (size_t i = 0; i < n_frames; i++)
        dps_pb_uint(trace->out, CALLSTACK_FRAME_IID, iids[i]);
    close_entry(samples, trace, entry);
    return iid;
}

void dps_pf_samples_add(struct dps_pf_samples *samples, struct dps_pf_trace *trace, int64_t time_ns,
                        const struct dps_stack_event *stack, const struct dps_pf_frame *frames,
                        size_t n_frames)
{
    if (!samples->n_bytes || samples->n_bytes > MAX_INTERNED_BYTES)
        restart(samples, trace);
    uint32_t iid = intern_stack(samples, trace, frames, n_frames);

    /* Perfetto makes a counter track for each CPU from the timebase counts of the samples. */
    uint64_t *sampled_ns = dps_map_add(&samples->sampled_ns, DPS_BYTES_OF(stack->cpu), 0);
    trace->out->failed |= !sampled_ns;

    struct dps_perfetto_packet packet =
        dps_pf_open(trace, DPS_SEQUENCE_SAMPLES, NEEDS_STATE, time_ns, PACKET_PERF_SAMPLE);
    dps_pb_uint(trace->out, SAMPLE_CPU, stack->cpu);
    dps_pb_uint(trace->out, SAMPLE_PID, stack->pid);
    dps_pb_uint(trace->out, SAMPLE_TID, stack->tid);
    dps_pb_uint(trace->out, SAMPLE_CALLSTACK_IID, iid);
    dps_pb_uint(trace->out, SAMPLE_CPU_MODE,
                strcmp(frames->module, "[kernel]") ? MODE_USER : MODE_KERNEL);
    dps_pb_uint(trace->out, SAMPLE_TIMEBASE_COUNT,
                sampled_ns ? *sampled_ns += stack->period_ns : 0);
    dps_pf_close(trace, packet);
}
