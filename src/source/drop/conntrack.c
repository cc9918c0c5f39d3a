#include "source/drop/conntrack.h"

#include <unistd.h>

#include "base/file.h"

#define STATS_PATH "/proc/thread-self/net/stat/nf_conntrack"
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

void dps_conntrack_close(struct dps_conntrack *conntrack)
{
    if (conntrack->stats.path) {
        dps_close(&conntrack->stats.fd);
        dps_close(&conntrack->limit.fd);
    }
    conntrack->row = NULL;
}

static void end_series(struct dps_conntrack *conntrack, struct dps_block *block)
{
    dps_block_retire(block, conntrack->row);
    dps_conntrack_close(conntrack);
}

static int start_series(struct dps_conntrack *conntrack, const struct dps_netns *netns,
                        struct dps_block *block, int64_t previous_ns, struct dps_error *err)
{
    /* The module serves all namespaces, so ours tells whether it is worth entering another. */
    int64_t born_ns = conntrack->was_absent ? previous_ns : 0;
    conntrack->was_absent = access(STATS_PATH, F_OK) != 0;
    if (conntrack->was_absent || dps_netns_is_gone(netns))
        return 0;

    *conntrack = (struct dps_conntrack){ .stats = { STATS_PATH, .paged = true, .fd = -1 },
                                         .limit = DPS_PROC_FILE(LIMIT_PATH) };
    dps_netns_open_file(netns, &conntrack->limit, &(struct dps_error){ 0 });
    int rc = dps_netns_open_file(netns, &conntrack->stats, err);
    if (!rc && !(conntrack->row = dps_block_add(block, &netns->label)))
        rc = dps_no_memory(err);
    if (rc)
        dps_conntrack_close(conntrack);
    else
        conntrack->row->born_ns = born_ns;
    return rc;
}

int dps_conntrack_read(struct dps_conntrack *conntrack, const struct dps_netns *netns,
                       struct dps_block *block, int64_t previous_ns, struct dps_buf *text,
                       struct dps_error *err)
{
    if (netns->has_changed)
        end_series(conntrack, block);
    int rc = conntrack->row ? 0 : start_series(conntrack, netns, block, previous_ns, err);
    if (!conntrack->row)
        return rc;

    rc = dps_proc_read(&conntrack->stats, text, err);
    if (rc) {
        /* EIO is what a file of /proc gives once its module has been unloaded. */
        end_series(conntrack, block);
        return rc == -EIO ? 0 : rc;
    }
    struct dps_values *values = dps_block_values(block, conntrack->row);
    uint32_t sums[MAX_ENTRIES] = { 0 };
    DPS_EACH_BIT (metric, parse(dps_buf_slice(text), sums)) {
        /* The kernel's counters have 32 bits. */
        conntrack->counts[metric] += (uint32_t)(sums[metric] - conntrack->counts[metric]);
        dps_values_set(values, metric,
                       metric == ENTRIES ? sums[metric] : conntrack->counts[metric]);
    }

    uint64_t limit;
    if (conntrack->limit.fd >= 0 && !dps_proc_read_fd(conntrack->limit.fd, false, text) &&
        dps_find_u64(text->data, "", &limit))
        dps_values_set(values, MAX_ENTRIES, limit);
    return 0;
}
