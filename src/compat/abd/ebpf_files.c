#include "compat/abd/ebpf_files.h"

#include <math.h>

#include "render/json.h"

/* A counter's increase since the baseline. */
struct growth {
    bool has_base, is_known;
    uint64_t base, total;
};

struct dps_abd_program {
    struct dps_row *row;
    const struct dps_table *table;
    struct growth ns, runs;
};

void dps_abd_ebpf_free(struct dps_abd_ebpf *ebpf)
{
    DPS_EACH (program, &ebpf->programs)
        dps_row_unref(program->row);
    dps_map_free(&ebpf->programs);
    dps_intern_free(&ebpf->names);
    dps_note_index_free(&ebpf->holders);
    dps_intervals_free(&ebpf->intervals);
    dps_zeros_free(&ebpf->zeros);
}

static const char *label_of(const struct dps_abd_program *program, const char *name)
{
    return dps_label_of(program->table, program->row, name);
}

/* Returns NULL if memory ran out. */
static struct dps_abd_program *find_program(struct dps_abd_ebpf *ebpf, struct dps_row *row)
{
    const struct dps_table *table = ebpf->table;
    if (dps_intern(&ebpf->names, dps_slice_of(dps_label_of(table, row, "name"))) == DPS_NO_ID)
        return NULL;
    return dps_map_add(&ebpf->programs, dps_slice_of(dps_label_of(table, row, "id")),
                       (struct dps_abd_program){ .row = dps_row_ref(row), .table = table });
}

static void grow(struct growth *growth, const struct dps_interval *interval, uint64_t mask)
{
    DPS_EACH_BIT (metric, mask & interval->present) {
        bool is_known = interval->known & DPS_BIT(metric);
        if (!growth->has_base)
            growth->base = is_known ? 0 : interval->raw[metric];
        growth->has_base = true;
        growth->is_known |= is_known;
        dps_total_add(&growth->total, is_known ? interval->increase[metric] : 0);
    }
}

static void put_holders(const struct dps_note_index *holders, const struct dps_row *row,
                        struct dps_buf *buf)
{
    if (!holders->table) {
        dps_json_null(buf, "pids");
        return;
    }
    dps_json_open(buf, "pids", '[');
    const struct dps_row *const *note;
    for (size_t n = dps_note_index_find(holders, row, &note); n; n--, note++) {
        dps_json_open(buf, NULL, '{');
        dps_abd_put_id(buf, "pid", dps_label_of(holders->table, *note, "pid"));
        dps_json_string(buf, "comm", dps_label_of(holders->table, *note, "holder"));
        dps_json_close(buf, '}');
    }
    dps_json_close(buf, ']');
}

static void put_program(struct dps_abd_ebpf *ebpf, const struct dps_abd_program *program,
                        const uint64_t *raw, uint64_t present)
{
    uint64_t ns = present & ebpf->ns, runs = present & ebpf->runs;
    struct dps_buf *buf = &ebpf->folder->files[DPS_ABD_FILE_EBPF].buf;
    dps_json_open(buf, NULL, '{');
    dps_abd_put_id(buf, "id", label_of(program, "id"));
    dps_json_string(buf, "name", label_of(program, "name"));
    dps_json_string(buf, "type", label_of(program, "type"));
    dps_abd_put_count(buf, "run_time_ns", raw, ns);
    dps_abd_put_count(buf, "run_cnt", raw, runs);
    dps_json_sum(buf, "delta_run_time_ns", program->ns.total, ns);
    dps_json_double(buf, "avg_time_per_run_ns",
                    dps_metrics_sum(ebpf->table, raw, ns) /
                        dps_metrics_sum(ebpf->table, raw, runs));
    put_holders(&ebpf->holders, program->row, buf);
    dps_json_close(buf, '}');
}

static void take_interval(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_abd_ebpf *ebpf = owner;
    if (!interval->present)
        return;
    struct dps_abd_program *program = find_program(ebpf, ((struct dps_row_state *)state)->row);
    if (!program) {
        ebpf->intervals.failed = true;
        return;
    }
    grow(&program->ns, interval, ebpf->ns);
    grow(&program->runs, interval, ebpf->runs);
    put_program(ebpf, program, interval->raw, interval->present);
}

/* ABD's analyser takes a program's largest reading minus its smallest.  So a sample is left open
 * until the next, and ends with the zeros of the programs that were loaded in between. */
static bool end_sample(struct dps_abd_ebpf *ebpf, const struct dps_block *next)
{
    static const uint64_t zeros[DPS_MAX_METRICS];
    DPS_EACH (zero, &ebpf->zeros.found) {
        if (zero->block != next || zero->time_ns < ebpf->span.end_ns)
            continue;
        const struct dps_abd_program *program = find_program(ebpf, dps_zero_row(zero));
        if (!program)
            return false;
        put_program(ebpf, program, zeros, zero->counters);
    }
    dps_buf_puts(&ebpf->folder->files[DPS_ABD_FILE_EBPF].buf, "]}");
    return true;
}

int dps_abd_ebpf_add(struct dps_abd_ebpf *ebpf, const struct dps_frame *frame,
                     struct dps_error *err)
{
    if (!dps_slice_starts(dps_slice_of(frame->source), "bpf"))
        return 0;
    if (!dps_note_index_follow(&ebpf->holders, dps_abd_block(frame, "bpf.holder_info")))
        return dps_no_memory(err);
    const struct dps_block *block = dps_abd_block(frame, "bpf.run_ns");
    if (!block)
        return 0;
    ebpf->table = block->table;
    ebpf->ns = dps_metrics_named(block->table, "bpf.run_ns");
    ebpf->runs = dps_metrics_named(block->table, "bpf.runs");
    if (!dps_zeros_find(&ebpf->zeros, frame) || (ebpf->n_samples && !end_sample(ebpf, block)))
        return dps_no_memory(err);
    struct dps_abd_folder *folder = ebpf->folder;
    int rc = ebpf->n_samples++ ? 0 : dps_abd_folder_open(folder, DPS_ABD_FILE_EBPF, err);
    if (rc || (rc = dps_abd_folder_next(folder, DPS_ABD_FILE_EBPF, err)))
        return rc;
    dps_span_include(&ebpf->span, frame);
    ebpf->interval_ns = frame->period_ns;

    struct dps_buf *buf = &folder->files[DPS_ABD_FILE_EBPF].buf;
    dps_abd_put_seconds(buf, "timestamp", dps_frame_unix_ns(frame));
    dps_abd_put_seconds(buf, "relative_time", frame->time_ns - folder->span.start_ns);
    dps_json_open(buf, "programs", '[');
    static const struct dps_interval_consumer consumer = { .take = take_interval };
    return dps_abd_follow(&ebpf->intervals, &consumer, ebpf->span.start_ns, frame, block)
               ? 0
               : dps_no_memory(err);
}

static void put_metadata(const struct dps_abd_ebpf *ebpf, struct dps_buf *buf)
{
    const struct dps_span *span = &ebpf->folder->span;
    dps_json_open(buf, "metadata", '{');
    dps_abd_put_seconds(buf, "start_time", span->start_unix_ns);
    dps_abd_put_seconds(buf, "end_time", span->end_unix_ns);
    dps_abd_put_seconds(buf, "sample_interval", ebpf->interval_ns);
    dps_json_u64(buf, "total_samples", ebpf->n_samples);
    dps_json_open(buf, "target_programs", '[');
    DPS_EACH (name, &ebpf->names.keys)
        dps_json_slice(buf, NULL, *name);
    dps_json_close(buf, ']');
    dps_json_open(buf, "program_baselines", '{');
    DPS_EACH (program, &ebpf->programs) {
        if (program->ns.has_base)
            dps_json_u64(buf, label_of(program, "id"), program->ns.base);
    }
    dps_buf_puts(buf, "}}");
}

static void put_summary(const struct dps_abd_ebpf *ebpf, const struct dps_abd_program *program,
                        struct dps_buf *buf)
{
    double ns = program->ns.is_known ? (double)program->ns.total : NAN;
    double ns_per_second = ns * 1e9 / (double)(ebpf->span.end_ns - ebpf->span.start_ns);
    dps_json_open(buf, label_of(program, "id"), '{');
    dps_json_string(buf, "name", label_of(program, "name"));
    dps_json_string(buf, "type", label_of(program, "type"));
    dps_json_sum(buf, "total_cpu_time_ns", program->ns.total, program->ns.is_known);
    dps_json_sum(buf, "total_run_count", program->runs.total, program->runs.is_known);
    dps_json_double(buf, "avg_time_per_run_ns", ns / (double)program->runs.total);
    dps_json_double(buf, "cpu_time_rate_ns_per_sec", ns_per_second);
    dps_json_double(buf, "cpu_utilization_percent", ns_per_second / 1e7);
    dps_json_close(buf, '}');
}

int dps_abd_ebpf_finish(struct dps_abd_ebpf *ebpf, struct dps_error *err)
{
    if (!ebpf->n_samples)
        return 0;
    struct dps_buf *buf = &ebpf->folder->files[DPS_ABD_FILE_EBPF].buf;
    dps_buf_puts(buf, "]}\n]");
    put_metadata(ebpf, buf);

    int rc = dps_abd_folder_open(ebpf->folder, DPS_ABD_FILE_EBPF_SUMMARY, err);
    if (rc)
        return rc;
    buf = &ebpf->folder->files[DPS_ABD_FILE_EBPF_SUMMARY].buf;
    put_metadata(ebpf, buf);
    dps_json_open(buf, "program_summaries", '{');
    DPS_EACH (program, &ebpf->programs)
        put_summary(ebpf, program, buf);
    dps_json_close(buf, '}');
    return 0;
}
