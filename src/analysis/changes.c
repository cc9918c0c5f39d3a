/* The changes of the host: links, addresses, routes, qdiscs, programs, processes.  Those near a
 * finding in time and place go on its timeline, and the report lists them all. */
#include "analysis/analysis.h"

/* With twice as many, the older half is forgotten. */
#define KEPT_CHANGES 2048

/* A change can explain a loss that begins this much later, as when a cache runs out first. */
#define LEAD_NS (30 * DPS_SECOND)

struct host_change {
    int64_t time_ns, unix_ns;
    char *netns, *interface, *text;
};

struct host_changes {
    struct dps_analyzer *analyzer;
    DPS_ARRAY(struct host_change) list;
    size_t n_forgotten;
};

static void free_change(struct host_change *change)
{
    free(change->netns);
    free(change->interface);
    free(change->text);
}

/* Sources are read on several threads, so a change may arrive after a later one. */
static void keep(struct host_changes *changes, struct host_change change)
{
    if (changes->list.n == 2 * (size_t)KEPT_CHANGES) {
        for (size_t i = 0; i < KEPT_CHANGES; i++)
            free_change(&changes->list.at[i]);
        memcpy(changes->list.at, changes->list.at + KEPT_CHANGES, KEPT_CHANGES * sizeof change);
        changes->list.n = KEPT_CHANGES;
        changes->n_forgotten += KEPT_CHANGES;
    }
    if (!change.netns || !change.interface || !change.text ||
        !dps_array_push(&changes->list, change)) {
        free_change(&change);
        changes->analyzer->watcher.failed = true;
        return;
    }
    struct host_change *at = &changes->list.at[changes->list.n - 1];
    for (; at > changes->list.at && at[-1].time_ns > change.time_ns; at--)
        *at = at[-1];
    *at = change;
}

static void add(void *state, const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        const char *text = dps_event_text_of(&event, DPS_FIELD_CHANGE);
        if (*text)
            keep(state, (struct host_change){ event.time_ns, event.time_ns + frame->clock.wall_ns,
                                              strdup(dps_event_text_of(&event, "netns")),
                                              strdup(dps_event_text_of(&event, "interface")),
                                              strdup(text) });
    }
}

struct ranked_change {
    double relevance;
    const struct host_change *change;
};

/* What happened just before the beginning explains the most, and then what ended it.  A change of
 * the finding's own interface goes before all others. */
static double relevance(const struct host_change *change, const struct dps_finding *finding)
{
    int64_t distance_ns = DPS_MIN(llabs(change->time_ns - finding->start_ns),
                                  llabs(change->time_ns - finding->end_ns) + DPS_SECOND);
    bool is_here =
        finding->interface && *finding->interface && !strcmp(change->interface, finding->interface);
    return (is_here ? 2 : 1) + 1 / (2 + (double)distance_ns / DPS_SECOND);
}

static int compare_positions(const void *a, const void *b)
{
    return DPS_COMPARE(((const struct ranked_change *)a)->change,
                       ((const struct ranked_change *)b)->change);
}

static void put_on_timeline(const struct host_changes *changes, struct dps_finding *finding)
{
    /* A change has the time at which it was noticed, which is up to a sample after it was made. */
    int64_t slack_ns = changes->analyzer->cost->resolution_ns * 3 / 2;
    DPS_BEST(struct ranked_change, DPS_FINDING_CHANGES) best = { 0 };
    size_t n_near = 0;
    DPS_EACH (change, &changes->list) {
        if (change->time_ns < finding->start_ns - LEAD_NS ||
            change->time_ns > finding->end_ns + slack_ns ||
            strcmp(change->netns, finding->netns) != 0)
            continue;
        dps_best_offer(&best, (&(struct ranked_change){ relevance(change, finding), change }));
        n_near++;
    }
    dps_array_sort(&best, compare_positions);
    for (size_t i = 0; i < best.n; i++) {
        const struct host_change *change = best.at[i].change;
        finding->changes[i] =
            (struct dps_finding_change){ change->time_ns, change->unix_ns, strdup(change->text) };
        changes->analyzer->findings->failed |= !finding->changes[i].text;
        finding->n_changes_before += change->time_ns <= finding->start_ns + slack_ns;
    }
    finding->n_changes = best.n;
    finding->n_more_changes = n_near - best.n;
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    DPS_EACH (finding, &analyzer->findings->list) {
        if (finding->netns)
            put_on_timeline(state, finding);
    }
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    static const struct dps_result_column columns[] = {
        { "time_ns", "time", dps_result_whole },
        { "netns", "namespace" },
        { "interface" },
        { "change", "change", .overflow = DPS_OVERFLOW_WRAP },
    };
    const struct host_changes *changes = state;
    int64_t zero_ns = analyzer->cost->span.start_ns - analyzer->cost->skipped_ns;
    const char *title =
        !changes->n_forgotten
            ? "Changes"
            : dps_result_printf(results, "Changes: the last %s of %s",
                                dps_human_exact(changes->list.n).text,
                                dps_human_exact(changes->list.n + changes->n_forgotten).text);
    dps_result_begin(results, "changes", title, columns, DPS_COUNT(columns));
    DPS_EACH (change, &changes->list) {
        dps_result_cell(results, (struct dps_result_cell){
                                     dps_human_offset(change->time_ns - zero_ns, false).text,
                                     (double)change->unix_ns, change->unix_ns });
        dps_result_text(results, change->netns);
        dps_result_text(results, *change->interface ? change->interface : NULL);
        dps_result_text(results, change->text);
    }
    dps_result_end(results, false, NULL);
}

static void free_state(void *state)
{
    struct host_changes *changes = state;
    DPS_EACH (change, &changes->list)
        free_change(change);
    dps_array_free(&changes->list);
}

const struct dps_analysis_class dps_changes_analysis = { .state_size = sizeof(struct host_changes),
                                                         .add = add,
                                                         .judge = judge,
                                                         .describe = describe,
                                                         .free = free_state };
