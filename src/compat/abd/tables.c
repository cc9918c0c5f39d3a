#include "compat/abd/tables.h"

#include "compat/abd/pick.h"
#include "metric/percent.h"

static const struct dps_metric core_metrics[] = {
    { DPS_METRIC_CPU_PERCENT, DPS_FLOAT_GAUGE, "%",
      "Share of the time neither idle nor in iowait" },
};
static const struct dps_abd_key core_keys[] = { { "cpu_percent", 1 } };
static const struct dps_column core_columns[] = { { "BUSY", DPS_BIT(0) } };
static const char *const core_labels[] = { "cpu" };

static const struct dps_metric scheduler_metrics[] = {
    { "cpu.context_switches", DPS_COUNTER, "switches", "Context switches" },
    { "cpu.interrupts", DPS_COUNTER, "interrupts", "Hardware interrupts" },
    { "cpu.softirqs", DPS_COUNTER, "softirqs", "Softirqs of all kinds" },
    { "cpu.load1", DPS_FLOAT_GAUGE, "tasks", "Load average over 1 minute", DPS_BACKGROUND },
    { "cpu.load5", DPS_FLOAT_GAUGE, "tasks", "Load average over 5 minutes", DPS_BACKGROUND },
    { "cpu.load15", DPS_FLOAT_GAUGE, "tasks", "Load average over 15 minutes", DPS_BACKGROUND },
};
static const struct dps_abd_key scheduler_keys[] = {
    { "ctx_switches", 1 }, { "interrupts", 1 },  { "soft_interrupts", 1 },
    { "load_avg_1m", 1 },  { "load_avg_5m", 1 }, { "load_avg_15m", 1 },
};
static const struct dps_column scheduler_charts[] = {
    { .sum = DPS_BIT(0), .title = "context switches" },
    { .sum = DPS_BIT(3), .title = "1 min load" },
    { .sum = DPS_BIT(4), .title = "5 min load" },
    { .sum = DPS_BIT(5), .title = "15 min load" },
};

static const struct dps_metric memory_metrics[] = {
    { "memory.used_bytes", DPS_GAUGE, "bytes", "Total less available" },
    { "memory.total_bytes", DPS_GAUGE, "bytes", "Usable RAM" },
    { "memory.available_bytes", DPS_GAUGE, "bytes", "What programs could get without swapping",
      DPS_BACKGROUND },
    { "memory.uncached_bytes", DPS_GAUGE, "bytes", "Total less free, buffers and caches" },
    { "memory.used_percent", DPS_FLOAT_GAUGE, "%", "Share of the total that is not available" },
};
static const struct dps_abd_key memory_keys[] = {
    { NULL },
    { "memory_total_gb", DPS_ABD_GIB },
    { "memory_available_gb", DPS_ABD_GIB },
    { "memory_used_gb", DPS_ABD_GIB },
    { "memory_percent", 1 },
};
static const struct dps_column memory_columns[] = {
    { "USED", DPS_BIT(DPS_ABD_MEMORY_USED) },
    { "AVAILABLE", DPS_BIT(DPS_ABD_MEMORY_AVAILABLE) },
};
static const struct dps_column memory_charts[] = {
    { NULL, DPS_BIT(DPS_ABD_MEMORY_USED), DPS_BIT(DPS_ABD_MEMORY_TOTAL), DPS_COLUMN_TREND,
      "share in use" },
};

static const struct dps_metric process_metrics[] = {
    { DPS_METRIC_PROCESS_PERCENT, DPS_FLOAT_GAUGE, "%", "CPU time, where 100 is one core" },
    { "process.rss_bytes", DPS_GAUGE, "bytes", "Resident memory" },
    { "process.threads", DPS_GAUGE, "threads", "Threads" },
    { "process.fds", DPS_GAUGE, "descriptors", "Open file descriptors" },
    { "process.read_bytes", DPS_COUNTER, "bytes", "Bytes read from storage" },
    { "process.write_bytes", DPS_COUNTER, "bytes", "Bytes written to storage" },
    { "process.vms_bytes", DPS_GAUGE, "bytes", "Virtual memory", DPS_BACKGROUND },
    { "process.memory_percent", DPS_FLOAT_GAUGE, "%", "Resident memory as a share of all RAM" },
};
static const struct dps_abd_key process_keys[] = {
    { "cpu_percent", 1 },
    { "memory_rss_mb", DPS_ABD_MIB },
    { "num_threads", 1 },
    { "num_fds", 1 },
    { "io_read_bytes", 1 },
    { "io_write_bytes", 1 },
    { "memory_vms_mb", DPS_ABD_MIB },
    { "memory_percent", 1 },
};
static const struct dps_column process_columns[] = {
    { "CPU", DPS_BIT(0), .title = "CPU time" },
    { "RSS", DPS_BIT(1), .title = "resident memory" },
    { "THREADS", DPS_BIT(2) },
    { "FDS", DPS_BIT(3), .title = "descriptors" },
    { "READ", DPS_BIT(4) },
    { "WRITE", DPS_BIT(5) },
};
static const char *const process_labels[] = { "pid", "name", "cmdline" };
static const struct dps_metric cmdline_metrics[] = {
    { "process.info", DPS_GAUGE, "info", "Always 1; the label has the command line" },
};

static const struct dps_metric program_metrics[] = {
    { "bpf.run_ns", DPS_COUNTER, "ns", "Time spent in the program" },
    { "bpf.runs", DPS_COUNTER, "runs", "Runs of the program" },
};
static const struct dps_abd_key program_keys[] = { { "run_time_ns", 1 }, { "run_cnt", 1 } };
static const struct dps_column program_columns[] = {
    { "CPU", DPS_BIT(0), .title = "CPU time" },
    { "RUNS", DPS_BIT(1) },
    { "NS/RUN", DPS_BIT(0), DPS_BIT(1), .title = "time per run" },
};
static const struct dps_column program_charts[] = {
    { .sum = DPS_BIT(0), .flags = DPS_COLUMN_CUMULATIVE, .title = "CPU time, cumulative" },
};
static const char *const program_labels[] = { "id", "name", "type", "holder", "pid" };
static const struct dps_metric holder_metrics[] = {
    { "bpf.holder_info", DPS_GAUGE, "info", "Always 1; the labels name a process that holds it" },
};

const struct dps_table dps_abd_tables[] = {
    [DPS_ABD_CORES] = { "cpu", "cpu.cores", DPS_TABLE_MAIN, DPS_LABELS(core_labels),
                        DPS_METRICS(core_metrics), DPS_COLUMNS(core_columns), .title = "CPUs" },
    [DPS_ABD_SCHEDULER] = { "cpu", "cpu.system", DPS_METRICS(scheduler_metrics),
                            DPS_CHARTS(scheduler_charts), .title = "Scheduler" },
    [DPS_ABD_MEMORY] = { "memory", "memory.host", DPS_TABLE_MAIN, DPS_METRICS(memory_metrics),
                         DPS_COLUMNS(memory_columns), DPS_CHARTS(memory_charts),
                         .title = "Memory" },
    [DPS_ABD_PROCESSES] = { "process", "process.usage", DPS_TABLE_MAIN, process_labels, 2,
                            DPS_METRICS(process_metrics), DPS_COLUMNS(process_columns),
                            .title = "Processes" },
    [DPS_ABD_CMDLINES] = { "process", "process.info", DPS_LABELS(process_labels),
                           DPS_METRICS(cmdline_metrics), .annotates = "process.usage" },
    [DPS_ABD_PROGRAMS] = { "bpf", "bpf.programs", DPS_TABLE_MAIN, program_labels, 3,
                           DPS_METRICS(program_metrics), DPS_COLUMNS(program_columns),
                           DPS_CHARTS(program_charts), .title = "BPF programs" },
    [DPS_ABD_HOLDERS] = { "bpf", "bpf.holders", DPS_LABELS(program_labels),
                          DPS_METRICS(holder_metrics), .annotates = "bpf.programs" },
};

const struct dps_abd_key *const dps_abd_keys[DPS_ABD_N_TABLES] = {
    [DPS_ABD_CORES] = core_keys,       [DPS_ABD_SCHEDULER] = scheduler_keys,
    [DPS_ABD_MEMORY] = memory_keys,    [DPS_ABD_PROCESSES] = process_keys,
    [DPS_ABD_PROGRAMS] = program_keys,
};
