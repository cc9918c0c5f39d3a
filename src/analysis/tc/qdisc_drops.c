/* Which qdiscs dropped the packets.  A qdisc's counter includes the drops of those below it, so the
 * root has the total and says little about the place. */
#include <math.h>
#include <stdio.h>

#include "analysis/qdiscs.h"
#include "analysis/tc/qdisc_story.h"
#include "analysis/tc/settings.h"
#include "analysis/tc/tc_filters.h"

enum {
    QDISCS,
    QDISC_NOTES,
    CLASSES,
    CLASS_NOTES
};

static const struct dps_watch watches[] = {
    [QDISCS] = DPS_LEDGER_WATCH(DPS_QDISC_METRICS),
    [QDISC_NOTES] = DPS_LEDGER_WATCH("qdisc.info"),
    [CLASSES] = DPS_LEDGER_WATCH("qdisc.class_drops"),
    [CLASS_NOTES] = DPS_LEDGER_WATCH("qdisc.class_info"),
};

/* The kernel nests qdiscs no deeper, but a recording may say anything. */
#define MAX_DEPTH 16

struct qdisc_node {
    struct dps_qdisc_story story;
    unsigned long ifindex;
    const struct qdisc_node *above;
    double own; /* Its drops without those of its children. */
    struct dps_interval_sums when;
};

typedef DPS_ARRAY(struct qdisc_node) qdisc_nodes;

/* The qdiscs that one link has had, oldest first. */
struct qdisc_tree {
    struct dps_loss_case *loss;
    struct qdisc_node *at;
    size_t n;
    qdisc_nodes classes;
    dps_tc_culprits culprits;
};

static const dps_ledger_list *entries(const struct dps_loss_case *loss, size_t watch)
{
    return dps_ledger_entries(loss->analyzer, &dps_qdisc_drops_analysis, &watches[watch]);
}

static struct qdisc_node node_of(const struct dps_ledger_entry *entry)
{
    struct dps_qdisc_story story = {
        entry,
        dps_ledger_label(entry, "interface"),
        dps_ledger_label(entry, "kind"),
        dps_ledger_label(entry, "handle"),
        dps_ledger_label(entry, "parent"),
        .class = dps_ledger_label(entry, "class"),
        .n_queues = 1,
        .n_sent = dps_ledger_known(entry, entry->total, DPS_QUEUE_SENT),
        .shaper_settings = "",
    };
    return (struct qdisc_node){ story, strtoul(dps_ledger_label(entry, "ifindex"), NULL, 10),
                                .own = entry->total[DPS_QUEUE_DROPS], .when = entry->rose };
}

/* The parent 1:10 is a class of the qdisc 1:, and :3 one of the root with the handle 0:. */
static struct dps_slice major_of(const char *handle)
{
    struct dps_slice rest = dps_slice_of(strcmp(handle, "0:") != 0 ? handle : ":");
    return dps_slice_cut(&rest, ':');
}

static void adopt(struct qdisc_node *parent, struct qdisc_node *child)
{
    const struct dps_ledger_entry *entry = child->story.qdisc;
    child->above = parent;
    parent->own -= entry->total[DPS_QUEUE_DROPS];
    parent->story.has_lost_child |=
        entry->last_ns >= parent->when.start_ns && entry->last_ns < parent->when.end_ns;
}

/* A handle can be used again, so a child belongs to the last one that had it before the child came.
 * Only the order of a dump puts a child first, and the second pass is for that. */
static void link_up(struct qdisc_tree *tree)
{
    DPS_MAP(struct qdisc_node *) by_major = { 0 };
    for (int pass = 0; pass < 2; pass++) {
        DPS_EACH (node, tree) {
            bool is_root = !strcmp(node->story.parent, "root");
            struct qdisc_node **parent = dps_map_find(&by_major, major_of(node->story.parent));
            if (parent && !is_root && !node->above)
                adopt(*parent, node);
            if (!pass && (is_root || strcmp(node->story.handle, "0:") != 0) &&
                !dps_map_set(&by_major, major_of(node->story.handle), node))
                tree->loss->analyzer->findings->failed = true;
        }
    }
    dps_map_free(&by_major);
}

static bool is_class_of(const struct dps_ledger_entry *class, const struct qdisc_node *node)
{
    return !dps_row_compare_bytes(class->row, node->story.qdisc->row) &&
           class->first_ns >= node->story.qdisc->first_ns &&
           class->first_ns <= node->story.qdisc->last_ns;
}

static const char *settings_of(const struct dps_loss_case *loss,
                               const struct dps_ledger_entry *entry)
{
    bool is_class = *dps_ledger_label(entry, "class");
    return dps_tc_note(entries(loss, is_class ? CLASS_NOTES : QDISC_NOTES), entry, "settings");
}

static void find_shaper(const struct dps_loss_case *loss, struct qdisc_node *node)
{
    struct dps_qdisc_story *story = &node->story;
    const struct qdisc_node *below = node;
    for (int depth = 0; below->above && depth < MAX_DEPTH; depth++, below = below->above) {
        const struct dps_qdisc_story *above = &below->above->story;
        const char *class = below->story.parent, *settings = settings_of(loss, above->qdisc);
        DPS_EACH (entry, entries(loss, CLASSES)) {
            if (is_class_of(*entry, below->above) && dps_ledger_is(*entry, "class", class))
                settings = settings_of(loss, *entry);
        }
        if (!dps_tc_word(settings, "rate").len)
            continue;
        bool is_class = dps_tc_word(settings, "ceil").len;
        snprintf(story->shaper, sizeof story->shaper, "%s%s%s%s %s", is_class ? "class " : "",
                 is_class ? class : "", is_class ? " of " : "", above->kind, above->handle);
        story->shaper_settings = settings;
        return;
    }
}

/* An htb class without a qdisc of its own has a hidden one, whose drops are the htb's own. */
static void split_off_classes(struct qdisc_tree *tree, struct qdisc_node *node)
{
    DPS_MAP(double) below = { 0 };
    bool *failed = &tree->loss->analyzer->findings->failed;
    DPS_EACH (child, tree) {
        if (child->above != node)
            continue;
        double *sum = dps_map_add(&below, dps_slice_of(child->story.parent), 0);
        if (sum)
            *sum += child->story.qdisc->total[DPS_QUEUE_DROPS];
        *failed |= !sum;
    }
    DPS_EACH (entry, entries(tree->loss, CLASSES)) {
        if (!is_class_of(*entry, node))
            continue;
        struct qdisc_node class = node_of(*entry);
        const double *sum = dps_map_find(&below, dps_slice_of(class.story.class));
        class.own = DPS_MIN(class.own - (sum ? *sum : 0), node->own);
        if (class.own <= 0)
            continue;
        node->own -= class.own;
        *failed |= !dps_array_push(&tree->classes, class);
    }
    dps_map_free(&below);
}

/* A qdisc that was renamed or made anew gets one finding, and so do a link's default qdiscs. */
static bool merge(struct qdisc_node *node, const struct qdisc_node *later)
{
    struct dps_qdisc_story *story = &node->story;
    bool is_same_queue = !strcmp(story->parent, later->story.parent);
    if (strcmp(story->handle, later->story.handle) != 0 ||
        strcmp(story->class, later->story.class) != 0 ||
        strcmp(story->kind, later->story.kind) != 0 ||
        (!is_same_queue && strcmp(story->handle, "0:") != 0))
        return false;
    node->own += later->own;
    dps_interval_sums_extend(&node->when, &later->when);
    story->n_queues += !is_same_queue;
    story->n_sent += later->story.n_sent;
    story->interface = later->story.interface;
    story->qdisc = later->story.qdisc;
    return true;
}

static void accuse(struct qdisc_tree *tree, struct qdisc_node *node)
{
    /* The list is cut in the end, so one that has many culprits need not be searched. */
    for (size_t i = 0; i < DPS_MIN(tree->culprits.n, (size_t)DPS_TC_MAX_CULPRITS); i++) {
        struct dps_tc_culprit *known = &tree->culprits.at[i];
        struct qdisc_node *first = (struct qdisc_node *)known->subject;
        if (known->report == dps_qdisc_report && merge(first, node)) {
            known->packets = first->own;
            known->when = first->when;
            return;
        }
    }
    struct dps_tc_culprit culprit = { node->own, node->when, .report = dps_qdisc_report,
                                      .subject = node };
    tree->loss->analyzer->findings->failed |= !dps_array_push(&tree->culprits, culprit);
}

/* These look-ups take long, so only the culprits that will be reported get them. */
static void look_up(const struct qdisc_tree *tree, struct dps_tc_culprit *culprit)
{
    struct qdisc_node *node = (struct qdisc_node *)culprit->subject;
    node->story.settings = settings_of(tree->loss, node->story.qdisc);
    find_shaper(tree->loss, node);
    const char *class = *node->story.class ? node->story.class : node->story.parent;
    dps_tc_find_matches(tree->loss, node->story.interface, class, culprit);
}

static void explain_link(struct qdisc_tree *tree)
{
    struct dps_loss_case *loss = tree->loss;
    struct dps_tc_site site = { tree->at[tree->n - 1].story.interface, "" };
    link_up(tree);
    DPS_EACH (node, tree) {
        if (dps_qdisc_kind_only_sums(node->story.kind))
            node->own = 0;
        if (node->own > 0 && !strcmp(node->story.kind, "htb"))
            split_off_classes(tree, node);
        if (node->own > 0)
            node->own -= dps_tc_accuse_filters_of(loss, node->story.qdisc, &tree->culprits);
        if (node->own > 0)
            accuse(tree, node);
    }
    DPS_EACH (class, &tree->classes)
        accuse(tree, class);

    /* A qdisc that goes with its link does not tell its last counts. */
    if (!tree->culprits.n && tree->n == 1 && dps_tc_unclaimed_at(loss, &site) > 0) {
        tree->at->story.n_sent = NAN;
        accuse(tree, tree->at);
    }
    dps_tc_rank(&tree->culprits);
    for (size_t i = 0; i < DPS_MIN(tree->culprits.n, (size_t)DPS_TC_MAX_CULPRITS); i++) {
        if (tree->culprits.at[i].report == dps_qdisc_report)
            look_up(tree, &tree->culprits.at[i]);
    }
    dps_tc_blame(loss, &site, &tree->culprits);
    tree->classes.n = 0;
}

static int compare_nodes(const void *a, const void *b)
{
    const struct qdisc_node *left = a, *right = b;
    return DPS_COMPARE(left->ifindex, right->ifindex)
               ?: DPS_COMPARE(left->story.qdisc->row->id, right->story.qdisc->row->id);
}

static void explain(struct dps_loss_case *loss, void *state)
{
    if (!dps_case_is(loss, "qdisc"))
        return;
    qdisc_nodes nodes = { 0 };
    DPS_EACH (entry, entries(loss, QDISCS)) {
        if (dps_tc_is_in_case(*entry, loss) && !dps_tc_is_hook_qdisc(*entry))
            loss->analyzer->findings->failed |= !dps_array_push(&nodes, node_of(*entry));
    }
    dps_array_sort(&nodes, compare_nodes);

    struct qdisc_tree tree = { loss };
    for (size_t first = 0; first < nodes.n; first += tree.n) {
        tree.at = &nodes.at[first];
        tree.n = 1;
        while (first + tree.n < nodes.n && tree.at[tree.n].ifindex == tree.at->ifindex)
            tree.n++;
        explain_link(&tree);
    }
    dps_array_free(&tree.classes);
    dps_array_free(&tree.culprits);
    dps_array_free(&nodes);
}

const struct dps_analysis_class dps_qdisc_drops_analysis =
    DPS_LEDGER_CLASS(watches, .explain = explain);
