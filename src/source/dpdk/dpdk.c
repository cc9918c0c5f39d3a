/* The dpdk source: the counters of the ports that DPDK programs have taken from the kernel. */
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/slice.h"
#include "source/common/reread.h"
#include "source/dpdk/port.h"

#define SEARCH_PERIOD_NS (500 * DPS_MS)

/* Anyone may offer a socket, so these bound what one can cost us and the other programs. */
#define LONGEST_PROGRAM_S 2
#define LONGEST_ROUND_S 4 /* Of reading all programs, or of connecting to new ones. */
#define MAX_PORTS 1024    /* For each program. */
#define MAX_QUEUES 4096   /* For each program, once for each direction. */
#define MAX_WARNINGS 16   /* For each program, about missing queues. */

static const struct dps_metric port_metrics[] = {
    { "dpdk.rx_packets", DPS_COUNTER, "packets", "Packets that the program has received",
      .role = DPS_METRIC_PACKETS_IN },
    { "dpdk.tx_packets", DPS_COUNTER, "packets", "Packets that it has sent",
      .role = DPS_METRIC_PACKETS_OUT },
    { "dpdk.rx_bytes", DPS_COUNTER, "bytes", "Bytes received" },
    { "dpdk.tx_bytes", DPS_COUNTER, "bytes", "Bytes sent" },
    { "dpdk.rx_missed", DPS_COUNTER, "packets", "Packets that the NIC dropped at a full queue",
      DPS_LOSS("ring") },
    { "dpdk.rx_no_mbuf", DPS_COUNTER, "packets", "Failures to get a buffer to receive into",
      DPS_LOSS("memory") },
    { "dpdk.rx_errors", DPS_COUNTER, "packets", "Packets received with errors",
      DPS_LOSS("link_errors") },
    { "dpdk.tx_errors", DPS_COUNTER, "packets", "Packets that could not be sent",
      DPS_LOSS("link_errors") },
};

static const struct dps_column port_columns[] = {
    { "PACKETS", DPS_BIT(DPS_DPDK_RX_PACKETS) | DPS_BIT(DPS_DPDK_TX_PACKETS),
      .flags = DPS_COLUMN_RANK_ONLY },
    { "RX PKT", DPS_BIT(DPS_DPDK_RX_PACKETS), .title = "packets received" },
    { "TX PKT", DPS_BIT(DPS_DPDK_TX_PACKETS), .title = "packets sent" },
    { "DROPS", DPS_BIT(DPS_DPDK_RX_MISSED) | DPS_BIT(DPS_DPDK_RX_NO_MBUF),
      .flags = DPS_COLUMN_ALERT },
    { "RX", DPS_BIT(DPS_DPDK_RX_BYTES), .title = "received" },
    { "TX", DPS_BIT(DPS_DPDK_TX_BYTES), .title = "sent" },
    { "ERRORS", DPS_BIT(DPS_DPDK_RX_ERRORS) | DPS_BIT(DPS_DPDK_TX_ERRORS),
      .flags = DPS_COLUMN_ALERT },
};

static const struct dps_metric queue_metrics[] = {
    { "dpdk.queue_rx_packets", DPS_COUNTER, "packets", "Packets received on this queue" },
    { "dpdk.queue_tx_packets", DPS_COUNTER, "packets", "Packets sent on this queue" },
};

static const struct dps_column queue_columns[] = {
    { "RX PKT", DPS_BIT(DPS_DPDK_RX_PACKETS), .title = "packets received" },
    { "TX PKT", DPS_BIT(DPS_DPDK_TX_PACKETS), .title = "packets sent" },
};

enum {
    PORTS,
    QUEUES
};

static const char *const label_names[] = { "pid", "prefix", "port", "device", "queue" };

static const struct dps_table tables[] = {
    { "dpdk", "dpdk.ports", DPS_TABLE_MAIN, label_names, .n_labels = 4, .minor_labels = DPS_BIT(1),
      DPS_METRICS(port_metrics), DPS_COLUMNS(port_columns), .title = "DPDK ports" },
    { "dpdk", "dpdk.queues", 0, DPS_LABELS(label_names), .minor_labels = DPS_BIT(1),
      DPS_METRICS(queue_metrics), DPS_COLUMNS(queue_columns), .title = "DPDK queues" },
};

typedef DPS_ARRAY(struct dps_dpdk_port) port_list;

struct dpdk_program {
    char *path;
    struct dps_telemetry telemetry;
    port_list ports; /* Those of the last reading. */
    int64_t took_ns;
    size_t n_queues; /* In this reading. */
    unsigned n_warnings;
};

struct dpdk {
    DPS_ARRAY(struct dpdk_program) programs;
    struct dps_sample *sample;
    struct dps_reread reread;
    int64_t next_search_ns;
    bool expects_some;
};

static void set_port(struct dpdk *dpdk, struct dpdk_program *program,
                     const struct dps_dpdk_port *port)
{
    char pid[12] = "", number[12], prefix[NAME_MAX + 1], queue[24];
    if (program->telemetry.pid)
        snprintf(pid, sizeof pid, "%d", program->telemetry.pid);
    snprintf(number, sizeof number, "%d", port->number);
    const char *end = strrchr(program->path, '/');
    const char *start = memrchr(program->path, '/', (size_t)(end - program->path));
    snprintf(prefix, sizeof prefix, "%.*s", DPS_SLICE_ARGS(dps_slice_span(start + 1, end)));

    const char *labels[] = { pid, prefix, number, port->name, queue };
    for (size_t metric = 0; metric < DPS_DPDK_N_TOTALS; metric++) {
        if (port->totals[metric].is_current)
            dps_keyed_set(&dpdk->sample->keyed[PORTS], labels, metric, port->totals[metric].value);
    }
    for (size_t direction = 0; direction < DPS_DPDK_N_DIRECTIONS; direction++) {
        const struct dps_dpdk_queues *queues = &port->queues[direction];
        for (size_t i = 0; i < queues->n_counted && ++program->n_queues <= MAX_QUEUES; i++) {
            snprintf(queue, sizeof queue, "%zu", i);
            if (queues->packets[i].is_current)
                dps_keyed_set(&dpdk->sample->keyed[QUEUES], labels, direction,
                              queues->packets[i].value);
        }
    }
}

static void warn_of_missing_queues(struct dpdk *dpdk, struct dpdk_program *program,
                                   const struct dps_dpdk_port *port)
{
    for (size_t direction = 0; direction < DPS_DPDK_N_DIRECTIONS; direction++) {
        const struct dps_dpdk_queues *queues = &port->queues[direction];
        if (!queues->is_newly_incomplete || program->n_warnings == MAX_WARNINGS)
            continue;
        bool is_last = ++program->n_warnings == MAX_WARNINGS;
        dps_event_warnf(&dpdk->sample->events,
                        "dpdk: %s: port %d (%s) gives the packets of %zu of its %zu %s queues%s",
                        program->path, port->number, port->name, queues->n_counted,
                        queues->n_configured,
                        direction == DPS_DPDK_RX_PACKETS ? "receive" : "transmit",
                        is_last ? "; more such ports will not be named" : "");
    }
}

/* Takes what is known of the port out of 'known'. */
static struct dps_dpdk_port take_port(port_list *known, uint16_t number)
{
    DPS_EACH (port, known) {
        if (port->number == number) {
            struct dps_dpdk_port taken = *port;
            *port = known->at[--known->n];
            return taken;
        }
    }
    return (struct dps_dpdk_port){ number };
}

static void free_ports(port_list *ports)
{
    DPS_EACH (port, ports)
        dps_dpdk_port_free(port);
    dps_array_free(ports);
}

static int read_port(struct dpdk *dpdk, struct dpdk_program *program, struct dps_dpdk_port *port,
                     struct dps_error *err)
{
    /* One more than the limit shows that it is exceeded. */
    size_t max_queues = MAX_QUEUES + 1 - DPS_MIN(program->n_queues, MAX_QUEUES + 1);
    int rc = dps_dpdk_port_read(port, &program->telemetry, max_queues, err);
    if (!rc) {
        set_port(dpdk, program, port);
        warn_of_missing_queues(dpdk, program, port);
    }
    return rc;
}

static bool is_past(int64_t start_ns, int seconds)
{
    return dps_now_ns() - start_ns > seconds * DPS_SECOND;
}

static int read_program(struct dpdk *dpdk, struct dpdk_program *program, struct dps_error *err)
{
    json_t *numbers = NULL;
    port_list ports = { 0 };
    int64_t start_ns = dps_now_ns();
    program->n_queues = 0;
    int rc = dps_telemetry_ask(&program->telemetry, "/ethdev/list", -1, "", &numbers, err);
    size_t n_ports = json_array_size(numbers);
    if (n_ports > MAX_PORTS)
        rc = dps_reject(err, -E2BIG, "it names more than %d ports", MAX_PORTS);
    for (size_t i = 0; !rc && i < n_ports; i++) {
        uint16_t number = (uint16_t)json_integer_value(json_array_get(numbers, i));
        rc = dps_array_push(&ports, take_port(&program->ports, number))
                 ? read_port(dpdk, program, &ports.at[i], err)
                 : dps_no_memory(err);
        if (!rc && is_past(start_ns, LONGEST_PROGRAM_S))
            rc = dps_reject(err, -ETIME, "it takes more than %d s to answer", LONGEST_PROGRAM_S);
    }
    if (!rc && program->n_queues > MAX_QUEUES)
        rc = dps_reject(err, -E2BIG, "it has more than %d counters of queues", MAX_QUEUES);
    program->took_ns = dps_now_ns() - start_ns;
    json_decref(numbers);
    free_ports(&program->ports);
    program->ports = ports;
    return rc;
}

static void free_program(struct dpdk_program *program)
{
    free(program->path);
    dps_close(&program->telemetry.fd);
    free_ports(&program->ports);
}

static int refuse_more(struct dps_error *err)
{
    return dps_reject(err, -E2BIG, "only %d sockets are read", DPS_MAX_DPDK_PROGRAMS);
}

static int run_out_of_time(struct dps_error *err)
{
    return dps_reject(err, -ETIME, "slow programs have left no time for the rest within %d s",
                      LONGEST_ROUND_S);
}

/* The connection stays, since each new one starts a thread in the program. */
static int add_program(struct dpdk *dpdk, const char *path, struct dps_error *err)
{
    DPS_EACH (known, &dpdk->programs) {
        if (!strcmp(known->path, path))
            return 0;
    }
    if (dpdk->programs.n == DPS_MAX_DPDK_PROGRAMS)
        return refuse_more(err);
    struct dpdk_program program = { strdup(path) };
    struct dps_error failure;
    int rc = dps_telemetry_open(&program.telemetry, path, &failure);
    if (!rc && program.path && dps_array_push(&dpdk->programs, program))
        return 0;
    free_program(&program);
    if (rc == -ECONNREFUSED || rc == -ENOENT)
        return 0;
    return rc ? dps_reject(err, rc, "%s: %s", path, failure.text) : dps_no_memory(err);
}

static int search(struct dpdk *dpdk, struct dps_error *err)
{
    dps_names paths = { 0 };
    int rc = dps_telemetry_find(&paths, err);
    int64_t start_ns = dps_now_ns();
    if (paths.n > DPS_MAX_DPDK_PROGRAMS)
        rc = refuse_more(err);
    DPS_EACH (path, &paths)
        rc = is_past(start_ns, LONGEST_ROUND_S) ? run_out_of_time(err) : add_program(dpdk, *path, err) ?: rc;
    dps_names_free(&paths);
    /* A failed search is repeated at every read: a failure in a row is told only once. */
    dpdk->next_search_ns = rc ? 0 : dps_now_ns() + SEARCH_PERIOD_NS;
    return rc;
}

/* Quick programs are read first, so that only slow ones can run out of time. */
static int compare_programs(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct dpdk_program *)a)->took_ns,
                       ((const struct dpdk_program *)b)->took_ns);
}

static int read_programs(void *state, struct dps_error *err)
{
    struct dpdk *dpdk = state;
    int rc = 0;
    size_t n_kept = 0;
    int64_t start_ns = dps_now_ns();
    dps_array_sort(&dpdk->programs, compare_programs);
    DPS_EACH (program, &dpdk->programs) {
        struct dps_error failure;
        int own_rc = is_past(start_ns, LONGEST_ROUND_S) ? run_out_of_time(&failure)
                                                        : read_program(dpdk, program, &failure);
        if (own_rc && own_rc != -ECONNRESET)
            rc = dps_reject(err, own_rc, "%s: %s", program->path, failure.text);
        if (own_rc && own_rc != -ETIME && own_rc != -E2BIG && !program->telemetry.is_late)
            free_program(program);
        else
            dpdk->programs.at[n_kept++] = *program;
    }
    dpdk->programs.n = n_kept;
    return rc;
}

static int dpdk_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct dpdk *dpdk = state;
    int rc = sample->time_ns < dpdk->next_search_ns ? 0 : search(dpdk, err);
    rc = dps_reread_read(&dpdk->reread, dpdk, sample, err) ?: rc;
    if (!dpdk->programs.n && !rc && dpdk->expects_some)
        dps_event_warn(&sample->events, "dpdk: no program's telemetry socket is there yet "
                                        "(DPSCOPE_DPDK_DIRS names other runtime directories)");
    dpdk->expects_some = false;
    /* Waiting for a stopped program has cost nothing that the others should rest for. */
    sample->cost_ns = DPS_MAX(dpdk->reread.took_ns, 1);
    rc = dps_keyed_sweep(&sample->keyed[PORTS], err) ?: rc;
    return dps_keyed_sweep(&sample->keyed[QUEUES], err) ?: rc;
}

static int dpdk_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                     struct dps_error *err)
{
    struct dpdk *dpdk = state;
    dpdk->sample = sample;
    dpdk->reread = (struct dps_reread){ DPS_COUNT(tables), read_programs };
    dpdk->expects_some = !opts->command_pid;
    return 0;
}

static void dpdk_close(void *state)
{
    struct dpdk *dpdk = state;
    DPS_EACH (program, &dpdk->programs)
        free_program(program);
    dps_array_free(&dpdk->programs);
}

const struct dps_source_class dps_dpdk_source = {
    .name = "dpdk",
    .help = "ports of DPDK programs, through their telemetry sockets",
    DPS_TABLES(tables),
    .slow_period_ns = 50 * DPS_MS,
    .rest_factor = 19,
    .state_size = sizeof(struct dpdk),
    .open = dpdk_open,
    .read = dpdk_read,
    .close = dpdk_close,
};
