#include "compat/abd/processes.h"

#include <math.h>

#include "render/json.h"

/* The latest process that had a pid. */
struct dps_abd_tracked {
    char *name, *cmdline;
};

struct process {
    struct dps_row_state member;
    struct dps_abd_usage usage;
};

struct masks {
    uint64_t cpu, rss, vms, read, written, fds, threads;
};

static void process_joined(void *context, struct dps_row_state *member)
{
    const struct dps_abd_processes *processes = context;
    int64_t born_ns = member->row->born_ns;
    if (dps_row_born_since(member->row, processes->start_ns))
        ((struct process *)member)->usage = (struct dps_abd_usage){ .has_base = true,
                                                                    .elapsed_ns = (uint64_t)born_ns,
                                                                    .time_ns = born_ns };
}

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
    const struct dps_table *table = processes->row_map.table;
    uint32_t id = dps_intern(&processes->pids, dps_slice_of(dps_label_of(table, row, "pid")));
    if (id == DPS_NO_ID || (id == processes->by_pid.n &&
                            !dps_array_push(&processes->by_pid, (struct dps_abd_tracked){ 0 })))
        return NULL;
    struct dps_abd_tracked *tracked = &processes->by_pid.at[id];
    const struct dps_abd_notes *notes = &processes->notes;
    size_t note;
    if (dps_abd_notes_find(notes, row, &note)) {
        if (!set_text(&tracked->cmdline,
                      dps_label_of(notes->table, notes->rows.at[note], "cmdline")))
            return NULL;
    } else if (is_new) {
        free(tracked->cmdline);
        tracked->cmdline = NULL;
    }
    return set_text(&tracked->name, dps_label_of(table, row, "name")) ? tracked : NULL;
}

static bool add_to_name(struct dps_abd_processes *processes, const char *name,
                        struct dps_abd_percent cpu)
{
    uint32_t id = dps_intern(&processes->names, dps_slice_of(name));
    if (id == DPS_NO_ID || (id == processes->by_name.n &&
                            !dps_array_push(&processes->by_name, (struct dps_abd_spread){ 0 })))
        return false;
    dps_abd_spread_add(&processes->by_name.at[id], cpu.value, (double)cpu.covered_ns);
    return true;
}

static void put_levels(struct dps_buf *buf, const struct dps_table *table,
                       const struct dps_values *values, const struct masks *masks,
                       double memory_bytes)
{
    double rss_bytes = dps_abd_level(table, values, masks->rss);
    dps_json_double(buf, "memory_rss_mb", rss_bytes / DPS_ABD_MIB);
    dps_json_double(buf, "memory_vms_mb", dps_abd_level(table, values, masks->vms) / DPS_ABD_MIB);
    dps_json_double(buf, "memory_percent", dps_abd_percent_of(rss_bytes, memory_bytes));
    dps_abd_put_count(buf, "io_read_bytes", values, masks->read);
    dps_abd_put_count(buf, "io_write_bytes", values, masks->written);
    dps_abd_put_count(buf, "num_fds", values, masks->fds);
    dps_abd_put_count(buf, "num_threads", values, masks->threads);
}

static bool follow(struct dps_abd_processes *processes, const struct dps_frame *frame,
                   const struct dps_block *block)
{
    if (processes->row_map.table != block->table) {
        dps_row_map_free(&processes->row_map);
        processes->row_map = (struct dps_row_map){ .table = block->table };
    }
    struct dps_row_map_hooks hooks = { sizeof(struct process), process_joined, NULL, processes };
    return dps_abd_notes_follow(&processes->notes, dps_abd_block(frame, "process.info")) &&
           dps_row_map_follow(&processes->row_map, block, &hooks);
}

bool dps_abd_processes_add(struct dps_abd_processes *processes, const struct dps_frame *frame,
                           const struct dps_block *block, double memory_bytes,
                           struct dps_buf *records)
{
    if (!follow(processes, frame, block))
        return false;
    const struct dps_table *table = block->table;
    const struct masks masks = {
        dps_abd_mask(table, "process.cpu_ns"),      dps_abd_mask(table, "process.rss_bytes"),
        dps_abd_mask(table, "process.vms_bytes"),   dps_abd_mask(table, "process.read_bytes"),
        dps_abd_mask(table, "process.write_bytes"), dps_abd_mask(table, "process.fds"),
        dps_abd_mask(table, "process.threads"),
    };
    for (size_t i = 0; i < block->rows.n; i++) {
        struct process *process = (struct process *)processes->row_map.members.at[i];
        const struct dps_values *values = dps_block_at(block, i);
        if (!values->present)
            continue;
        const struct dps_row *row = block->rows.at[i];
        bool is_new = !process->usage.has_base || process->usage.time_ns == row->born_ns;
        const struct dps_abd_tracked *tracked = track(processes, row, is_new);
        struct dps_abd_percent cpu = { NAN };
        uint64_t cpu_ns;
        if (dps_abd_count(values, masks.cpu, &cpu_ns))
            cpu = dps_abd_usage_step(&process->usage, cpu_ns, (uint64_t)frame->time_ns,
                                     dps_table_first(table, masks.cpu), frame);
        if (!tracked || !add_to_name(processes, tracked->name, cpu))
            return false;
        dps_abd_put_id(records, "pid", dps_label_of(table, row, "pid"));
        dps_json_string(records, "name", tracked->name);
        dps_json_string(records, "cmdline", tracked->cmdline);
        dps_json_double(records, "cpu_percent", cpu.value);
        put_levels(records, table, values, &masks, memory_bytes);
        dps_buf_putc(records, '\n');
    }
    return !records->failed;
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
        open_member(buf, processes->pids.keys.at[i]);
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
        open_member(buf, processes->names.keys.at[i]);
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
    dps_array_free(&processes->by_pid);
    dps_array_free(&processes->by_name);
    dps_intern_free(&processes->pids);
    dps_intern_free(&processes->names);
    dps_abd_notes_free(&processes->notes);
    dps_row_map_free(&processes->row_map);
}
