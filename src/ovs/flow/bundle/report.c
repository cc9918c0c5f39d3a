#include "ovs/flow/bundle/report.h"

#include "render/units.h"

#define MOST_NAMES 4
#define LONGEST_NAME 100

/* A list of names that shows only its first few. */
struct name_list {
    struct dps_buf text;
    struct dps_intern names;
};

static void list_name(struct name_list *listing, struct dps_slice name)
{
    size_t n_before = listing->names.keys.n;
    if (dps_intern(&listing->names, name) != n_before || n_before >= MOST_NAMES)
        return;
    dps_buf_puts(&listing->text, n_before ? ", " : "");
    dps_buf_put_slice(&listing->text, dps_slice_take(name, LONGEST_NAME));
}

/* Appends the names between two texts, unless there are none.  Frees the listing. */
static bool put_listing(struct dps_buf *out, const char *before, struct name_list *listing,
                        const char *after)
{
    size_t n_names = listing->names.keys.n;
    if (n_names) {
        dps_buf_puts(out, before);
        dps_buf_append(out, &listing->text);
        dps_put_more(out, n_names, DPS_MIN(n_names, MOST_NAMES));
        dps_buf_puts(out, after);
    }
    dps_buf_free(&listing->text);
    dps_intern_free(&listing->names);
    return n_names;
}

static void add_notice(dps_names *notices, const char *before, struct name_list *listing,
                       const char *after)
{
    struct dps_buf text = { 0 };
    if (put_listing(&text, before, listing, after))
        dps_names_add(notices, dps_buf_str(&text));
    dps_buf_free(&text);
}

static struct dps_slice name_of(const struct dps_bundle_file *file)
{
    return dps_slice_after_last(dps_slice_of(file->path), '/');
}

static struct dps_slice title_of(const struct dps_bundle_file *file)
{
    return dps_file_names_bridge(file) ? file->bridge : name_of(file);
}

/* Appends what the host has besides OpenFlow flows.  'separator' precedes the first item. */
static void put_subjects(struct dps_buf *out, uint64_t found, const char *separator)
{
    static const struct {
        uint64_t subjects;
        const char *name;
    } items[] = {
        { DPS_SUBJECTS(FEATURES, PORT_DESC) | DPS_SUBJECTS(CONF_DB, DPCTL_SHOW), "ports" },
        { DPS_SUBJECT(GROUPS), "groups" },
        { DPS_SUBJECT(METERS), "meters" },
        { DPS_SUBJECT(DATAPATH_FLOWS), "datapath flows" },
        { DPS_SUBJECT(CONNTRACK), "conntrack" },
    };
    for (size_t i = 0; i < DPS_COUNT(items); i++) {
        if (found & items[i].subjects) {
            dps_buf_printf(out, "%s%s", separator, items[i].name);
            separator = ", ";
        }
    }
    bool has_south = found & DPS_SUBJECT(SOUTHBOUND), has_north = found & DPS_SUBJECT(NORTHBOUND);
    if (has_south || has_north)
        dps_buf_printf(out, "%s%s", separator,
                       !has_north   ? "OVN's Southbound database"
                       : !has_south ? "OVN's Northbound database"
                                    : "both OVN databases");
}

/* Lists the bridges that have no dump, but an error message or a link in its place. */
static void list_undumped(const struct dps_bundle *bundle, uint64_t subject,
                          struct name_list *bridges)
{
    struct dps_intern dumped = { .borrows = true };
    DPS_EACH (file, &bundle->files) {
        if (file->is_of_host && file->subjects & DPS_SUBJECT(FLOWS) && file->bridge.len)
            dps_intern(&dumped, file->bridge);
    }
    DPS_EACH (file, &bundle->files) {
        if (file->is_of_host && file->subjects & subject &&
            dps_intern_find(&dumped, file->bridge) == DPS_NO_ID)
            list_name(bridges, title_of(file));
    }
    dps_intern_free(&dumped);
}

int dps_bundle_refuse(const struct dps_bundle *bundle, enum dps_flow_kind kind,
                      struct dps_error *err)
{
    struct dps_buf text = { 0 };
    struct name_list failed = { 0 };
    bool has_openflow = bundle->found & DPS_SUBJECT(FLOWS);
    dps_buf_puts(&text, has_openflow ? "; it has OpenFlow flows" : "");
    put_subjects(&text, bundle->found, has_openflow ? ", " : "; it has only ");
    list_undumped(bundle, DPS_SUBJECT(FAILED_DUMP), &failed);
    put_listing(&text, "; ovs-ofctl had failed for ", &failed, "");
    dps_reject(err, -EBADMSG, "%.300s has no dump of %s%sflows%s", bundle->name,
               kind ? dps_flow_kind_name(kind) : "", kind ? " " : "", dps_buf_str(&text));
    dps_buf_free(&text);
    if (bundle->found & DPS_SUBJECT(DATAPATH_FLOWS) || has_openflow)
        return -EBADMSG;
    if (bundle->found & DPS_SUBJECT(SOUTHBOUND))
        dps_error_remedy(err, "put the host's sos report or dump in one directory with it");
    else if (bundle->found & DPS_SUBJECT(LINK))
        dps_error_remedy(err, "symbolic links in it are not followed");
    else
        dps_error_remedy(err, "expected a sos report, a must-gather, the output of ovs-bugtool, "
                              "or saved output of ovs-ofctl dump-flows");
    return -EBADMSG;
}

static void describe_contents(const struct dps_bundle *bundle, dps_names *notices)
{
    struct dps_buf text = { 0 };
    struct name_list bridges = { 0 }, pastes = { 0 };
    DPS_EACH (file, &bundle->files) {
        if (file->is_used && file->subjects & DPS_SUBJECT(FLOWS))
            list_name(dps_file_names_bridge(file) ? &bridges : &pastes, title_of(file));
    }
    struct dps_slice who = bundle->host.len ? bundle->host : dps_slice_of(bundle->name);
    dps_buf_printf(&text, "%.*s: found ", DPS_SLICE_ARGS(dps_slice_take(who, DPS_LONGEST_PLACE)));
    bool has_flows = put_listing(&text, "flows of ", &bridges, "");
    has_flows |= put_listing(&text, has_flows ? " and in " : "flows in ", &pastes, "");
    if (!has_flows && (has_flows = bundle->found & DPS_SUBJECT(FLOWS)))
        dps_buf_puts(&text, "OpenFlow flows");
    put_subjects(&text, bundle->found, has_flows ? "; " : "");
    if (bundle->found & ~DPS_SUBJECTS(FAILED_DUMP, LINK))
        dps_names_add(notices, dps_buf_str(&text));
    dps_buf_free(&text);
}

void dps_bundle_describe(const struct dps_bundle *bundle, dps_names *notices)
{
    describe_contents(bundle, notices);
    struct name_list failed = { 0 }, links = { 0 }, parts = { 0 }, newest = { 0 }, older = { 0 };
    if (bundle->wanted & DPS_SUBJECT(FLOWS)) {
        list_undumped(bundle, DPS_SUBJECT(FAILED_DUMP), &failed);
        list_undumped(bundle, DPS_SUBJECT(LINK), &links);
    }
    DPS_EACH (file, &bundle->files) {
        if (file->is_used && file->subjects & DPS_ANY_FLOWS && file->rank == DPS_RANK_PART)
            list_name(&parts, name_of(file));
        if (file->is_used && file->subjects & (DPS_ANY_FLOWS | DPS_OVN_DATABASES) &&
            file->has_equal)
            list_name(&newest, name_of(file));
        if (file->is_used && file->subjects & DPS_ANY_FLOWS && file->has_newer)
            list_name(&older, name_of(file));
    }
    add_notice(notices, "warning: ovs-ofctl had failed, so there are no flows of ", &failed, "");
    add_notice(notices, "warning: links are not followed, so left out ", &links, "");
    add_notice(notices, "warning: only a part of the flows is in ", &parts,
               ", so answers may be wrong");
    add_notice(notices, "of several copies, the newest is used: ", &newest, "");
    add_notice(notices, "a newer dump shows less, so the older is used: ", &older, "");
}

static bool has_action(const struct dps_dump *dump, const char *text)
{
    DPS_EACH (flow, &dump->flows) {
        if (dps_slice_find(dps_flow_text(flow), text))
            return true;
    }
    return false;
}

static void describe_missing_ovn(const struct dps_bundle *bundle, dps_names *notices)
{
    struct name_list owners = { 0 };
    bool is_cut = false;
    DPS_EACH (file, &bundle->files) {
        if (!(file->subjects & DPS_SUBJECT(SOUTHBOUND)))
            continue;
        is_cut |= file->is_of_host && file->is_tail;
        if (!file->is_of_host)
            list_name(&owners, file->host.len  ? file->host
                               : file->pod.len ? file->pod
                                               : file->root);
    }
    struct dps_buf text = { 0 };
    dps_buf_puts(&text, is_cut ? "sos has kept only the end of the Southbound database"
                               : "no Southbound database");
    put_listing(&text, " (not used: that of ", &owners, ")");
    dps_buf_puts(&text, ", so OVN's names are not shown; --ovnsb-db adds one");
    dps_names_add(notices, dps_buf_str(&text));
    dps_buf_free(&text);
}

void dps_bundle_describe_gaps(const struct dps_bundle *bundle,
                              const struct dps_flow_session *session, bool follows_packets,
                              bool lacks_ovn, dps_names *notices)
{
    struct name_list portless = { 0 }, groupless = { 0 }, old = { 0 };
    bool has_ovn_flows = false;
    DPS_EACH (dump, &session->dumps) {
        struct dps_slice name = dps_slice_of(dump->bridge ?: "the bridge");
        if (follows_packets && !dump->config.ports.n)
            list_name(&portless, name);
        if (follows_packets && !dump->config.groups.n && has_action(dump, "group:"))
            list_name(&groupless, name);
        /* OVN keeps the logical datapath in the metadata, and the output port in reg15. */
        has_ovn_flows |= lacks_ovn && has_action(dump, "reg15=") && has_action(dump, "metadata=");
    }
    DPS_EACH (file, &bundle->files) {
        if (follows_packets && file->is_used && file->subjects & DPS_SUBJECT(FLOWS) &&
            file->rank == DPS_RANK_OF10)
            list_name(&old, title_of(file));
    }
    add_notice(notices, "no ports of ", &portless, ", so patch ports cannot be followed");
    add_notice(notices, "no groups of ", &groupless, ", so a trace ends at a group");
    add_notice(notices, "only OpenFlow 1.0, which hides meters and push_vlan, for ", &old, "");
    if (has_ovn_flows && !(bundle->found & DPS_SUBJECT(SOUTHBOUND)))
        describe_missing_ovn(bundle, notices);
}
