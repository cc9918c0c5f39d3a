/* Packets that took a slow path: DOCA's misses, Open vSwitch's upcalls, TCP's retransmits. */
#include <math.h>
#include <stdio.h>

#include "analysis/losses/counters.h"
#include "analysis/socket/tcp_peers.h"

#define PLACES_FOUND 3

struct slow_path_kind {
    const char *labels[4]; /* Rows with the same values of these are one place. */
    struct dps_burst_rule rule;
    double min_count;  /* In all bursts together. */
    const char *title; /* A format for the count and the subject, which is the first label. */
    const char *whole; /* What the slow packets are a share of. */
    struct dps_finding finding;

    /* The share that is stated is that of the whole run, not of the bursts. */
    bool states_share_of_run;
};

static const struct slow_path_kind pipe_misses = {
    .labels = { "pipe", "pipe_id", "port", "pid" },
    .rule = { .min_rate = 10, .min_share = 0.01 },
    .min_count = 100,
    .title = "%s packets matched no entry of DOCA pipe %s",
    .whole = "counted packets",
    .finding = { "doca_misses", DPS_HINT, .score = 42,
                 .advice = "Unless its miss path is meant to carry traffic, entries are lacking, "
                           "late or aged out. Compare its match with the packets.",
                 .metrics = { "doca.packets", "doca.pipe_entries" } },
};

static const struct slow_path_kind ovs_upcalls = {
    .labels = { "datapath" },
    .rule = { .min_rate = 100, .min_share = 0.01 },
    .min_count = 500,
    .title = "%s packets needed an upcall in Open vSwitch's %s",
    .whole = "packets",
    .finding = { "ovs_upcalls", DPS_HINT, .score = 44,
                 .advice =
                     "An upcall costs far more than a hit. Give 'ovs-appctl dpctl/dump-flows' "
                     "to 'dpscope flows' to see which fields keep the flows narrow.",
                 .metrics = { "ovs.datapath_misses", "ovs.datapath_hits", "ovs.datapath_flows" } },
    .states_share_of_run = true,
};

/* A pipe or a datapath.  Its key in the map names it: " in pipe p, port 0". */
struct slow_place {
    const struct slow_path_kind *kind;
    char subject[DPS_NAME_BYTES];
    struct dps_burst burst;
    double whole_of_run; /* NaN if some of it was not measured. */
};

struct slow_paths {
    struct dps_analyzer *analyzer;
    DPS_MAP(struct slow_place) places;
};

struct slow_path_row {
    struct dps_watched watched;
    uint32_t place; /* DPS_NO_ID until the row first moves, which most never do. */
    bool is_miss;
};

static bool row_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct slow_path_row *row = state;
    const char *doca_kind = dps_watched_label(state, "kind");
    row->place = DPS_NO_ID;
    row->is_miss = !strcmp(doca_kind, "miss");
    return strcmp(doca_kind, "shared") != 0;
}

static struct slow_place *find_place(struct slow_paths *paths, const struct slow_path_kind *kind,
                                     struct slow_path_row *row)
{
    struct dps_buf *name = &paths->analyzer->key;
    for (size_t i = 0; i < DPS_COUNT(kind->labels) && kind->labels[i]; i++) {
        const char *value = dps_watched_label(&row->watched, kind->labels[i]);
        const char *parts[] = { name->len ? ", " : " in ", kind->labels[i], " ", value };
        for (size_t j = 0; *value && j < DPS_COUNT(parts); j++)
            dps_buf_puts(name, parts[j]);
    }
    struct slow_place *place = dps_map_add(&paths->places, dps_name_key(dps_scratch_take(name)),
                                           (struct slow_place){ .kind = kind });
    paths->analyzer->watcher.failed |= !place;
    if (!place)
        return NULL;
    if (!*place->subject)
        snprintf(place->subject, sizeof place->subject, "%s",
                 dps_watched_label(&row->watched, kind->labels[0]));
    row->place = (uint32_t)(place - paths->places.at);
    return place;
}

/* Returns the row's place, or NULL if memory ran out. */
static struct slow_place *add(struct slow_paths *paths, const struct slow_path_kind *kind,
                              struct slow_path_row *row, const struct dps_move *move, double part,
                              double whole)
{
    struct slow_place *place =
        row->place == DPS_NO_ID ? find_place(paths, kind, row) : &paths->places.at[row->place];
    if (place) {
        dps_burst_add(&place->burst, &kind->rule, move, part, whole);
        place->whole_of_run += whole;
    }
    return place;
}

static void pipe_moved(void *context, void *state, const struct dps_move *move)
{
    struct slow_path_row *row = state;
    add(context, &pipe_misses, row, move, row->is_miss ? move->by[0] : 0, move->by[0]);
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
    struct slow_place *place = add(context, &ovs_upcalls, state, move, upcalls,
                                   is_by_ports ? move->by[RX_PACKETS] : upcalls + move->by[HITS]);
    if (place && !is_by_ports && move->by[OFFLOADED] > 0)
        place->whole_of_run = NAN;
}

static const struct dps_watch watches[] = {
    { { "doca.packets" },
      sizeof(struct slow_path_row),
      row_joined,
      pipe_moved,
      .skips_rest = true },
    { { [MISSES] = "ovs.datapath_misses",
        [HITS] = "ovs.datapath_hits",
        [LOST] = "ovs.datapath_lost",
        [MASKS] = "ovs.datapath_masks",
        [OFFLOADED] = "ovs.datapath_offloaded_flows",
        [RX_PACKETS] = "ovs.datapath_rx_packets" },
      sizeof(struct slow_path_row),
      row_joined,
      datapath_moved,
      .skips_rest = true },
};

static void find_slow_path(struct dps_analyzer *analyzer, const struct slow_place *place,
                           const char *name)
{
    const struct slow_path_kind *kind = place->kind;
    struct dps_findings *out = analyzer->findings;
    struct dps_burst burst = dps_burst_closed(place->burst, &kind->rule);
    double part = burst.bursts.sums[DPS_PART];
    double whole = kind->states_share_of_run ? place->whole_of_run : burst.bursts.sums[DPS_WHOLE];
    double share = dps_ratio(part, whole);
    struct dps_human peak = dps_human_count(burst.peak_rate);
    dps_buf_puts(&out->subject, place->subject);
    dps_buf_printf(&out->title, kind->title, dps_human_total(part).text, place->subject);

    /* The share can be over 1, since a recirculated packet can need an upcall on each pass. */
    if (share <= 1)
        dps_buf_printf(&out->evidence, "They were %s of the %s %s%s, and up to %s in a second.",
                       dps_human_share(share).text, dps_human_total(whole).text, kind->whole, name,
                       peak.text);
    else
        dps_buf_printf(&out->evidence, "They were up to %s in a second%s.", peak.text, name);
    if (isnan(whole))
        dps_buf_puts(&out->evidence,
                     " Their share is unknown: offloaded packets were not counted.");

    struct dps_finding finding = kind->finding;
    if (!isnan(place->whole_of_run))
        finding.score += 30 * part / DPS_MAX(part, burst.bursts.sums[DPS_WHOLE]);
    dps_analysis_find(analyzer, burst.bursts, finding);
}

static void find_worst(const struct slow_paths *paths, const struct slow_path_kind *kind)
{
    struct slow_candidate {
        double count;
        const struct slow_place *place;
    };
    DPS_BEST(struct slow_candidate, PLACES_FOUND) worst = { 0 };
    DPS_EACH (place, &paths->places) {
        double count = dps_burst_closed(place->burst, &kind->rule).bursts.sums[DPS_PART];
        if (place->kind == kind && count >= kind->min_count)
            dps_best_offer(&worst, &((struct slow_candidate){ count, place }));
    }
    for (size_t i = 0; i < worst.n; i++)
        find_slow_path(paths->analyzer, worst.at[i].place,
                       dps_name_of(&paths->places, worst.at[i].place));
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    find_worst(state, &pipe_misses);
    find_worst(state, &ovs_upcalls);
    dps_tcp_find_retransmits(analyzer);
}

static void free_state(void *state)
{
    dps_map_free(&((struct slow_paths *)state)->places);
}

const struct dps_analysis_class dps_slow_path_analysis = { .state_size = sizeof(struct slow_paths),
                                                           DPS_WATCHES(watches),
                                                           .judge = judge,
                                                           .free = free_state };
