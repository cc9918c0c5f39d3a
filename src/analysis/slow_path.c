#include "analysis/slow_path.h"

#include <math.h>

#include "metric/format.h"

#define PLACES_FOUND 3

struct slow_path_kind {
    struct dps_watch watch;
    const char *labels[4]; /* That tell places apart.  The first is the subject. */
    struct dps_burst_rule rule;
    double min_count;
    const char *title; /* With the count and the subject. */
    const char *whole;
    struct dps_finding finding;

    /* The share that is stated is that of the whole run, not of the seconds with many. */
    bool states_share_of_run;
};

struct dps_slow_path {
    const struct slow_path_kind *way;
    char *subject, *place;
    struct dps_burst burst;
    double whole_of_run; /* NaN if some of it was not measured. */
};

struct slow_path_row {
    struct dps_watched watched;
    const struct slow_path_kind *way;
    uint32_t place;
    bool is_miss;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct slow_path_row *live = state;
    const char *kind = dps_watched_label(state, "kind");
    live->way = (const struct slow_path_kind *)watch;
    live->place = DPS_NO_ID;
    live->is_miss = !strcmp(kind, "miss");
    return strcmp(kind, "shared") != 0;
}

static uint32_t find_place(struct dps_slow_paths *slow_paths, const struct slow_path_row *live)
{
    const struct slow_path_kind *way = live->way;
    struct dps_buf *text = &slow_paths->text;
    dps_buf_clear(text);
    for (size_t i = 0; i < DPS_COUNT(way->labels) && way->labels[i]; i++) {
        const char *value = dps_watched_label(&live->watched, way->labels[i]);
        if (*value)
            dps_buf_printf(text, "%s%s %s", text->len ? ", " : " in ", way->labels[i], value);
    }
    const char *place = dps_buf_str(text);
    uint32_t id = !text->failed && dps_array_reserve(&slow_paths->places, slow_paths->places.n + 1)
                      ? dps_intern(&slow_paths->keys, dps_slice_of(place))
                      : DPS_NO_ID;
    if (id != slow_paths->places.n)
        return id;
    struct dps_slow_path fresh = { way, strdup(dps_watched_label(&live->watched, way->labels[0])),
                                   strdup(place) };
    slow_paths->places.at[slow_paths->places.n++] = fresh;
    return fresh.subject && fresh.place ? id : DPS_NO_ID;
}

/* Returns the row's place, or NULL if memory ran out. */
static struct dps_slow_path *add(struct dps_slow_paths *slow_paths, struct slow_path_row *live,
                                 const struct dps_move *move, double part, double whole)
{
    if (live->place == DPS_NO_ID && (live->place = find_place(slow_paths, live)) == DPS_NO_ID) {
        slow_paths->scene->watcher.failed = true;
        return NULL;
    }
    struct dps_slow_path *slow_path = &slow_paths->places.at[live->place];
    dps_burst_add(&slow_path->burst, &live->way->rule, move, part, whole);
    slow_path->whole_of_run += whole;
    return slow_path;
}

static void pipe_moved(void *context, void *state, const struct dps_move *move)
{
    add(context, state, move, ((struct slow_path_row *)state)->is_miss ? move->by[0] : 0,
        move->by[0]);
}

/* The second counter is of the packets that took the usual way. */
static void pair_moved(void *context, void *state, const struct dps_move *move)
{
    add(context, state, move, move->by[0], move->by[0] + move->by[1]);
}

static bool has_metric(const struct dps_table *table, const char *name)
{
    for (size_t i = 0; i < table->n_metrics; i++) {
        if (!strcmp(table->metrics[i].name, name))
            return true;
    }
    return false;
}

bool dps_lost_means_failed_upcalls(const struct dps_watched *datapath, bool has_masks)
{
    return !has_masks && has_metric(datapath->table, "ovs.datapath_masks") &&
           !has_metric(datapath->table, "ovs.datapath_rx_packets");
}

/* The metrics that are watched in a datapath. */
enum {
    MISSES,
    HITS,
    LOST,
    MASKS,
    OFFLOADED,
    RX_PACKETS
};

/* The hits leave out the packets of offloaded flows.  Where there may be such flows, the ports tell
 * how many packets there were; without them, the lookups are only the least that there were. */
static void datapath_moved(void *context, void *state, const struct dps_move *move)
{
    double upcalls = move->by[MISSES];
    if (dps_lost_means_failed_upcalls(state, move->known & DPS_BIT(MASKS)))
        upcalls += move->by[LOST];
    bool is_by_ports = move->known & DPS_BIT(OFFLOADED) && move->known & DPS_BIT(RX_PACKETS);
    struct dps_slow_path *slow_path =
        add(context, state, move, upcalls,
            is_by_ports ? move->by[RX_PACKETS] : upcalls + move->by[HITS]);
    if (slow_path && !is_by_ports && move->by[OFFLOADED] > 0)
        slow_path->whole_of_run = NAN;
}

static const struct slow_path_kind ways[] = {
    { { { "doca.packets" },
        sizeof(struct slow_path_row),
        row_joined,
        pipe_moved,
        .skips_rest = true },
      { "pipe", "pipe_id", "port", "pid" },
      { 10, 0.01 },
      100,
      "%s packets matched no entry of DOCA pipe %s",
      "counted packets",
      { "doca_misses", DPS_HINT, .score = 42,
        .advice = "Unless its miss path is meant to carry traffic, entries are lacking, late or "
                  "aged out. Compare its match with the packets.",
        .metrics = { "doca.packets", "doca.pipe_entries" } } },
    { { { [MISSES] = "ovs.datapath_misses",
          [HITS] = "ovs.datapath_hits",
          [LOST] = "ovs.datapath_lost",
          [MASKS] = "ovs.datapath_masks",
          [OFFLOADED] = "ovs.datapath_offloaded_flows",
          [RX_PACKETS] = "ovs.datapath_rx_packets" },
        sizeof(struct slow_path_row),
        row_joined,
        datapath_moved,
        .skips_rest = true },
      { "datapath" },
      { 100, 0.01 },
      500,
      "%s packets needed an upcall in Open vSwitch's %s",
      "packets",
      { "ovs_upcalls", DPS_HINT, .score = 44,
        .advice = "An upcall costs far more than a hit. Give 'ovs-appctl dpctl/dump-flows' to "
                  "'dpscope flows' to see which fields keep the flows narrow.",
        .metrics = { "ovs.datapath_misses", "ovs.datapath_hits", "ovs.datapath_flows" } },
      .states_share_of_run = true },
    { { { "drop.tcp_retransmits", "drop.tcp_sent_segments" },
        sizeof(struct slow_path_row),
        row_joined,
        pair_moved,
        .skips_rest = true },
      { "netns" },
      { 10, 0.01 },
      100,
      "TCP sent %s segments again%.0s",
      "segments sent",
      { "tcp_retransmits", DPS_LOSS, .score = 48,
        .advice = "Packets are lost or reordered, here or along the path: 'ss -ti' shows on which "
                  "connections.",
        .metrics = { "drop.tcp_retransmits", "drop.tcp_sent_segments", "drop.tcp_timeouts" } } },
};

void dps_slow_paths_start(struct dps_slow_paths *slow_paths, struct dps_analysis_context *scene)
{
    slow_paths->scene = scene;
    for (size_t i = 0; i < DPS_COUNT(ways); i++)
        dps_watcher_order(&scene->watcher, &ways[i].watch, slow_paths);
}

static void put_evidence(struct dps_buf *out, const struct dps_slow_path *slow_path)
{
    const struct dps_interval_sums *held = &slow_path->burst.held;
    double whole =
        slow_path->way->states_share_of_run ? slow_path->whole_of_run : held->sums[DPS_WHOLE];
    double share = dps_ratio(held->sums[DPS_PART], whole);
    struct dps_human peak = dps_human_count(slow_path->burst.peak_rate);

    /* A packet that is recirculated can need an upcall on each pass. */
    if (share <= 1)
        dps_buf_printf(out, "They were %s of the %s %s%s, and up to %s in a second.",
                       dps_human_share(share).text, dps_human_total(whole).text,
                       slow_path->way->whole, slow_path->place, peak.text);
    else
        dps_buf_printf(out, "They were up to %s in a second%s.", peak.text, slow_path->place);
    if (isnan(whole))
        dps_buf_puts(out, " Their share is unknown: offloaded packets were not counted.");
}

static void find_slow_path(struct dps_analysis_context *scene,
                           const struct dps_slow_path *slow_path)
{
    struct dps_findings *out = scene->findings;
    const struct dps_interval_sums *held = &slow_path->burst.held;
    double part = held->sums[DPS_PART];
    dps_buf_puts(&out->subject, slow_path->subject);
    dps_buf_printf(&out->title, slow_path->way->title, dps_human_total(part).text,
                   slow_path->subject);
    put_evidence(&out->evidence, slow_path);
    struct dps_finding finding = slow_path->way->finding;
    if (!isnan(slow_path->whole_of_run))
        finding.score += 30 * part / DPS_MAX(part, held->sums[DPS_WHOLE]);
    dps_analysis_context_find(scene, held, finding);
}

void dps_slow_paths_judge(struct dps_slow_paths *slow_paths)
{
    for (const struct slow_path_kind *way = ways; way < ways + DPS_COUNT(ways); way++) {
        struct slow_path_candidate {
            double count;
            const struct dps_slow_path *slow_path;
        };
        DPS_BEST(struct slow_path_candidate, PLACES_FOUND) worst = { 0 };
        DPS_EACH (slow_path, &slow_paths->places) {
            if (slow_path->way != way)
                continue;
            dps_burst_finish(&slow_path->burst, &way->rule);
            struct slow_path_candidate candidate = { slow_path->burst.held.sums[DPS_PART],
                                                     slow_path };
            if (candidate.count >= way->min_count)
                dps_best_offer(&worst, &candidate);
        }
        for (size_t i = 0; i < worst.n; i++)
            find_slow_path(slow_paths->scene, worst.at[i].slow_path);
    }
}

void dps_slow_paths_free(struct dps_slow_paths *slow_paths)
{
    DPS_EACH (slow_path, &slow_paths->places) {
        free(slow_path->subject);
        free(slow_path->place);
    }
    dps_array_free(&slow_paths->places);
    dps_intern_free(&slow_paths->keys);
    dps_buf_free(&slow_paths->text);
}
