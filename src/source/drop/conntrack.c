#include "source/drop/conntrack.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include "base/file.h"
#include "source/common/kernel_module.h"
#include "source/common/netlink.h"

#define STATS_PATH "/proc/thread-self/net/stat/nf_conntrack"
#define COUNT_PATH "/proc/sys/net/netfilter/nf_conntrack_count"
#define LIMIT_PATH "/proc/sys/net/netfilter/nf_conntrack_max"

enum {
    DROPS,
    INSERT_FAILURES,
    EVICTIONS,
    ENTRIES,
    MAX_ENTRIES,
};

/* What the file's first line calls each metric before MAX_ENTRIES. */
static const char headings[] = "drop insert_failed early_drop entries";

const struct dps_metric dps_conntrack_metrics[] = {
    [DROPS] = { "drop.conntrack_drops", DPS_COUNTER, "packets",
                "Dropped by connection tracking, as when its table is full",
                DPS_LOSS("conntrack") },
    [INSERT_FAILURES] = { "drop.conntrack_insert_failures", DPS_COUNTER, "entries",
                          "New connections that could not be entered, as after a clash" },
    [EVICTIONS] = { "drop.conntrack_evictions", DPS_COUNTER, "entries",
                    "Connections that were forgotten to make room in a full table" },
    [ENTRIES] = { "drop.conntrack_entries", DPS_GAUGE, "entries", "Connections that are tracked" },
    [MAX_ENTRIES] = { "drop.conntrack_max_entries", DPS_GAUGE, "entries",
                      "The limit of those, net.netfilter.nf_conntrack_max" },
};

const struct dps_column dps_conntrack_columns[] = {
    { "CT DROPS", DPS_BIT(DROPS), .flags = DPS_COLUMN_ALERT },
    { "EVICTED", DPS_BIT(EVICTIONS) },
    { "ENTRIES", DPS_BIT(ENTRIES) },
    { "LIMIT", DPS_BIT(MAX_ENTRIES) },
};

static struct dps_slice next_word(struct dps_slice *line)
{
    *line = dps_slice_trim_left(*line);
    return dps_slice_cut(line, ' ');
}

/* A line of headings, which differ between kernels, and one of hexadecimal numbers for each CPU.
 * Returns the mask of the metrics that it found. */
static uint64_t parse(struct dps_slice text, uint32_t sums[MAX_ENTRIES])
{
    uint64_t found = 0;
    struct dps_slice first_line = dps_slice_cut(&text, '\n');
    while (text.len) {
        struct dps_slice names = first_line, numbers = dps_slice_cut(&text, '\n');
        while (names.len && numbers.len) {
            int metric = dps_slice_index(next_word(&names), headings);
            struct dps_slice digits = next_word(&numbers);
            if (metric < 0 || !digits.len)
                continue;
            /* Every line repeats the namespace's number of entries. */
            uint32_t number = (uint32_t)strtoul(digits.at, NULL, 16);
            sums[metric] = number + (metric == ENTRIES ? 0 : sums[metric]);
            found |= DPS_BIT(metric);
        }
    }
    return found;
}

struct conntrack_reading {
    struct dps_buf *text;
    bool wants_limit;
    uint64_t found; /* 0 if the kernel has no connection tracking. */
    uint32_t sums[MAX_ENTRIES];
    uint64_t limit;
};

static void add_cpu(void *context, const struct nlmsghdr *message)
{
    static const uint16_t types[] = { [DROPS] = CTA_STATS_DROP,
                                      [INSERT_FAILURES] = CTA_STATS_INSERT_FAILED,
                                      [EVICTIONS] = CTA_STATS_EARLY_DROP };
    struct conntrack_reading *reading = context;
    for (size_t metric = 0; metric < DPS_COUNT(types); metric++) {
        const struct nlattr *attr =
            dps_netlink_attr(message, sizeof(struct nfgenmsg), types[metric]);
        if (attr && mnl_attr_get_payload_len(attr) == sizeof(uint32_t)) {
            reading->sums[metric] += ntohl(mnl_attr_get_u32(attr));
            reading->found |= DPS_BIT(metric);
        }
    }
}

/* Some kernels, such as Ubuntu's, are built without the file of statistics. */
static void read_otherwise(struct conntrack_reading *reading)
{
    uint64_t count;
    if (dps_proc_read_at(AT_FDCWD, COUNT_PATH, reading->text) ||
        !dps_find_u64(reading->text->data, "", &count))
        return;
    struct dps_netlink netlink = { 0 };
    if (dps_kernel_module_is_in("nf_conntrack_netlink") &&
        !dps_netlink_open_in(&netlink, &(struct dps_netns){ DPS_NETNS_OWN }, NETLINK_NETFILTER, 0,
                             &(struct dps_error){ 0 })) {
        union dps_netlink_request request;
        dps_netlink_prepare(&request, NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET_STATS_CPU,
                            true, sizeof(struct nfgenmsg));
        if (dps_netlink_ask(&netlink, &request, add_cpu, reading))
            reading->found = 0;
        dps_netlink_close(&netlink);
    }
    reading->sums[ENTRIES] = (uint32_t)count;
    reading->found |= DPS_BIT(ENTRIES);
}

static int read_files(void *context, struct dps_error *err)
{
    struct conntrack_reading *reading = context;
    struct dps_proc_file stats = { STATS_PATH, .paged = true, .fd = -1 };
    int rc = dps_proc_read(&stats, reading->text, err);
    dps_close(&stats.fd);
    if (!rc)
        reading->found = parse(dps_buf_slice(reading->text), reading->sums);
    else if (rc == -ENOENT)
        read_otherwise(reading);
    /* EIO is what a file of /proc gives once its module has been unloaded. */
    if (!reading->found)
        return rc == -ENOENT || rc == -EIO ? 0 : rc;
    if ((reading->wants_limit || reading->sums[ENTRIES]) &&
        !dps_proc_read_at(AT_FDCWD, LIMIT_PATH, reading->text) &&
        dps_find_u64(reading->text->data, "", &reading->limit))
        reading->found |= DPS_BIT(MAX_ENTRIES);
    return 0;
}

void dps_conntrack_close(struct dps_conntrack *conntrack)
{
    *conntrack = (struct dps_conntrack){ 0 };
}

static void end_series(struct dps_conntrack *conntrack, struct dps_block *block)
{
    dps_block_retire(block, conntrack->row);
    dps_conntrack_close(conntrack);
}

/* Returns whether a counter has risen. */
static bool set_values(struct dps_conntrack *conntrack, const struct conntrack_reading *reading,
                       struct dps_values *values)
{
    bool has_risen = false;
    DPS_EACH_BIT (metric, reading->found) {
        if (metric >= ENTRIES) {
            dps_values_set(values, metric,
                           metric == ENTRIES ? reading->sums[ENTRIES] : reading->limit);
            continue;
        }
        /* The kernel's counters have 32 bits. */
        uint32_t increase = (uint32_t)(reading->sums[metric] - conntrack->counts[metric]);
        dps_values_set(values, metric, conntrack->counts[metric] += increase);
        has_risen |= increase != 0;
    }
    return has_risen;
}

static int take_reading(struct dps_conntrack *conntrack, const struct dps_netns *netns,
                        struct dps_block *block, int64_t previous_ns, struct dps_buf *text,
                        struct dps_error *err)
{
    /* Among many namespaces, the limit of an empty table is not worth its cost. */
    struct conntrack_reading reading = { text, !netns->is_quiet };
    int rc = dps_netns_enter(netns, read_files, &reading, err);
    if (rc || !reading.found) {
        if (!rc) {
            end_series(conntrack, block);
            conntrack->was_absent = true;
        }
        return rc;
    }
    int64_t born_ns = conntrack->was_absent ? previous_ns : netns->born_ns;
    bool has_baseline = conntrack->row || born_ns;
    if (!conntrack->row) {
        if (!(conntrack->row = dps_block_add(block, &netns->label)))
            return dps_no_memory(err);
        conntrack->row->born_ns = born_ns;
    }
    conntrack->is_empty = !reading.sums[ENTRIES];
    if (set_values(conntrack, &reading, dps_block_values(block, conntrack->row)) && has_baseline)
        dps_netns_post_trouble(netns);
    return 0;
}

int dps_conntrack_read(struct dps_conntrack *conntrack, const struct dps_netns *netns,
                       struct dps_block *block, int64_t previous_ns, struct dps_buf *text,
                       struct dps_error *err)
{
    int rc = 0;
    if (netns->has_changed) {
        if (netns->door && conntrack->row)
            rc = take_reading(conntrack, netns, block, previous_ns, text, err);
        end_series(conntrack, block);
    }
    if (!netns->is_due || dps_netns_is_gone(netns))
        return rc;
    return take_reading(conntrack, netns, block, previous_ns, text, err);
}
