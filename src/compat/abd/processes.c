#include "compat/abd/processes.h"

#include "render/json.h"

/* The latest process that had a pid. */
struct dps_abd_tracked {
    char *name, *cmdline;
};

static bool set_text(char **field, const char *text)
{
    if (*field && !strcmp(*field, text))
        return true;
    free(*field);
    *field = strdup(text);
    return *field;
}

/* A process's note may be gone before its last reading, so its command line is kept. */
static const struct dps_abd_tracked *track(struct dps_abd_processes *processes,
                                           const struct dps_row *row, bool is_new)
{
    const struct dps_table *table = processes->intervals.table;
    struct dps_abd_tracked *tracked =
        dps_map_add(&processes->by_pid, dps_slice_of(dps_label_of(table, row, "pid")),
                    (struct dps_abd_tracked){ 0 });
    if (!tracked)
        return NULL;
    const struct dps_note_index *notes = &processes->notes;
    const struct dps_row *const *note;
    if (dps_note_index_find(notes, row, &note)) {
        if (!set_text(&tracked->cmdline, dps_label_of(notes->table, *note, "cmdline")))
            return NULL;
    } else if (is_new) {
        free(tracked->cmdline);
        tracked->cmdline = NULL;
    }
    return set_text(&tracked->name, dps_label_of(table, row, "name")) ? tracked : NULL;
}

static void put_process(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_abd_processes *processes = owner;
    const struct dps_table *table = processes->intervals.table;
    const struct dps_row *row = ((struct dps_row_state *)state)->row;
    const uint64_t *raw = interval->raw, present = interval->present;
    if (!present)
        return;
    const struct dps_abd_tracked *tracked = track(processes, row, interval->is_first);
    struct dps_abd_spread *spread =
        tracked ? dps_map_add(&processes->by_name, dps_slice_of(tracked->name),
                              (struct dps_abd_spread){ 0 })
                : NULL;
    if (!spread) {
        processes->intervals.failed = true;
        return;
    }

    struct dps_buf *buf = processes->records;
    double rss_bytes = dps_metrics_sum(table, raw, present & processes->rss);
    dps_abd_put_id(buf, "pid", dps_label_of(table, row, "pid"));
    dps_json_string(buf, "name", tracked->name);
    dps_json_string(buf, "cmdline", tracked->cmdline);
    dps_json_double(buf, "cpu_percent",
                    dps_abd_usage_step(state, interval, processes->cpu, 0, spread));
    dps_json_double(buf, "memory_rss_mb", rss_bytes / DPS_ABD_MIB);
    dps_json_double(buf, "memory_vms_mb",
                    dps_metrics_sum(table, raw, present & processes->vms) / DPS_ABD_MIB);
    dps_json_double(buf, "memory_percent", dps_abd_percent_of(rss_bytes, processes->memory_bytes));
    dps_abd_put_count(buf, "io_read_bytes", raw, present & processes->read);
    dps_abd_put_count(buf, "io_write_bytes", raw, present & processes->written);
    dps_abd_put_count(buf, "num_fds", raw, present & processes->fds);
    dps_abd_put_count(buf, "num_threads", raw, present & processes->threads);
    dps_buf_putc(buf, '\n');
}

bool dps_abd_processes_add(struct dps_abd_processes *processes, const struct dps_frame *frame,
                           const struct dps_block *block, int64_t start_ns, struct dps_buf *records)
{
    static const struct dps_interval_consumer consumer = { .take = put_process };
    processes->records = records;
    processes->cpu = dps_metrics_named(block->table, "process.cpu_ns");
    processes->rss = dps_metrics_named(block->table, "process.rss_bytes");
    processes->vms = dps_metrics_named(block->table, "process.vms_bytes");
    processes->read = dps_metrics_named(block->table, "process.read_bytes");
    processes->written = dps_metrics_named(block->table, "process.write_bytes");
    processes->fds = dps_metrics_named(block->table, "process.fds");
    processes->threads = dps_metrics_named(block->table, "process.threads");
    return dps_note_index_follow(&processes->notes, dps_abd_block(frame, "process.info")) &&
           dps_abd_follow(&processes->intervals, &consumer, start_ns, frame, block) &&
           !records->failed;
}

static void open_member(struct dps_buf *buf, struct dps_slice key)
{
    dps_json_slice(buf, NULL, key);
    dps_buf_puts(buf, ":{");
}

void dps_abd_processes_put_tracked(const struct dps_abd_processes *processes, struct dps_buf *buf)
{
    dps_json_open(buf, "tracked_processes", '{');
    for (size_t i = 0; i < processes->by_pid.n; i++) {
        open_member(buf, processes->by_pid.keys.keys.at[i]);
        dps_json_string(buf, "name", processes->by_pid.at[i].name);
        dps_json_string(buf, "cmdline", processes->by_pid.at[i].cmdline);
        dps_json_close(buf, '}');
    }
    dps_json_close(buf, '}');
}

void dps_abd_processes_put_summary(const struct dps_abd_processes *processes, struct dps_buf *buf)
{
    dps_json_open(buf, "processes", '{');
    for (size_t i = 0; i < processes->by_name.n; i++) {
        open_member(buf, processes->by_name.keys.keys.at[i]);
        dps_abd_spread_put(buf, &processes->by_name.at[i], "cpu_avg", "cpu_max", NULL);
        dps_json_u64(buf, "samples", processes->by_name.at[i].n);
        dps_json_close(buf, '}');
    }
    dps_json_close(buf, '}');
}

void dps_abd_processes_free(struct dps_abd_processes *processes)
{
    DPS_EACH (tracked, &processes->by_pid) {
        free(tracked->name);
        free(tracked->cmdline);
    }
    dps_map_free(&processes->by_pid);
    dps_map_free(&processes->by_name);
    dps_note_index_free(&processes->notes);
    dps_intervals_free(&processes->intervals);
}
