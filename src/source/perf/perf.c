/* The perf source: the counts of perf events, for tasks or for each CPU.  open_counters.c opens
 * them. */
#include <stdio.h>

#include "base/file.h"
#include "source/options.h"
#include "source/perf/open_counters.h"

#define DEFAULT_SAMPLE_HZ "1000"
#define MAX_SAMPLE_HZ 100000

enum {
    COUNTS,
    NOTES
};

static const struct dps_metric metrics[] = {
    [DPS_SCALED_COUNT] = { "perf.count", DPS_COUNTER, "events",
                           "Events while it ran; views scale that up to the time enabled" },
    [DPS_SCALED_ENABLED] = { "perf.enabled_ns", DPS_COUNTER, "ns",
                             "Time in which it was to count; for tasks, their time on a CPU",
                             DPS_BACKGROUND },
    [DPS_SCALED_RUNNING] = { "perf.running_ns", DPS_COUNTER, "ns",
                             "Time in which it did count; less if it had to share the hardware",
                             DPS_BACKGROUND },
};

static const struct dps_column columns[] = {
    { "COUNT", DPS_BIT(DPS_SCALED_COUNT) },
    { "RUNNING", DPS_BIT(DPS_SCALED_RUNNING), DPS_BIT(DPS_SCALED_ENABLED) },
};

static const struct dps_metric note_metrics[] = {
    { "perf.event_info", DPS_GAUGE, "info",
      "Always 1; the labels give the event that was opened, and its stanza's labels" },
};

/* A note's labels begin with those of its row. */
static const char *const labels[] = { "event", "cpu", "opened", "unit", "component", "label" };

#define COUNTS_TABLE                                                                           \
    "perf", "perf.events", DPS_TABLE_MAIN | DPS_TABLE_SCALED, labels, 2, DPS_METRICS(metrics), \
        DPS_COLUMNS(columns), .title = "Perf events"
#define NOTES_TABLE \
    "perf", "perf.notes", DPS_LABELS(labels), DPS_METRICS(note_metrics), .annotates = "perf.events"

/* Counts in tasks are private.  perf_open() switches to the public tables if it counts on CPUs. */
static const struct dps_table task_tables[] = {
    { COUNTS_TABLE, .is_private = true },
    { NOTES_TABLE, .is_private = true },
};
static const struct dps_table cpu_tables[] = { { COUNTS_TABLE }, { NOTES_TABLE } };

struct perf {
    struct dps_open_counters opened;
    struct dps_sampling sampling;
    struct dps_sample *sample;
    int64_t opened_ns;
    struct dps_proc_file online, net_dev;
    struct dps_buf text;
};

static bool add_rows(struct perf *perf, const struct dps_perf_counter *counter,
                     struct dps_perf_instance *instance)
{
    char cpu[16] = "", opened[DPS_MAX_EVENT_NAME + 3];
    if (instance->cpu >= 0)
        snprintf(cpu, sizeof cpu, "%d", instance->cpu);
    const char *suffix = strchr(counter->event, '/') ? "u" : ":u";
    snprintf(opened, sizeof opened, "%s%s", counter->event,
             counter->encoding.is_user_only ? suffix : "");
    const struct dps_definition *definition = counter->definition;
    const char *values[] = { counter->label,
                             cpu,
                             opened,
                             counter->encoding.unit,
                             definition ? definition->component : "",
                             definition ? definition->label : "" };
    instance->note = instance->note ?: dps_block_add(&perf->sample->blocks[NOTES], values);
    instance->row = instance->note ? dps_block_add(&perf->sample->blocks[COUNTS], values) : NULL;
    return instance->row;
}

static void set_values(struct perf *perf, const struct dps_perf_instance *instance,
                       struct dps_perf_reading reading)
{
    struct dps_values *values = dps_block_values(&perf->sample->blocks[COUNTS], instance->row);
    dps_values_set(values, DPS_SCALED_COUNT, reading.count);
    dps_values_set(values, DPS_SCALED_ENABLED, reading.enabled_ns);
    dps_values_set(values, DPS_SCALED_RUNNING, reading.running_ns);
}

static bool follows_cpus(const struct perf *perf, const struct dps_perf_counter *counter)
{
    /* The kernel moves an uncore event to another CPU by itself. */
    return perf->opened.scope.per_cpu && !counter->encoding.is_uncore && !counter->net.field;
}

/* The other CPUs keep the events in use, so closing these is quick. */
static void drop_cpu(struct perf *perf, int cpu)
{
    dps_cpus_set(&perf->opened.scope.cpus, cpu, false);
    DPS_EACH (counter, &perf->opened.counters) {
        DPS_EACH (instance, &counter->instances) {
            if (instance->cpu != cpu || !follows_cpus(perf, counter))
                continue;
            dps_block_retire(&perf->sample->blocks[COUNTS], instance->row);
            dps_block_retire(&perf->sample->blocks[NOTES], instance->note);
            dps_counter_drop_instance(counter, instance);
            break;
        }
    }
    dps_sampling_drop_cpu(&perf->sampling, cpu);
}

static int add_cpu(struct perf *perf, int cpu, struct dps_error *err)
{
    int rc = 0;
    dps_cpus_set(&perf->opened.scope.cpus, cpu, true);
    DPS_EACH (counter, &perf->opened.counters) {
        if (follows_cpus(perf, counter))
            rc = dps_counter_add_cpu(counter, &perf->opened.scope, cpu, err) ?: rc;
    }
    return dps_sampling_start(&perf->sampling, err) ?: rc;
}

static int follow_cpus(struct perf *perf, struct dps_error *err)
{
    int rc = dps_proc_read(&perf->online, &perf->text, err);
    if (rc)
        return rc;
    struct dps_cpus online = dps_cpus_parse(perf->text.data), known = perf->opened.scope.cpus;
    for (int cpu = -1; dps_cpus_next(&known, &cpu);) {
        if (!dps_cpus_has(&online, cpu))
            drop_cpu(perf, cpu);
    }
    for (int cpu = -1; dps_cpus_next(&online, &cpu);) {
        if (!dps_cpus_has(&known, cpu))
            rc = add_cpu(perf, cpu, err) ?: rc;
    }
    return rc;
}

/* A CPU that was offline between two ticks, as in a suspend, leaves its events standing still for
 * good.  Such are added to 'stopped'. */
static int read_instance(struct perf *perf, const struct dps_perf_counter *counter,
                         struct dps_perf_instance *instance, struct dps_cpus *stopped,
                         struct dps_error *err)
{
    struct dps_perf_reading reading;
    if (!dps_counter_read(counter, instance, &reading))
        return dps_reject(err, -EIO, "%s has lost its counter", counter->label);
    if (follows_cpus(perf, counter) && reading.enabled_ns &&
        reading.enabled_ns == instance->enabled_ns)
        dps_cpus_set(stopped, instance->cpu, true);
    else
        set_values(perf, instance, reading);
    instance->enabled_ns = reading.enabled_ns;
    return 0;
}

/* The file is read once for all, into 'perf->text'. */
static int read_net(struct perf *perf, const struct dps_perf_counter *counter,
                    struct dps_error *err)
{
    int rc = perf->text.len ? 0 : dps_proc_read(&perf->net_dev, &perf->text, err);
    if (rc)
        return rc;
    uint64_t elapsed_ns = (uint64_t)(perf->sample->time_ns - perf->opened_ns);
    struct dps_perf_reading reading = { 0, elapsed_ns, elapsed_ns };
    if (!dps_net_find(perf->text.data, &counter->net, &reading.count))
        return dps_reject(err, -ENODEV, "interface %s is gone", counter->net.interface);
    set_values(perf, counter->instances.at, reading);
    return 0;
}

static int perf_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct perf *perf = state;
    dps_sampling_drain(&perf->sampling, &sample->events);
    int rc = perf->opened.scope.per_cpu ? follow_cpus(perf, err) : 0;

    struct dps_cpus stopped = { 0 };
    dps_buf_clear(&perf->text);
    sample->time_ns = dps_now_ns();
    DPS_EACH (counter, &perf->opened.counters) {
        DPS_EACH (instance, &counter->instances) {
            if (!instance->row && !add_rows(perf, counter, instance))
                return dps_no_memory(err);
            dps_values_set(dps_block_values(&sample->blocks[NOTES], instance->note), 0, 1);
            rc = (counter->net.field ? read_net(perf, counter, err)
                                     : read_instance(perf, counter, instance, &stopped, err))
                     ?: rc;
        }
    }
    for (int cpu = -1; dps_cpus_next(&stopped, &cpu);)
        drop_cpu(perf, cpu);
    return rc;
}

static int probe(struct dps_error *err)
{
    struct dps_encoding encoding = { 0 };
    struct dps_code code = { PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_TASK_CLOCK } };
    int fd = dps_encoding_open(&encoding, &code, (struct dps_perf_target){ 0, -1, -1 }, err);
    int rc = DPS_MIN(fd, 0);
    dps_close(&fd);
    return rc;
}

static int perf_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                     struct dps_error *err)
{
    struct perf *perf = state;
    perf->sample = sample;
    perf->opened_ns = dps_now_ns();
    perf->online = DPS_PROC_FILE("/sys/devices/system/cpu/online");
    perf->net_dev = (struct dps_proc_file){ DPS_NET_DEV, .paged = true, .fd = -1 };
    if (opts->probe)
        return probe(err);

    dps_perf_allow_descriptors();
    int rc = dps_proc_read(&perf->online, &perf->text, err);
    if (rc)
        return rc;
    const struct dps_perf_opts *own = dps_source_own_opts(opts, "perf");
    perf->sampling = (struct dps_sampling){ own->sample_hz, opts->interval_ns };
    perf->opened = (struct dps_open_counters){ opts, own, &sample->events };
    perf->opened.scope.cpus = dps_cpus_parse(perf->text.data);
    perf->opened.scope.sampling = own->sample_hz ? &perf->sampling : NULL;
    rc = dps_open_counters_start(&perf->opened, err);
    for (size_t i = 0; perf->opened.scope.per_cpu && i < DPS_COUNT(cpu_tables); i++)
        sample->blocks[i].table = &cpu_tables[i];
    return rc ?: dps_sampling_start(&perf->sampling, err);
}

static void perf_close(void *state)
{
    struct perf *perf = state;
    dps_open_counters_free(&perf->opened);
    dps_sampling_free(&perf->sampling);
    dps_close(&perf->online.fd);
    dps_close(&perf->net_dev.fd);
    dps_buf_free(&perf->text);
}

static bool perf_wanted(const struct dps_source_opts *opts)
{
    const struct dps_perf_opts *own = dps_source_own_opts(opts, "perf");
    return own->events.n || own->counter_files.n || own->all_cpus || own->sample_hz;
}

static bool perf_names_processes(const struct dps_source_opts *opts)
{
    const struct dps_perf_opts *own = dps_source_own_opts(opts, "perf");
    return opts->pids.n || own->sample_hz;
}

/* A comma may also stand within an event, so the list is taken apart later. */
static int add_events(void *field, const char *value, struct dps_error *err)
{
    return dps_add_text(field, value + strspn(value, ", \t\r\n"), err);
}

/* All events are needed once the user has named one, or a file of counters. */
static int add_optional_event(void *field, const char *value, struct dps_error *err)
{
    struct dps_perf_opts *own = field;
    own->events_are_optional |= !own->events.n && !own->counter_files.n;
    return dps_add_text(&own->events, value, err);
}

/* Any word that starts with a digit is meant as the rate, and must not be taken for COMMAND. */
static int set_sample_rate(void *field, const char *value, struct dps_error *err)
{
    if (*value < '0' || *value > '9')
        return dps_reject(err, -EINVAL, "'%s' is not a number of samples a second", value);
    char *end;
    uint64_t hz = strtoull(value, &end, 10);
    if (!hz || hz > MAX_SAMPLE_HZ || (*end && strcasecmp(end, "Hz") != 0))
        return dps_reject(err, -ERANGE, "'%s' is not a whole number from 1 to %d", value,
                          MAX_SAMPLE_HZ);
    *(uint64_t *)field = hz;
    return 0;
}

#define FIELD(name) offsetof(struct dps_perf_opts, name)

static const struct dps_option options[] = {
    { 'e', "event", "EVENT", add_events, FIELD(events),
      "count these perf events; see 'dpscope list events'", .is_common = true, .is_list = true },
    { 0, "optional-event", "EVENT", add_optional_event, 0, .is_internal = true },
    { 'a', "all-cpus", NULL, dps_set_flag, FIELD(all_cpus),
      "count them on every CPU, not in COMMAND or PID" },
    { 0, "sample", "[HZ]", set_sample_rate, FIELD(sample_hz),
      "and tag " DEFAULT_SAMPLE_HZ " readings a second with their task", DEFAULT_SAMPLE_HZ },
    { 0, "counters", "FILE", dps_add_text, FIELD(counter_files), "more counters, as INI stanzas",
      .is_list = true, .input = "a file of counters" },
};

const struct dps_source_class dps_perf_source = {
    .name = "perf",
    .help = "counts of hardware events, software events and tracepoints",
    DPS_TABLES(task_tables),
    DPS_OPTIONS(options, struct dps_perf_opts),
    .names_processes = perf_names_processes,
    .wanted = perf_wanted,
    .state_size = sizeof(struct perf),
    .open = perf_open,
    .read = perf_read,
    .close = perf_close,
};
