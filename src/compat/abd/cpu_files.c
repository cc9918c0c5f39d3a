#include "compat/abd/cpu_files.h"

#include <math.h>

#include "render/json.h"

#define BUSY "cpu.user_ns cpu.nice_ns cpu.system_ns cpu.irq_ns cpu.softirq_ns cpu.steal_ns"
#define IDLE "cpu.idle_ns cpu.iowait_ns"

enum {
    HAS_CPU = 1,
    HAS_MEMORY = 2,
    HAS_PROCESSES = 4,
};

void dps_abd_cpu_free(struct dps_abd_cpu *cpu)
{
    dps_buf_free(&cpu->tick.memory);
    dps_buf_free(&cpu->tick.scheduler);
    dps_buf_free(&cpu->tick.cores);
    dps_buf_free(&cpu->tick.processes);
    dps_intervals_free(&cpu->cores);
    dps_abd_processes_free(&cpu->processes);
}

/* A value of a table without labels; 'block' may be NULL. */
static double level(const struct dps_block *block, const char *names)
{
    if (!block || !block->rows.n)
        return NAN;
    const struct dps_values *values = dps_block_at(block, 0);
    return dps_metrics_sum(block->table, values->raw,
                           values->present & dps_metrics_named(block->table, names));
}

/* By psutil's definitions, in which used and available memory do not add up to the total. */
static void add_memory(struct dps_abd_cpu *cpu, const struct dps_block *block)
{
    double total = level(block, "memory.total_bytes");
    double available = level(block, "memory.available_bytes");
    double taken = total - level(block, "memory.free_bytes");
    double used = taken - level(block, "memory.buffers_bytes memory.cached_bytes "
                                       "memory.slab_reclaimable_bytes");
    double percent = dps_abd_percent_of(total - available, total);
    struct dps_buf *buf = &cpu->tick.memory;
    dps_json_double(buf, "memory_percent", percent);
    dps_json_double(buf, "memory_available_gb", available / DPS_ABD_GIB);
    dps_json_double(buf, "memory_used_gb", (used < 0 ? taken : used) / DPS_ABD_GIB);
    dps_json_double(buf, "memory_total_gb", total / DPS_ABD_GIB);
    dps_abd_spread_add(&cpu->memory_spread, percent, 1);
    if (!isnan(total))
        cpu->processes.memory_bytes = total;
}

static void add_scheduler(struct dps_abd_cpu *cpu, const struct dps_block *block)
{
    static const char *const keys[][2] = {
        { "load_avg_1m", "cpu.load1" },     { "load_avg_5m", "cpu.load5" },
        { "load_avg_15m", "cpu.load15" },   { "ctx_switches", "cpu.context_switches" },
        { "interrupts", "cpu.interrupts" }, { "soft_interrupts", "cpu.softirqs" },
    };
    for (size_t i = 0; i < DPS_COUNT(keys); i++)
        dps_json_double(&cpu->tick.scheduler, keys[i][0], level(block, keys[i][1]));
}

static void add_core(void *owner, void *state, const struct dps_interval *interval)
{
    struct dps_abd_cpu *cpu = owner;
    struct dps_abd_usage *usage = state;
    const char *name = dps_label_of(cpu->cores.table, usage->state.row, "cpu");
    bool is_all = !strcmp(name, "all");
    double percent =
        dps_abd_usage_step(usage, interval, cpu->busy, cpu->idle, is_all ? &cpu->cpu_spread : NULL);
    if (is_all) {
        cpu->tick.cpu_percent = percent;
    } else if (dps_is_digit(*name)) {
        dps_buf_printf(&cpu->tick.cores, "%s\"core_%lu\":", cpu->tick.n_cores++ ? "," : "",
                       strtoul(name, NULL, 10));
        dps_json_put_double(&cpu->tick.cores, percent);
        cpu->n_cores = DPS_MAX(cpu->n_cores, cpu->tick.n_cores);
    }
}

static bool add_cores(struct dps_abd_cpu *cpu, const struct dps_frame *frame,
                      const struct dps_block *block)
{
    static const struct dps_interval_consumer consumer = { .take = add_core };
    cpu->busy = dps_metrics_named(block->table, BUSY);
    cpu->idle = dps_metrics_named(block->table, IDLE);
    cpu->tick.n_cores = 0;
    return dps_abd_follow(&cpu->cores, &consumer, cpu->folder->span.start_ns, frame, block);
}

static struct dps_buf *buf_of(const struct dps_abd_cpu *cpu, enum dps_abd_file file)
{
    return &cpu->folder->files[file].buf;
}

static int begin_record(struct dps_abd_cpu *cpu, enum dps_abd_file file, struct dps_error *err)
{
    int rc = dps_abd_folder_next(cpu->folder, file, err);
    dps_abd_put_seconds(buf_of(cpu, file), "timestamp", cpu->tick.unix_ns);
    dps_abd_put_seconds(buf_of(cpu, file), "relative_time",
                        cpu->tick.time_ns - cpu->folder->span.start_ns);
    return rc;
}

static void put_system(const struct dps_abd_tick *tick, struct dps_buf *buf)
{
    dps_json_double(buf, "cpu_percent", tick->cpu_percent);
    dps_buf_putc(buf, ',');
    dps_buf_append(buf, &tick->memory);
    dps_buf_putc(buf, ',');
    dps_buf_append(buf, &tick->scheduler);
}

static void put_cores(const struct dps_abd_tick *tick, struct dps_buf *buf)
{
    dps_json_open(buf, "cores", '{');
    dps_buf_append(buf, &tick->cores);
    dps_json_close(buf, '}');
}

static int write_whole(struct dps_abd_cpu *cpu, struct dps_error *err)
{
    struct dps_buf *buf = buf_of(cpu, DPS_ABD_FILE_CPU);
    int rc = begin_record(cpu, DPS_ABD_FILE_CPU, err);
    put_system(&cpu->tick, buf);
    put_cores(&cpu->tick, buf);
    dps_json_open(buf, "processes", '[');
    for (struct dps_slice rest = dps_buf_slice(&cpu->tick.processes); rest.len;) {
        dps_json_open(buf, NULL, '{');
        dps_buf_put_slice(buf, dps_slice_cut(&rest, '\n'));
        dps_json_close(buf, '}');
    }
    dps_buf_puts(buf, "]}");
    return rc;
}

static int write_parts(struct dps_abd_cpu *cpu, struct dps_error *err)
{
    int rc =
        begin_record(cpu, DPS_ABD_FILE_SYSTEM, err) ?: begin_record(cpu, DPS_ABD_FILE_CORES, err);
    put_system(&cpu->tick, buf_of(cpu, DPS_ABD_FILE_SYSTEM));
    dps_json_close(buf_of(cpu, DPS_ABD_FILE_SYSTEM), '}');
    put_cores(&cpu->tick, buf_of(cpu, DPS_ABD_FILE_CORES));
    dps_json_close(buf_of(cpu, DPS_ABD_FILE_CORES), '}');

    struct dps_buf *buf = buf_of(cpu, DPS_ABD_FILE_PROCESSES);
    for (struct dps_slice rest = dps_buf_slice(&cpu->tick.processes); rest.len && !rc;) {
        rc = begin_record(cpu, DPS_ABD_FILE_PROCESSES, err);
        dps_buf_putc(buf, ',');
        dps_buf_put_slice(buf, dps_slice_cut(&rest, '\n'));
        dps_json_close(buf, '}');
        cpu->n_process_records++;
    }
    return rc;
}

static int open_files(struct dps_abd_cpu *cpu, struct dps_error *err)
{
    int rc = dps_abd_folder_open(cpu->folder, DPS_ABD_FILE_CPU, err);
    for (int file = DPS_ABD_FILE_SYSTEM; file < DPS_ABD_N_FILES && !rc; file++)
        rc = dps_abd_folder_open(cpu->folder, file, err);
    return rc;
}

static int end_tick(struct dps_abd_cpu *cpu, struct dps_error *err)
{
    struct dps_abd_tick *tick = &cpu->tick;
    if (!tick->has)
        return 0;
    if (!tick->memory.len)
        add_memory(cpu, NULL);
    if (!tick->scheduler.len)
        add_scheduler(cpu, NULL);
    int rc = cpu->n_ticks++ ? 0 : open_files(cpu, err);
    rc = rc ?: write_whole(cpu, err) ?: write_parts(cpu, err);
    tick->has = 0;
    tick->cpu_percent = NAN;
    dps_buf_clear(&tick->memory);
    dps_buf_clear(&tick->scheduler);
    dps_buf_clear(&tick->cores);
    dps_buf_clear(&tick->processes);
    return rc;
}

static int gather(struct dps_abd_cpu *cpu, const struct dps_frame *frame, struct dps_error *err)
{
    const struct dps_block *cores = dps_abd_block(frame, "cpu.idle_ns");
    const struct dps_block *memory = dps_abd_block(frame, "memory.total_bytes");
    const struct dps_block *processes = dps_abd_block(frame, "process.cpu_ns");
    unsigned has =
        (cores ? HAS_CPU : 0) | (memory ? HAS_MEMORY : 0) | (processes ? HAS_PROCESSES : 0);
    /* The end of a tick may have been lost with a damaged stretch. */
    int rc = has & cpu->tick.has ? end_tick(cpu, err) : 0;
    if (rc || !has)
        return rc;
    if (!cpu->tick.has) {
        cpu->tick.time_ns = frame->time_ns;
        cpu->tick.unix_ns = dps_frame_unix_ns(frame);
    }
    cpu->tick.has |= has;
    cpu->interval_ns = frame->period_ns;

    if (memory)
        add_memory(cpu, memory);
    if (cores)
        add_scheduler(cpu, dps_abd_block(frame, "cpu.context_switches"));
    bool ok =
        (!cores || add_cores(cpu, frame, cores)) &&
        (!processes || dps_abd_processes_add(&cpu->processes, frame, processes,
                                             cpu->folder->span.start_ns, &cpu->tick.processes));
    return ok ? 0 : dps_no_memory(err);
}

int dps_abd_cpu_add(struct dps_abd_cpu *cpu, const struct dps_frame *frame, struct dps_error *err)
{
    int rc = dps_slice_index(dps_slice_of(frame->source), "cpu memory process") < 0
                 ? 0
                 : gather(cpu, frame, err);
    return !rc && frame->flags & DPS_FRAME_ENDS_TICK ? end_tick(cpu, err) : rc;
}

static void put_extent(const struct dps_abd_cpu *cpu, struct dps_buf *buf, uint64_t n_samples)
{
    const struct dps_span *span = &cpu->folder->span;
    dps_abd_put_seconds(buf, "start_time", span->start_unix_ns);
    dps_abd_put_seconds(buf, "sample_interval", cpu->interval_ns);
    dps_json_u64(buf, "total_samples", n_samples);
    dps_abd_put_seconds(buf, "duration", span->end_ns - span->start_ns);
}

static void put_metadata(const struct dps_abd_cpu *cpu, enum dps_abd_file file)
{
    struct dps_buf *buf = buf_of(cpu, file);
    dps_buf_puts(buf, "\n]");
    dps_json_open(buf, "metadata", '{');
    put_extent(cpu, buf, file == DPS_ABD_FILE_PROCESSES ? cpu->n_process_records : cpu->n_ticks);
    if (file == DPS_ABD_FILE_CPU || file == DPS_ABD_FILE_CORES)
        dps_json_sum(buf, "num_cores", cpu->n_cores, cpu->n_cores);
    if (file == DPS_ABD_FILE_CPU || file == DPS_ABD_FILE_PROCESSES)
        dps_abd_processes_put_tracked(&cpu->processes, buf);
    dps_json_close(buf, '}');
}

int dps_abd_cpu_finish(struct dps_abd_cpu *cpu, struct dps_error *err)
{
    int rc = end_tick(cpu, err);
    if (rc || !cpu->n_ticks ||
        (rc = dps_abd_folder_open(cpu->folder, DPS_ABD_FILE_CPU_SUMMARY, err)))
        return rc;
    put_metadata(cpu, DPS_ABD_FILE_CPU);
    for (int file = DPS_ABD_FILE_SYSTEM; file < DPS_ABD_N_FILES; file++)
        put_metadata(cpu, file);

    struct dps_buf *buf = buf_of(cpu, DPS_ABD_FILE_CPU_SUMMARY);
    put_extent(cpu, buf, cpu->n_ticks);
    dps_json_open(buf, "system", '{');
    dps_abd_spread_put(buf, &cpu->cpu_spread, "cpu_avg", "cpu_max", "cpu_min");
    dps_abd_spread_put(buf, &cpu->memory_spread, "memory_avg", "memory_max", NULL);
    dps_json_close(buf, '}');
    dps_abd_processes_put_summary(&cpu->processes, buf);
    return 0;
}
