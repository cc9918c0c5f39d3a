/* The cpu source: each core's time by mode and network softirqs, and the scheduler's totals. */
#include <stdio.h>

#include "base/file.h"
#include "base/slice.h"
#include "source/source.h"

#define MAX_CPUS 65536

enum {
    CORES,
    SYSTEM
};

/* The times stand in the order of /proc/stat. */
enum {
    USER,
    NICE,
    KERNEL,
    IDLE,
    IOWAIT,
    IRQ,
    SOFTIRQ,
    STEAL,
    GUEST,
    NET_RX,
    NET_TX,
    PROCESSED,
    DROPS,
    SQUEEZES,
    N_CORE_METRICS,
};

enum {
    SWITCHES,
    INTERRUPTS,
    SOFTIRQS,
    FORKS,
    RUNNING,
    BLOCKED,
    LOAD1,
    LOAD5,
    LOAD15
};

/* /proc/stat moves in steps of 10 ms, which over a second are one point of a core. */
#define TIME(name, help, ...)                                  \
    {                                                          \
        name, DPS_COUNTER, "ns", help, DPS_SECOND, __VA_ARGS__ \
    }

static const struct dps_metric core_metrics[] = {
    [USER] = TIME("cpu.user_ns", "Time in user mode, guests included"),
    [NICE] = TIME("cpu.nice_ns", "Time in user mode at low priority"),
    [KERNEL] = TIME("cpu.system_ns", "Time in the kernel, outside interrupts"),
    [IDLE] = TIME("cpu.idle_ns", "Idle time", DPS_BACKGROUND),
    [IOWAIT] = TIME("cpu.iowait_ns", "Idle time while a task waited for I/O", DPS_BACKGROUND),
    [IRQ] = TIME("cpu.irq_ns", "Time in hardware interrupts"),
    [SOFTIRQ] = TIME("cpu.softirq_ns", "Time in softirqs, where most packets are processed"),
    [STEAL] = TIME("cpu.steal_ns", "Time that the hypervisor gave to others", DPS_BACKGROUND),
    [GUEST] = TIME("cpu.guest_ns", "The part of user and nice time spent in virtual machines"),
    [NET_RX] = { "cpu.net_rx_softirqs", DPS_COUNTER, "softirqs", "NET_RX softirqs served" },
    [NET_TX] = { "cpu.net_tx_softirqs", DPS_COUNTER, "softirqs", "NET_TX softirqs served" },
    [PROCESSED] = { "cpu.softnet_packets", DPS_COUNTER, "packets",
                    "Received packets handed to the network stack" },
    [DROPS] = { "cpu.softnet_drops", DPS_COUNTER, "packets",
                "Packets dropped because the backlog queue was full", DPS_LOSS("backlog") },
    [SQUEEZES] = { "cpu.softnet_squeezes", DPS_COUNTER, "squeezes",
                   "Times that NET_RX ran out of budget with work left" },
};

#define BUSY                                                                             \
    (DPS_BIT(USER) | DPS_BIT(NICE) | DPS_BIT(KERNEL) | DPS_BIT(IRQ) | DPS_BIT(SOFTIRQ) | \
     DPS_BIT(STEAL))
#define ELAPSED (BUSY | DPS_BIT(IDLE) | DPS_BIT(IOWAIT))

static const struct dps_column core_columns[] = {
    { "BUSY", BUSY, ELAPSED },
    { "USER", DPS_BIT(USER) | DPS_BIT(NICE), ELAPSED },
    { "SYSTEM", DPS_BIT(KERNEL), ELAPSED },
    { "SOFTIRQ", DPS_BIT(SOFTIRQ), ELAPSED },
    { "NET_RX", DPS_BIT(NET_RX), .title = "NET_RX softirqs" },
    { "DROPS", DPS_BIT(DROPS), .flags = DPS_COLUMN_ALERT },
    { "SQUEEZES", DPS_BIT(SQUEEZES) },
    { "IRQ", DPS_BIT(IRQ), ELAPSED },
    { "STEAL", DPS_BIT(STEAL), ELAPSED },
    { "IOWAIT", DPS_BIT(IOWAIT), ELAPSED },
};

static const struct dps_metric system_metrics[] = {
    [SWITCHES] = { "cpu.context_switches", DPS_COUNTER, "switches", "Context switches" },
    [INTERRUPTS] = { "cpu.interrupts", DPS_COUNTER, "interrupts", "Hardware interrupts" },
    [SOFTIRQS] = { "cpu.softirqs", DPS_COUNTER, "softirqs", "Softirqs of all kinds" },
    [FORKS] = { "cpu.forks", DPS_COUNTER, "tasks", "Processes and threads created" },
    [RUNNING] = { "cpu.running_tasks", DPS_GAUGE, "tasks", "Runnable tasks, our reader among them",
                  DPS_BACKGROUND },
    [BLOCKED] = { "cpu.blocked_tasks", DPS_GAUGE, "tasks", "Tasks waiting for I/O",
                  DPS_BACKGROUND },
    [LOAD1] = { "cpu.load1", DPS_FLOAT_GAUGE, "tasks", "Load average over 1 minute",
                DPS_BACKGROUND },
    [LOAD5] = { "cpu.load5", DPS_FLOAT_GAUGE, "tasks", "Load average over 5 minutes",
                DPS_BACKGROUND },
    [LOAD15] = { "cpu.load15", DPS_FLOAT_GAUGE, "tasks", "Load average over 15 minutes",
                 DPS_BACKGROUND },
};

static const struct dps_column system_charts[] = {
    { .sum = DPS_BIT(SWITCHES), .title = "context switches" },
    { .sum = DPS_BIT(LOAD1), .title = "1 min load" },
    { .sum = DPS_BIT(LOAD5), .title = "5 min load" },
    { .sum = DPS_BIT(LOAD15), .title = "15 min load" },
};

static const char *const core_labels[] = { "cpu" };

static const struct dps_table tables[] = {
    [CORES] = { "cpu", "cpu.cores", DPS_TABLE_MAIN, DPS_LABELS(core_labels),
                DPS_METRICS(core_metrics), DPS_COLUMNS(core_columns), .title = "CPUs" },
    [SYSTEM] = { "cpu", "cpu.system", DPS_METRICS(system_metrics), DPS_CHARTS(system_charts),
                 .title = "Scheduler" },
};

struct core {
    struct dps_row *row; /* NULL while it is offline. */
    uint64_t counts[N_CORE_METRICS];
};

/* The total line of /proc/stat takes an offline core's idle and iowait times from other counters
 * than an online one's, and so jumps either way at a hotplug.  This takes the jumps out. */
struct hotplug {
    bool is_seen, was_seen;        /* In this reading, and in the one before. */
    uint64_t risen_ns[IOWAIT + 1]; /* In this reading, on the cores that stayed online. */
    int64_t offset_ns[IOWAIT + 1]; /* From the kernel's total to ours. */
};

struct cpu {
    struct dps_proc_file stat, softirqs, softnet, loadavg;
    struct dps_buf text;
    uint64_t tick_ns;
    struct dps_block *block;
    struct dps_row *system_row;
    struct core all;
    bool has_total; /* /proc/stat has been read before. */
    struct hotplug hotplug;
    DPS_ARRAY(struct core) cores; /* By number. */
};

static struct core *find_core(struct cpu *cpu, uint64_t number)
{
    if (number >= MAX_CPUS || !dps_array_reserve(&cpu->cores, number + 1))
        return NULL;
    while (cpu->cores.n <= number)
        cpu->cores.at[cpu->cores.n++] = (struct core){ 0 };
    return &cpu->cores.at[number];
}

static void publish(struct cpu *cpu, const struct core *core, size_t metric)
{
    if (core->row)
        dps_values_set(dps_block_values(cpu->block, core->row), metric, core->counts[metric]);
}

/* A line of /proc/stat.  Old kernels and sandboxes give fewer than all. */
struct times {
    uint64_t ns[GUEST + 1];
    size_t n;
};

static struct times scan_times(const struct cpu *cpu, const char *at)
{
    struct times times = { 0 };
    uint64_t ticks;
    while (times.n <= GUEST && dps_scan_u64(&at, &ticks))
        times.ns[times.n++] = ticks * cpu->tick_ns;
    /* Guests at low priority have a column of their own. */
    if (times.n > GUEST && dps_scan_u64(&at, &ticks))
        times.ns[GUEST] += ticks * cpu->tick_ns;
    return times;
}

/* On a tickless kernel idle and iowait can slip back a little.  That is no reset, so they rest
 * until they have caught up. */
static void set_times(struct cpu *cpu, struct core *core, const struct times *times)
{
    for (size_t metric = USER; metric < times->n; metric++) {
        uint64_t ns = times->ns[metric];
        bool slipped = (metric == IDLE || metric == IOWAIT) && ns < core->counts[metric] &&
                       core->counts[metric] - ns <= DPS_SECOND;
        if (!slipped)
            core->counts[metric] = ns;
        publish(cpu, core, metric);
    }
}

static int scan_core_times(struct cpu *cpu, const char *at, struct dps_error *err)
{
    uint64_t number;
    struct core *core = dps_scan_u64(&at, &number) ? find_core(cpu, number) : NULL;
    const struct core before = core ? *core : (struct core){ 0 };
    if (core && !core->row) {
        char label[24];
        snprintf(label, sizeof label, "%u", (unsigned)number);
        core->row = dps_block_add(cpu->block, (const char *[]){ label });
    }
    if (!core || !core->row)
        return dps_reject(err, -EINVAL, "cannot take in a CPU of /proc/stat");
    const struct times times = scan_times(cpu, at);
    set_times(cpu, core, &times);

    /* On some kernels these start at zero again, which shows a core that was away only briefly. */
    for (size_t metric = IDLE; metric <= IOWAIT; metric++) {
        if (before.row && core->counts[metric] >= before.counts[metric])
            cpu->hotplug.risen_ns[metric] += core->counts[metric] - before.counts[metric];
        else
            cpu->hotplug.is_seen = true;
    }
    return 0;
}

static void retire_offline_cores(struct cpu *cpu)
{
    for (size_t i = 0; i < cpu->cores.n; i++) {
        struct core *core = &cpu->cores.at[i];
        if (core->row && !dps_block_values(cpu->block, core->row)->present) {
            dps_block_retire(cpu->block, core->row);
            core->row = NULL;
            cpu->hotplug.is_seen = true;
        }
    }
}

/* The kernel adds up the total before it lists the cores, so the jump may come a reading late. */
static void set_total_times(struct cpu *cpu, struct times times)
{
    struct hotplug *hotplug = &cpu->hotplug;
    bool is_seen = hotplug->is_seen && cpu->has_total;
    for (size_t metric = IDLE; metric <= IOWAIT; metric++) {
        if (is_seen || hotplug->was_seen)
            hotplug->offset_ns[metric] =
                (int64_t)(cpu->all.counts[metric] + hotplug->risen_ns[metric] - times.ns[metric]);
        int64_t ns = (int64_t)(times.ns[metric] + (uint64_t)hotplug->offset_ns[metric]);
        times.ns[metric] = (uint64_t)DPS_MAX(ns, 0);
        hotplug->risen_ns[metric] = 0;
    }
    hotplug->was_seen = is_seen;
    hotplug->is_seen = false;
    set_times(cpu, &cpu->all, &times);
    cpu->has_total = true;
}

static int read_stat(struct cpu *cpu, struct dps_values *system, struct dps_error *err)
{
    static const char *const keys[] = {
        [SWITCHES] = "ctxt ",   [INTERRUPTS] = "intr ",       [SOFTIRQS] = "softirq ",
        [FORKS] = "processes ", [RUNNING] = "procs_running ", [BLOCKED] = "procs_blocked ",
    };
    int rc = dps_proc_read(&cpu->stat, &cpu->text, err);
    if (rc)
        return rc;

    struct times total = { 0 };
    const char *line = cpu->text.data;
    for (; !rc && !strncmp(line, "cpu", 3); line = dps_next_line(line)) {
        if (line[3] == ' ')
            total = scan_times(cpu, line + 3);
        else
            rc = scan_core_times(cpu, line + 3, err);
    }
    retire_offline_cores(cpu);
    set_total_times(cpu, total);

    for (size_t metric = 0; metric < DPS_COUNT(keys); metric++) {
        uint64_t value;
        if (dps_find_u64(line, keys[metric], &value))
            dps_values_set(system, metric, value);
    }
    return rc;
}

/* These kernel counters have 32 bits, and a busy core wraps them within the hour.  Extending them
 * here spares every consumer the wrap, and keeps the total steady when a core goes offline. */
static void count_narrow(struct cpu *cpu, uint64_t number, size_t metric, uint64_t narrow)
{
    struct core *core = find_core(cpu, number);
    if (!core)
        return;
    uint32_t increase = (uint32_t)(narrow - core->counts[metric]);
    core->counts[metric] += increase;
    cpu->all.counts[metric] += increase;
    publish(cpu, core, metric);
    publish(cpu, &cpu->all, metric);
}

/* The first line names a CPU for each column. */
static void scan_softirq(struct cpu *cpu, const char *key, size_t metric)
{
    const char *heading = cpu->text.data;
    const char *counts = strstr(heading, key);
    if (!counts)
        return;
    counts += strlen(key);

    uint64_t number;
    uint64_t count;
    while ((heading = strstr(heading, "CPU"))) {
        heading += 3;
        if (!dps_scan_u64(&heading, &number) || !dps_scan_u64(&counts, &count))
            break;
        count_narrow(cpu, number, metric, count);
    }
}

static int read_softirqs(struct cpu *cpu, struct dps_error *err)
{
    int rc = dps_proc_read(&cpu->softirqs, &cpu->text, err);
    if (!rc) {
        scan_softirq(cpu, "NET_RX:", NET_RX);
        scan_softirq(cpu, "NET_TX:", NET_TX);
    }
    return rc;
}

/* A line for each online CPU.  Only since Linux 5.10 does it say which, in its 13th field. */
static int read_softnet(struct cpu *cpu, struct dps_error *err)
{
    int rc = dps_proc_read(&cpu->softnet, &cpu->text, err);
    if (rc)
        return rc;

    uint64_t number = 0;
    for (const char *line = cpu->text.data; *line; line = dps_next_line(line), number++) {
        while (number < cpu->cores.n && !cpu->cores.at[number].row)
            number++;
        uint64_t counts[SQUEEZES + 1 - PROCESSED];
        size_t n_counts = 0;
        struct dps_slice fields = dps_slice_span(line, strchrnul(line, '\n'));
        for (int field = 1; fields.len; field++) {
            const char *digits = dps_slice_cut(&fields, ' ').at;
            if (n_counts < DPS_COUNT(counts))
                counts[n_counts++] = strtoull(digits, NULL, 16);
            else if (field == 13)
                number = strtoull(digits, NULL, 16);
        }
        for (size_t i = 0; i < n_counts; i++)
            count_narrow(cpu, number, PROCESSED + i, counts[i]);
    }
    return 0;
}

static int read_load(struct cpu *cpu, struct dps_values *system, struct dps_error *err)
{
    int rc = dps_proc_read(&cpu->loadavg, &cpu->text, err);
    const char *at = cpu->text.data;
    for (size_t metric = LOAD1; !rc && metric <= LOAD15; metric++) {
        /* Not strtod(), which follows the locale of a program that embeds us. */
        uint64_t whole;
        uint64_t hundredths;
        if (!dps_scan_u64(&at, &whole) || *at++ != '.' || !dps_scan_u64(&at, &hundredths))
            break;
        dps_values_set_float(system, metric, (double)(whole * 100 + hundredths) / 100);
    }
    return rc;
}

static int cpu_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct cpu *cpu = state;
    struct dps_values *system = dps_block_values(&sample->blocks[SYSTEM], cpu->system_row);

    /* Sandboxes hide some of these files; that must not cost the others. */
    int rc = read_stat(cpu, system, err);
    rc = read_softirqs(cpu, err) ?: rc;
    rc = read_softnet(cpu, err) ?: rc;
    return read_load(cpu, system, err) ?: rc;
}

static int cpu_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                    struct dps_error *err)
{
    struct cpu *cpu = state;
    cpu->stat = DPS_PROC_FILE("/proc/stat");
    cpu->softirqs = DPS_PROC_FILE("/proc/softirqs");
    cpu->softnet = DPS_PROC_FILE("/proc/net/softnet_stat");
    cpu->softnet.paged = true;
    cpu->loadavg = DPS_PROC_FILE("/proc/loadavg");

    cpu->tick_ns = (uint64_t)dps_proc_tick_ns();
    cpu->block = &sample->blocks[CORES];
    cpu->all.row = dps_block_add(cpu->block, (const char *[]){ "all" });
    cpu->system_row = dps_block_add(&sample->blocks[SYSTEM], NULL);
    if (!cpu->all.row || !cpu->system_row)
        return dps_no_memory(err);
    cpu->all.row->flags = DPS_ROW_TOTAL;
    return dps_proc_open(&cpu->stat, err);
}

static void cpu_close(void *state)
{
    struct cpu *cpu = state;
    dps_close(&cpu->stat.fd);
    dps_close(&cpu->softirqs.fd);
    dps_close(&cpu->softnet.fd);
    dps_close(&cpu->loadavg.fd);
    dps_buf_free(&cpu->text);
    dps_array_free(&cpu->cores);
}

const struct dps_source_class dps_cpu_source = {
    .name = "cpu",
    .help = "time by core and mode, softirqs, softnet drops, load",
    .by_default = true,
    DPS_TABLES(tables),
    .state_size = sizeof(struct cpu),
    .open = cpu_open,
    .read = cpu_read,
    .close = cpu_close,
};
