#include "source/dpdk/port.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "source/dpdk/queue_counts.h"

/* A program may change its number of queues at any time, but asking can cost a firmware command. */
#define INFO_PERIOD_NS (10 * DPS_SECOND)

/* An older DPDK may not know the parameter hide_zero, and then logs each use of it. */
#define HIDE_ZERO_RELEASE DPS_DPDK_RELEASE(23, 7, 0)

static const char *const total_keys[DPS_DPDK_N_TOTALS] = {
    "ipackets", "opackets", "ibytes", "obytes", "imissed", "rx_nombuf", "ierrors", "oerrors",
};

static const char *const n_queues_keys[DPS_DPDK_N_DIRECTIONS] = { "nb_rx_queues", "nb_tx_queues" };

/* Drivers such as ice and iavf subtract one counter from another, and can get below zero for a
 * while.  No counter rises by half its range between two readings, so such a value is left out.
 * The first value is taken to have risen from zero. */
static void update_counter(struct dps_dpdk_counter *counter, const json_t *json)
{
    uint64_t value;
    counter->is_current = dps_telemetry_u64(json, &value) &&
                          !(value > counter->value && value - counter->value > INT64_MAX);
    if (counter->is_current)
        *counter = (struct dps_dpdk_counter){ value, true };
}

static void update_totals(struct dps_dpdk_port *port, const json_t *stats)
{
    for (size_t i = 0; i < DPS_DPDK_N_TOTALS; i++)
        update_counter(&port->totals[i], json_object_get(stats, total_keys[i]));
    /* Some drivers count packets but not their bytes. */
    for (size_t i = 0; i < DPS_DPDK_N_DIRECTIONS; i++) {
        struct dps_dpdk_counter *bytes = &port->totals[DPS_DPDK_RX_BYTES + i];
        bytes->is_current &= bytes->value || !port->totals[i].value;
    }
}

/* The memory is sized anew, so that a program cannot make each port keep its largest size. */
static int update_queues(struct dps_dpdk_queues *queues, const struct dps_queue_counts *counts,
                         size_t n, struct dps_error *err)
{
    struct dps_dpdk_counter *packets = calloc(n + 1, sizeof *packets);
    if (!packets)
        return dps_no_memory(err);
    for (size_t i = 0; i < n; i++) {
        if (i < queues->n_counted)
            packets[i] = queues->packets[i];
        update_counter(&packets[i], dps_queue_counts_get(counts, i));
    }
    free(queues->packets);
    queues->packets = packets;
    queues->n_counted = n;
    return 0;
}

/* Until a packet has passed, zeros say nothing of the driver.  And too few queues may only mean
 * that the program has given some up, so that is believed only of a fresh /ethdev/info. */
static void check_complete(struct dps_dpdk_port *port, size_t direction, size_t n_given,
                           bool is_info_fresh)
{
    struct dps_dpdk_queues *queues = &port->queues[direction];
    const struct dps_dpdk_counter *total = &port->totals[direction];
    bool is_suspect = !queues->was_incomplete && total->is_current && total->value &&
                      n_given < queues->n_configured;
    queues->is_newly_incomplete = is_suspect && is_info_fresh;
    queues->was_incomplete |= queues->is_newly_incomplete;
    if (is_suspect && !is_info_fresh)
        port->info_expires_ns = 0;
}

static int read_info(struct dps_dpdk_port *port, struct dps_telemetry *telemetry,
                     struct dps_error *err)
{
    json_t *info = NULL;
    int rc = dps_telemetry_ask(telemetry, "/ethdev/info", port->number, "", &info, err);
    if (rc)
        return rc;
    const char *name = json_string_value(json_object_get(info, "name")) ?: "";
    snprintf(port->name, sizeof port->name, "%s", strlen(name) < sizeof port->name ? name : "");
    for (size_t i = 0; i < DPS_DPDK_N_DIRECTIONS; i++) {
        json_int_t n = json_integer_value(json_object_get(info, n_queues_keys[i]));
        port->queues[i].n_configured = (size_t)DPS_MAX(n, 0);
    }
    /* A program that is still starting has not named or configured it yet. */
    if (!json_is_object(info) || json_integer_value(json_object_get(info, "dev_started")))
        port->info_expires_ns = dps_now_ns() + INFO_PERIOD_NS;
    json_decref(info);
    return 0;
}

/* Before 21.11.2 and 22.07, each /ethdev/xstats leaks memory in the program (DPDK's commit
 * 2d00e2b4382d).  22.03 was released before that fix. */
static bool xstats_may_leak(unsigned long release)
{
    return release < DPS_DPDK_RELEASE(21, 11, 2) ||
           (release >= DPS_DPDK_RELEASE(21, 12, 0) && release < DPS_DPDK_RELEASE(22, 7, 0));
}

/* The extended counters cost the program far more than /ethdev/stats, so they are asked for only if
 * that leaves queues out.  Until a packet has passed, its arrays' zeros leave nothing out. */
static bool needs_xstats(const struct dps_dpdk_port *port, const json_t *stats)
{
    for (size_t i = 0; i < DPS_DPDK_N_DIRECTIONS; i++) {
        size_t n_configured = port->queues[i].n_configured;
        struct dps_queue_counts array = dps_queue_counts_find(i, n_configured, stats, NULL);
        bool is_idle = port->totals[i].is_current && !port->totals[i].value;
        if (!json_is_array(array.json) || (array.n < n_configured && !is_idle))
            return true;
    }
    return false;
}

/* Drivers such as virtio and vhost have more counters than fit into a reply, and most are zero. */
static int read_xstats(const struct dps_dpdk_port *port, struct dps_telemetry *telemetry,
                       json_t **xstatsp, struct dps_error *err)
{
    int rc = dps_telemetry_ask(telemetry, "/ethdev/xstats", port->number, "", xstatsp, err);
    if (rc || telemetry->release < HIDE_ZERO_RELEASE || !dps_xstats_are_cut_short(*xstatsp))
        return rc;
    json_t *nonzero = NULL;
    rc = dps_telemetry_ask(telemetry, "/ethdev/xstats", port->number, ",hide_zero=true", &nonzero,
                           err);
    for (size_t i = 0; !rc && i < DPS_DPDK_N_DIRECTIONS; i++) {
        if (!dps_xstats_add_queues(*xstatsp, nonzero, i, port->queues[i].n_configured))
            rc = dps_no_memory(err);
    }
    json_decref(nonzero);
    return rc;
}

int dps_dpdk_port_read(struct dps_dpdk_port *port, struct dps_telemetry *telemetry,
                       size_t max_queues, struct dps_error *err)
{
    json_t *stats = NULL, *xstats = NULL;
    bool needs_info = dps_now_ns() >= port->info_expires_ns;
    int rc = needs_info ? read_info(port, telemetry, err) : 0;
    /* In this order, a packet that is in the totals is also in a queue. */
    rc = rc ?: dps_telemetry_ask(telemetry, "/ethdev/stats", port->number, "", &stats, err);
    update_totals(port, stats);
    if (!rc && !xstats_may_leak(telemetry->release) && needs_xstats(port, stats))
        rc = read_xstats(port, telemetry, &xstats, err);
    for (size_t i = 0; !rc && i < DPS_DPDK_N_DIRECTIONS; i++) {
        struct dps_queue_counts counts =
            dps_queue_counts_find(i, port->queues[i].n_configured, stats, xstats);
        size_t n = DPS_MIN(counts.n, max_queues);
        max_queues -= n;
        rc = update_queues(&port->queues[i], &counts, n, err);
        check_complete(port, i, counts.n, needs_info);
    }
    json_decref(stats);
    json_decref(xstats);
    return rc;
}

void dps_dpdk_port_free(struct dps_dpdk_port *port)
{
    for (size_t i = 0; i < DPS_DPDK_N_DIRECTIONS; i++)
        free(port->queues[i].packets);
}
