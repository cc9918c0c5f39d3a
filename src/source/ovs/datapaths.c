#include "source/ovs/datapaths.h"

#include "base/clock.h"
#include "source/common/procfs.h"

/* From 3.7 on, upcall/show leaves out a count of zero offloaded flows. */
#define OMITS_ZERO_OFFLOADED 307

/* In 4.0 pmd-perf-show took the place of pmd-stats-show.  Before, it left out the main thread. */
#define HAS_ONLY_PMD_PERF_SHOW 400

const struct dps_metric dps_datapath_metrics[DPS_DP_N_METRICS] = {
    [DPS_DP_HITS] = { "ovs.datapath_hits", DPS_COUNTER, "packets",
                      "Packets that found a flow in the datapath, not in tc or a NIC" },
    [DPS_DP_MISSES] = { "ovs.datapath_misses", DPS_COUNTER, "packets",
                        "Packets that found none, and needed an upcall to ovs-vswitchd" },
    /* A PMD thread hands in its coverage counters once a second. */
    [DPS_DP_LOST] = { "ovs.datapath_lost", DPS_COUNTER, "packets",
                      "Packets that were lost on their way to ovs-vswitchd", 2 * DPS_SECOND,
                      DPS_LOSS("upcall_queue") },
    [DPS_DP_MASK_HITS] = { "ovs.datapath_mask_hits", DPS_COUNTER, "masks",
                           "Masks that the kernel has tried on packets" },
    [DPS_DP_FLOWS] = { "ovs.datapath_flows", DPS_GAUGE, "flows",
                       "Flows in the datapath, offloaded ones included" },
    [DPS_DP_MASKS] = { "ovs.datapath_masks", DPS_GAUGE, "masks",
                       "Different masks among the kernel's flows" },
    [DPS_DP_OFFLOADED] = { "ovs.datapath_offloaded_flows", DPS_GAUGE, "flows",
                           "Flows that are offloaded to hardware, or to tc in software" },
    [DPS_DP_RX_PACKETS] = { "ovs.datapath_rx_packets", DPS_COUNTER, "packets",
                            "Packets that the ports of the kernel's datapath received, "
                            "offloaded ones included" },
};

/* The number after 'key' in the line of 'text' that starts with 'line'. */
static bool find_figure(const char *text, const char *line, const char *key, uint64_t *number)
{
    const char *rest = dps_find_line(text, line);
    const char *at = rest ? dps_slice_find(dps_slice_span(rest, strchrnul(rest, '\n')), key) : NULL;
    return at && (at += strlen(key), dps_scan_u64(&at, number));
}

static void take_figure(struct dps_values *values, size_t metric, const char *text,
                        const char *line, const char *key)
{
    uint64_t number;
    if (find_figure(text, line, key, &number))
        dps_values_set(values, metric, number);
}

/* The rest of upcall/show from the line with 'start' in a datapath's paragraph on, or "". */
static const char *upcall_line(const char *upcalls, const char *datapath, const char *start)
{
    const char *line = dps_find_line(upcalls, datapath);
    if (!line || *line != ':')
        return "";
    do
        line = dps_next_line(line);
    while (*line == ' ' && !dps_slice_starts(dps_slice_of(line), start));
    return *line == ' ' ? line : "";
}

static void take_offloaded(struct dps_datapaths *datapaths, const char *name,
                           struct dps_values *values)
{
    const char *upcalls = datapaths->upcalls.data, *start = "  offloaded flows";
    take_figure(values, DPS_DP_OFFLOADED, upcall_line(upcalls, name, start), start, ":");
    if (dps_values_has(values, DPS_DP_OFFLOADED))
        datapaths->counts_offload = true;
    else if (datapaths->counts_offload && *upcall_line(upcalls, name, "  flows"))
        dps_values_set(values, DPS_DP_OFFLOADED, 0);
}

/* Open vSwitch calls an upcall in userspace "lost" or "failed" whenever it installs no flow, as at
 * the flow limit, although the packet then goes on.  Those are not among its "missed", as the
 * kernel's lost upcalls are. */
static int add_userspace(struct dps_datapaths *datapaths, const char *name,
                         struct dps_values *values, uint64_t n_missed, uint64_t n_failed,
                         struct dps_error *err)
{
    dps_values_set(values, DPS_DP_MISSES, n_missed + n_failed);
    return dps_array_push(&datapaths->in_userspace, name) ? 0 : dps_no_memory(err);
}

static int read_system_datapath(struct dps_datapaths *datapaths, const char *name,
                                struct dps_error *err)
{
    int rc = dps_vswitchd_ask(datapaths->vswitchd, "dpctl/show", name, &datapaths->reply, err);
    struct dps_values *values = rc ? NULL : dps_keyed_values(datapaths->rows, &name, 0);
    if (!values)
        return rc;
    const char *text = datapaths->reply.data;
    take_figure(values, DPS_DP_HITS, text, "  lookups:", "hit:");
    take_figure(values, DPS_DP_FLOWS, text, "  flows", ":");
    take_figure(values, DPS_DP_MASK_HITS, text, "  masks:", "hit:");
    take_figure(values, DPS_DP_MASKS, text, "  masks:", "total:");
    take_offloaded(datapaths, name, values);
    uint64_t n_missed, n_lost;
    if (!find_figure(text, "  lookups:", "missed:", &n_missed) ||
        !find_figure(text, "  lookups:", "lost:", &n_lost))
        return dps_reject(err, -EPROTO, "dpctl/show: the reply has no count of upcalls");

    /* With --enable-dummy, a datapath in userspace has the kernel's name.  It shows no masks. */
    if (!dps_values_has(values, DPS_DP_MASKS))
        return add_userspace(datapaths, name, values, n_missed, n_lost, err);
    datapaths->in_kernel = name;
    dps_values_set(values, DPS_DP_MISSES, n_missed);
    dps_values_set(values, DPS_DP_LOST, n_lost);

    /* The kernel's datapath does not know of the flows in tc. */
    if (dps_values_has(values, DPS_DP_OFFLOADED))
        values->raw[DPS_DP_FLOWS] += values->raw[DPS_DP_OFFLOADED];
    return 0;
}

/* Each thread has a paragraph.  Returns whether any has such a line. */
static bool add_up(const char *text, const char *start, uint64_t *sum)
{
    bool is_found = false;
    for (uint64_t number; (text = dps_find_line(text, start)) && dps_scan_u64(&text, &number);) {
        *sum += number;
        is_found = true;
    }
    return is_found;
}

static int count_failed_upcalls(struct dps_datapaths *datapaths, const char *name,
                                uint64_t *n_failed, struct dps_error *err)
{
    bool is_perf = datapaths->version >= HAS_ONLY_PMD_PERF_SHOW;
    const char *command = is_perf ? "dpif-netdev/pmd-perf-show" : "dpif-netdev/pmd-stats-show";
    /* With -nh, ovs-vswitchd leaves out the histograms. */
    int rc = dps_vswitchd_ask_with(datapaths->vswitchd, command, is_perf ? "-nh" : NULL,
                                   strchr(name, '@') + 1, &datapaths->reply, err);
    if (rc)
        return rc;
    const char *text = datapaths->reply.data;
    if (add_up(text, is_perf ? "  - Lost upcalls:" : "  miss with failed upcall:", n_failed))
        return 0;

    /* pmd-perf-show says no more of a thread that has received nothing. */
    uint64_t n_received = 0;
    if (add_up(text, "  Rx packets:", &n_received) && !n_received)
        return 0;
    return dps_reject(err, -EPROTO, "%s: the reply has no count of failed upcalls", command);
}

/* This avoids dpctl/show, which would look for each tunnel's device in the kernel, and log that
 * the device is not there. */
static int read_userspace_datapath(struct dps_datapaths *datapaths, const char *name,
                                   const char *totals, struct dps_error *err)
{
    struct dps_values *values = dps_keyed_values(datapaths->rows, &name, 0);
    uint64_t n_missed, n_failed = 0;
    if (!values || !find_figure(totals, "", "missed:", &n_missed))
        return 0;
    take_figure(values, DPS_DP_HITS, totals, "", "hit:");
    take_figure(values, DPS_DP_FLOWS, upcall_line(datapaths->upcalls.data, name, "  flows"),
                "  flows", "(current ");
    take_offloaded(datapaths, name, values);
    return count_failed_upcalls(datapaths, name, &n_failed, err)
               ?: add_userspace(datapaths, name, values, n_missed, n_failed, err);
}

int dps_datapaths_identify(struct dps_datapaths *datapaths, struct dps_error *err)
{
    if (datapaths->instance && datapaths->instance == datapaths->vswitchd->instance)
        return 0;
    int rc = dps_vswitchd_ask(datapaths->vswitchd, "version", NULL, &datapaths->reply, err);
    if (rc)
        return rc;
    /* "ovs-vswitchd (Open vSwitch) 3.5.0" */
    const char *at = datapaths->reply.data + strcspn(datapaths->reply.data, "0123456789");
    uint64_t major = 0, minor = 0;
    if (dps_scan_u64(&at, &major) && *at++ == '.')
        dps_scan_u64(&at, &minor);
    datapaths->instance = datapaths->vswitchd->instance;
    datapaths->version = 100 * major + minor;
    datapaths->counts_offload = datapaths->version >= OMITS_ZERO_OFFLOADED;
    return 0;
}

int dps_datapaths_begin(struct dps_datapaths *datapaths, struct dps_error *err)
{
    datapaths->in_kernel = NULL;
    datapaths->in_userspace.n = 0;
    int rc = dps_datapaths_identify(datapaths, err);
    return rc
               ?: dps_vswitchd_ask(datapaths->vswitchd, "upcall/show", NULL, &datapaths->upcalls,
                                   err);
}

int dps_datapaths_read(struct dps_datapaths *datapaths, const char *name, const char *totals,
                       struct dps_error *err)
{
    return dps_slice_starts(dps_slice_of(name), "system@")
               ? read_system_datapath(datapaths, name, err)
               : read_userspace_datapath(datapaths, name, totals, err);
}

/* Only these coverage counters tell which upcalls in userspace have cost their packet. */
static int count_lost_upcalls(struct dps_datapaths *datapaths, uint64_t *n_lost,
                              struct dps_error *err)
{
    static const char *const counters[] = { "datapath_drop_upcall_error",
                                            "datapath_drop_lock_error" };
    for (size_t i = 0; i < DPS_COUNT(counters); i++) {
        int rc = dps_vswitchd_ask(datapaths->vswitchd, "coverage/read-counter", counters[i],
                                  &datapaths->reply, err);
        if (rc)
            return rc;
        uint64_t count;
        if (!dps_find_u64(datapaths->reply.data, "", &count))
            return dps_reject(err, -EPROTO, "coverage/read-counter: the reply is no number");
        *n_lost += count;
    }
    return 0;
}

int dps_datapaths_end(struct dps_datapaths *datapaths, struct dps_error *err)
{
    uint64_t n_lost = 0;
    int rc = datapaths->in_userspace.n ? count_lost_upcalls(datapaths, &n_lost, err) : 0;

    /* The counters are of the whole process.  It has a second datapath in userspace only with
     * --enable-dummy, and then nothing tells which of them lost a packet. */
    if (rc || (n_lost && datapaths->in_userspace.n > 1))
        return rc;
    DPS_EACH (name, &datapaths->in_userspace)
        dps_keyed_set(datapaths->rows, name, DPS_DP_LOST, n_lost);
    return 0;
}

void dps_datapaths_free(struct dps_datapaths *datapaths)
{
    dps_buf_free(&datapaths->upcalls);
    dps_buf_free(&datapaths->reply);
    dps_array_free(&datapaths->in_userspace);
}
