/* The netns source: what the labels of network namespaces stand for, and how many there are. */
#include <stdio.h>

#include "source/common/netns_directory.h"
#include "source/source.h"

enum {
    NAMES,
    OWNERS,
    COUNTS
};
enum {
    READ,
    UNREADABLE,
    LEFT_OUT
};

static const struct dps_metric name_metrics[] = {
    { "netns.info", DPS_GAUGE, "info", "1 for a network namespace, with its name and inode number",
      DPS_BACKGROUND },
};

static const struct dps_metric owner_metrics[] = {
    { "netns.owner_info", DPS_GAUGE, "info", "1 for a network namespace, with whose it is",
      DPS_BACKGROUND },
};

static const struct dps_metric count_metrics[] = {
    [READ] = { "netns.namespaces", DPS_GAUGE, "namespaces", "Those that --netns all reads",
               DPS_BACKGROUND },
    [UNREADABLE] = { "netns.unreadable_namespaces", DPS_GAUGE, "namespaces",
                     "At least so many more could not be entered, for lack of privilege",
                     DPS_BACKGROUND },
    [LEFT_OUT] = { "netns.left_out_namespaces", DPS_GAUGE, "namespaces",
                   "So many more were not read, for lack of file descriptors", DPS_BACKGROUND },
};

static const struct dps_column count_columns[] = {
    { "NAMESPACES", DPS_BIT(READ) },
    { "UNREADABLE", DPS_BIT(UNREADABLE) },
    { "LEFT OUT", DPS_BIT(LEFT_OUT), .flags = DPS_COLUMN_ALERT },
};

static const char *const name_labels[] = { "netns", "name", "inode", "kind" };
static const char *const owner_labels[] = { "netns", "inode",   "pod", "container",
                                            "unit",  "process", "pid" };

static const struct dps_table tables[] = {
    [NAMES] = { "netns", "netns.names", DPS_TABLE_IMPLICIT, DPS_LABELS(name_labels),
                DPS_METRICS(name_metrics), .title = "Network namespaces" },
    [OWNERS] = { "netns", "netns.owners", DPS_TABLE_IMPLICIT, DPS_LABELS(owner_labels),
                 DPS_METRICS(owner_metrics), .title = "Owners of network namespaces",
                 .is_private = true },
    [COUNTS] = { "netns", "netns.counts", DPS_TABLE_IMPLICIT, DPS_METRICS(count_metrics),
                 DPS_COLUMNS(count_columns), .title = "Number of network namespaces" },
};

struct netns_source {
    bool has_chosen;     /* --netns leaves some out. */
    bool lists_all;      /* It was chosen for its own sake, and not for the drop source. */
    uint64_t generation; /* The directory's, at the read before. */
};

static void set_rows(struct dps_sample *sample, const struct dps_netns_entry *entry)
{
    const char *label = dps_netns_entry_label(entry);
    const char *kind = entry->is_host ? "host" : entry->name ? "named" : "unnamed";
    char inode[24], pid[16] = "";
    snprintf(inode, sizeof inode, "%ju", (uintmax_t)entry->identity);
    dps_keyed_set(&sample->keyed[NAMES],
                  (const char *[]){ label, entry->name ?: entry->label, inode, kind }, 0, 1);

    const struct dps_netns_owner *owner = entry->owner;
    if (!owner || (!owner->pid && !*owner->pod && !*owner->container))
        return;
    if (owner->pid)
        snprintf(pid, sizeof pid, "%d", owner->pid);
    dps_keyed_set(&sample->keyed[OWNERS],
                  (const char *[]){ label, inode, owner->pod, owner->container, owner->unit,
                                    owner->process, pid },
                  0, 1);
}

/* Whether the rows of other sources can have its label. */
static bool is_shown(const struct netns_source *source, const struct dps_netns_directory *directory,
                     const struct dps_netns_entry *entry)
{
    if (entry->gone_ns && entry->generation <= source->generation)
        return false;
    if (source->has_chosen)
        return entry->is_chosen;
    return entry->is_own || entry->was_asked || entry->taken || entry->door.fd >= 0 ||
           (!directory->opens && source->lists_all);
}

static int netns_read(void *state, struct dps_sample *sample, struct dps_error *err)
{
    struct netns_source *source = state;
    if (!sample->netns_finder)
        return 0;
    struct dps_netns_directory *directory = dps_netns_finder_lock(sample->netns_finder);
    DPS_EACH (entry, &directory->entries) {
        if (is_shown(source, directory, *entry) &&
            dps_netns_directory_label(directory, *entry, sample->is_last || (*entry)->gone_ns))
            set_rows(sample, *entry);
    }
    source->generation = directory->generation;
    if (directory->opens) {
        struct dps_netns_census census = dps_netns_directory_count(directory);
        dps_keyed_set(&sample->keyed[COUNTS], NULL, READ, census.n_read);
        dps_keyed_set(&sample->keyed[COUNTS], NULL, UNREADABLE, census.n_unreadable);
        dps_keyed_set(&sample->keyed[COUNTS], NULL, LEFT_OUT, census.n_left_out);
    }
    dps_netns_finder_unlock(sample->netns_finder);

    int rc = 0;
    for (size_t i = 0; i < DPS_COUNT(tables); i++)
        rc = dps_keyed_sweep(&sample->keyed[i], err) ?: rc;
    return rc;
}

static int netns_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                      struct dps_error *err)
{
    struct netns_source *source = state;
    source->has_chosen = opts->namespaces.n && !dps_netns_is_all(&opts->namespaces);
    if (!dps_netns_is_all(&opts->namespaces))
        sample->unread_tables = DPS_BIT(COUNTS);
    source->lists_all = !opts->explains_losses;
    return 0;
}

const struct dps_source_class dps_netns_source = {
    .name = "netns",
    .help = "the names, pods, containers and processes of network namespaces",
    DPS_TABLES(tables),
    .slow_period_ns = DPS_SECOND,
    .rest_factor = 1000,
    .state_size = sizeof(struct netns_source),
    .open = netns_open,
    .read = netns_read,
};
