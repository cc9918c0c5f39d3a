#include "analysis/netns/namespaces.h"

#include "analysis/ledger.h"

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

static const struct dps_watch watches[] = {
    [NAMES] = DPS_LEDGER_WATCH("netns.info"),
    [OWNERS] = DPS_LEDGER_WATCH("netns.owner_info"),
    [COUNTS] = DPS_LEDGER_WATCH("netns.namespaces", "netns.unreadable_namespaces",
                                "netns.left_out_namespaces"),
};

static const dps_ledger_list *entries_of(const struct dps_analyzer *analyzer, size_t watch)
{
    return dps_ledger_entries(analyzer, &dps_namespaces_analysis, &watches[watch]);
}

/* The latest row with this label, or NULL.  'inode' may be NULL for any. */
static const struct dps_ledger_entry *find(const struct dps_analyzer *analyzer, size_t watch,
                                           const char *netns, const char *inode)
{
    const dps_ledger_list *entries = entries_of(analyzer, watch);
    for (size_t i = entries->n; i-- > 0;) {
        if (dps_ledger_is(entries->at[i], "netns", netns) &&
            (!inode || dps_ledger_is(entries->at[i], "inode", inode)))
            return entries->at[i];
    }
    return NULL;
}

const char *dps_netns_name(const struct dps_analyzer *analyzer, const char *netns)
{
    const struct dps_ledger_entry *entry = find(analyzer, NAMES, netns, NULL);
    return entry ? dps_ledger_label(entry, "name") : *netns ? netns : "host";
}

/* A namespace that has a name of its own is not explained by a process that happens to be in it. */
static void describe_owner(const struct dps_ledger_entry *owner, const char *name, bool is_named,
                           struct dps_facts *where)
{
    static const char *const kinds[] = { "pod", "container", "unit" };
    bool is_said = false;
    for (size_t i = 0; i < DPS_COUNT(kinds); i++) {
        const char *value = dps_ledger_label(owner, kinds[i]);
        dps_facts_text(where, kinds[i], value);
        if (*value && !is_said && !strcmp(value, name))
            dps_facts_say(where, " ", "(a %s)", kinds[i]);
        else if (*value && !is_said)
            dps_facts_say(where, " ", "(%s %s)", kinds[i], value);
        is_said |= *value != '\0';
    }
    const char *process = dps_ledger_label(owner, "process");
    if (!is_said && !is_named && *process && strncmp(name, process, strlen(process)) != 0)
        dps_facts_say(where, " ", "(of %s, pid %s)", process, dps_ledger_label(owner, "pid"));
}

void dps_netns_describe(const struct dps_analyzer *analyzer, const char *netns,
                        struct dps_facts *where)
{
    const struct dps_ledger_entry *entry = find(analyzer, NAMES, netns, NULL);
    const char *name = dps_netns_name(analyzer, netns);
    if (entry && dps_ledger_is(entry, "kind", "host"))
        dps_facts_say(where, ", ", "the host's namespace");
    else if (!entry && !*netns)
        dps_facts_say(where, ", ", "dpscope's own namespace");
    else
        dps_facts_say(where, ", ", "namespace %s", name);
    dps_facts_text(where, "netns", name);
    if (!entry)
        return;

    const char *inode = dps_ledger_label(entry, "inode");
    dps_facts_digits(where, "netns_inode", inode);
    const struct dps_ledger_entry *owner = find(analyzer, OWNERS, netns, inode);
    if (owner)
        describe_owner(owner, name, dps_ledger_is(entry, "kind", "named"), where);
}

void dps_netns_describe_link(const struct dps_analyzer *analyzer, const char *netns,
                             const char *interface, struct dps_facts *where)
{
    dps_netns_describe(analyzer, netns, where);
    dps_facts_say(where, ", ", "interface %s", interface);
    dps_facts_text(where, "interface", interface);
}

static size_t highest_count(const struct dps_analyzer *analyzer, size_t metric)
{
    double highest = 0;
    DPS_EACH (entry, entries_of(analyzer, COUNTS))
        highest = DPS_MAX(highest, (*entry)->known & DPS_BIT(metric) ? (*entry)->peak[metric] : 0);
    return (size_t)DPS_MIN(highest, 1e9);
}

size_t dps_netns_count(const struct dps_analyzer *analyzer)
{
    struct dps_intern labels = { .borrows = true };
    DPS_EACH (entry, entries_of(analyzer, NAMES))
        dps_intern(&labels, dps_slice_of(dps_ledger_label(*entry, "netns")));
    size_t n = labels.keys.n;
    dps_intern_free(&labels);
    return n;
}

size_t dps_netns_count_unreadable(const struct dps_analyzer *analyzer)
{
    return highest_count(analyzer, UNREADABLE);
}

size_t dps_netns_count_left_out(const struct dps_analyzer *analyzer)
{
    return highest_count(analyzer, LEFT_OUT);
}

const struct dps_analysis_class dps_namespaces_analysis = DPS_LEDGER_CLASS(watches);
