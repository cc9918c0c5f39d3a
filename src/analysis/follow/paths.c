/* Puts the tallies together.  A row that belongs to no path, or to no hop of it, is left out. */
#include "analysis/follow/paths.h"

#include <math.h>

#include "analysis/netns/namespaces.h"

struct paths_builder {
    struct dps_paths *paths;
    const struct dps_analyzer *analyzer;
    DPS_MAP(size_t) indexes;     /* Of each path, by its label. */
    DPS_MAP(const char *) names; /* Of each namespace, by its label. */
    bool failed;
};

/* -1 unless all of 'label' is a number up to 'max'. */
static int64_t number_in(const char *label, int64_t max)
{
    char *end;
    long long number = strtoll(label, &end, 10);
    return dps_is_digit(*label) && !*end && number <= max ? number : -1;
}

static const char *copy_name(struct paths_builder *builder, const char *label)
{
    struct dps_intern *names = &builder->paths->names;
    uint32_t id = dps_intern(names, dps_name_key(dps_netns_name(builder->analyzer, label)));
    builder->failed |= id == DPS_NO_ID;
    return id == DPS_NO_ID ? "" : names->keys.at[id].at;
}

/* The interface is the label after 'netns'. */
static struct dps_follow_place place_of(struct paths_builder *builder, const struct dps_row *row,
                                        size_t netns)
{
    const char *label = dps_row_label(row, netns);
    const char **name =
        dps_map_add(&builder->names, dps_name_key(label), copy_name(builder, label));
    builder->failed |= !name;
    return (struct dps_follow_place){ name ? *name : "", dps_row_label(row, netns + 1) };
}

static struct dps_path *find_path(struct paths_builder *builder, const char *id)
{
    const size_t *index = dps_map_find(&builder->indexes, dps_name_key(id));
    return index ? &builder->paths->list.at[*index] : NULL;
}

static struct dps_path_leg *find_leg(struct dps_path *path, const char *hop)
{
    int64_t i = path ? number_in(hop, (int64_t)path->hops.n) : -1;
    return i < 0 ? NULL : (size_t)i < path->hops.n ? &path->hops.at[i].leg : &path->last_leg;
}

static void add_totals(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    struct dps_paths *paths = builder->paths;
    builder->failed |= !dps_array_push(&paths->filters, dps_row_label(tally->row, 0));
    paths->known_totals |= tally->known;
    for (size_t i = 0; i < DPS_FOLLOW_RATE_LIMIT; i++)
        dps_total_add(&paths->totals[i], tally->sums[i]);
    paths->totals[DPS_FOLLOW_RATE_LIMIT] =
        DPS_MAX(paths->totals[DPS_FOLLOW_RATE_LIMIT], tally->sums[DPS_FOLLOW_RATE_LIMIT]);
}

static void add_path(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    struct dps_paths *paths = builder->paths;
    const struct dps_row *row = tally->row;
    if (!tally->sums[DPS_FOLLOW_PACKETS])
        return;
    struct dps_path path = {
        .id = dps_row_label(row, DPS_FOLLOW_PATH),
        .protocol = dps_row_label(row, DPS_FOLLOW_PATH_PROTOCOL),
        .packets = tally->sums[DPS_FOLLOW_PACKETS],
        .segments = tally->sums[DPS_FOLLOW_SEGMENTS],
        .bytes = tally->sums[DPS_FOLLOW_BYTES],
        .unread = DPS_MIN(tally->sums[DPS_FOLLOW_UNREAD], tally->sums[DPS_FOLLOW_PACKETS]),
        .end = { .kind = dps_row_label(row, DPS_FOLLOW_PATH_END),
                 .place = place_of(builder, row, DPS_FOLLOW_PATH_NETNS),
                 .reason = dps_row_label(row, DPS_FOLLOW_PATH_REASON),
                 .function = dps_row_label(row, DPS_FOLLOW_PATH_FUNCTION),
                 .qdisc = dps_row_label(row, DPS_FOLLOW_PATH_QDISC),
                 .socket = dps_row_label(row, DPS_FOLLOW_PATH_SOCKET) },
    };
    dps_total_add(&paths->packets, path.packets);
    builder->failed |= !dps_array_push(&paths->list, path) ||
                       !dps_map_add(&builder->indexes, dps_name_key(path.id), paths->list.n - 1);
}

static void add_hop(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    static const struct dps_path_hop unknown = { { "?", "" }, "", "", "", "", "" };
    const struct dps_row *row = tally->row;
    struct dps_path *path = find_path(builder, dps_row_label(row, DPS_FOLLOW_PATH));
    int64_t i = number_in(dps_row_label(row, DPS_FOLLOW_HOP), DPS_FOLLOW_MAX_HOPS - 1);
    if (!path || i < 0)
        return;
    while (path->hops.n <= (size_t)i && !builder->failed)
        builder->failed |= !dps_array_push(&path->hops, unknown);
    if (builder->failed)
        return;
    struct dps_path_hop *hop = &path->hops.at[i];
    hop->place = place_of(builder, row, DPS_FOLLOW_HOP_NETNS);
    hop->direction = dps_row_label(row, DPS_FOLLOW_HOP_DIRECTION);
    hop->kind = dps_row_label(row, DPS_FOLLOW_HOP_KIND);
    hop->port_of = dps_row_label(row, DPS_FOLLOW_HOP_PORT_OF);
    hop->qdisc = dps_row_label(row, DPS_FOLLOW_HOP_QDISC);
    hop->via = dps_row_label(row, DPS_FOLLOW_HOP_VIA);
    dps_total_add(&hop->queued_ns, tally->sums[DPS_FOLLOW_QUEUED_NS]);
}

static void add_flow(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    const struct dps_row *row = tally->row;
    struct dps_path *path = find_path(builder, dps_row_label(row, DPS_FOLLOW_PATH));
    struct dps_follow_flow flow = {
        dps_row_label(row, DPS_FOLLOW_FLOW_SOURCE),
        dps_row_label(row, DPS_FOLLOW_FLOW_DESTINATION),
        (int32_t)number_in(dps_row_label(row, DPS_FOLLOW_FLOW_SOURCE_PORT), UINT16_MAX),
        (int32_t)number_in(dps_row_label(row, DPS_FOLLOW_FLOW_DESTINATION_PORT), UINT16_MAX),
        tally->sums[DPS_FOLLOW_PACKETS],
    };
    builder->failed |= path && flow.packets && !dps_array_push(&path->flows, flow);
}

static void add_rewrite(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    const struct dps_row *row = tally->row;
    struct dps_path_leg *leg = find_leg(find_path(builder, dps_row_label(row, DPS_FOLLOW_PATH)),
                                        dps_row_label(row, DPS_FOLLOW_HOP));
    struct dps_path_rewrite rewrite = { dps_row_label(row, DPS_FOLLOW_REWRITE_WHAT),
                                        dps_row_label(row, DPS_FOLLOW_REWRITE_FROM),
                                        dps_row_label(row, DPS_FOLLOW_REWRITE_TO),
                                        tally->sums[DPS_FOLLOW_PACKETS] };
    builder->failed |= leg && rewrite.packets && !dps_array_push(&leg->rewrites, rewrite);
}

static void add_reader(struct paths_builder *builder, const struct dps_follow_tally *tally)
{
    const struct dps_row *row = tally->row;
    struct dps_path *path = find_path(builder, dps_row_label(row, DPS_FOLLOW_PATH));
    struct dps_follow_reader reader = {
        dps_row_label(row, DPS_FOLLOW_READER_PROCESS),
        DPS_MAX(number_in(dps_row_label(row, DPS_FOLLOW_READER_PID), INT32_MAX), 0),
    };
    builder->failed |= path && !dps_array_push(&path->readers, reader);
}

static void add_latencies(struct paths_builder *builder, const struct dps_histograms *histograms)
{
    struct dps_table table = *histograms->intervals.table;
    table.n_labels -= DPS_N_BOUND_LABELS;
    DPS_EACH (each, &histograms->all) {
        const struct dps_histogram *more = *each;
        struct dps_path_leg *leg =
            find_leg(find_path(builder, dps_label_of(&table, more->row, "path")),
                     dps_label_of(&table, more->row, "hop"));
        if (!leg)
            continue;
        struct dps_histogram *histogram = &leg->latency.histogram;
        dps_total_add(&histogram->count, more->count);
        dps_total_add(&histogram->sum, more->sum);
        builder->failed |= !dps_array_extend(&histogram->buckets, &more->buckets);
    }
}

static int compare_bounds(const void *a, const void *b)
{
    const struct dps_histogram_bucket *left = a, *right = b;
    return DPS_COMPARE(left->max, right->max) ?: DPS_COMPARE(left->min, right->min);
}

/* A bucket comes again if its row has left and returned, as between runs of the recorder. */
static void merge_buckets(struct dps_histogram *histogram)
{
    size_t n = 0;
    dps_array_sort(&histogram->buckets, compare_bounds);
    DPS_EACH (bucket, &histogram->buckets) {
        if (n && !compare_bounds(bucket, &histogram->buckets.at[n - 1]))
            dps_total_add(&histogram->buckets.at[n - 1].count, bucket->count);
        else if (bucket->count)
            histogram->buckets.at[n++] = *bucket;
    }
    histogram->buckets.n = n;
}

static bool stands_for_others(const struct dps_path_rewrite *rewrite)
{
    return !strcmp(rewrite->from, DPS_FOLLOW_OTHERS);
}

/* The kinds come in the order in which a packet meets them between two interfaces. */
static int compare_rewrites(const void *a, const void *b)
{
    static const char kinds[] = "decapsulated merged reassembled destination source dscp vlan "
                                "copied encapsulated segmented fragmented";
    const struct dps_path_rewrite *left = a, *right = b;
    return dps_slice_index(dps_slice_of(left->what), kinds) -
                   dps_slice_index(dps_slice_of(right->what), kinds)
               ?: strcmp(left->what, right->what)
               ?: stands_for_others(left) - stands_for_others(right)
               ?: DPS_COMPARE(right->packets, left->packets)
               ?: strverscmp(left->from, right->from) ?: strverscmp(left->to, right->to);
}

static void finish_leg(struct paths_builder *builder, struct dps_path_leg *leg)
{
    static const double shares[] = { 0.5, 0.9, 0.99 };
    struct dps_path_latency *latency = &leg->latency;
    struct dps_histogram *histogram = &latency->histogram;
    merge_buckets(histogram);
    latency->mean_ns = dps_ratio((double)histogram->sum, (double)histogram->count);

    /* The time of a single packet is known exactly. */
    double values[] = { latency->mean_ns, latency->mean_ns, latency->mean_ns };
    if (histogram->count > 1)
        builder->failed |= !dps_histogram_quantiles(histogram, shares, DPS_COUNT(shares), values);
    latency->p50_ns = round(values[0]);
    latency->p90_ns = round(values[1]);
    latency->p99_ns = round(values[2]);
    dps_array_sort(&leg->rewrites, compare_rewrites);
}

static int compare_flows(const void *a, const void *b)
{
    const struct dps_follow_flow *left = a, *right = b;
    return !*left->source - !*right->source
               ?: DPS_COMPARE(right->packets, left->packets)
               ?: strverscmp(left->source, right->source)
               ?: strverscmp(left->destination, right->destination)
               ?: left->destination_port - right->destination_port
               ?: left->source_port - right->source_port;
}

/* Of ICMP, the kernel takes the requests and a socket the replies. */
static bool has_replies(const struct dps_path *path)
{
    if (dps_slice_starts(dps_slice_of(path->protocol), "icmp"))
        return *path->end.socket;
    return path->flows.n && path->flows.at[0].destination_port < 0 &&
           path->flows.at[0].source_port >= 0;
}

static int compare_paths(const void *a, const void *b)
{
    const struct dps_path *left = a, *right = b;
    return DPS_COMPARE(right->packets, left->packets)
               ?: DPS_COMPARE(right->hops.n, left->hops.n) ?: has_replies(left) - has_replies(right) ?: strcmp(left->id, right->id);
}

bool dps_paths_build(struct dps_paths *paths, const struct dps_follow_tallies *tallies,
                     const struct dps_analyzer *analyzer)
{
    static void (*const adders[])(struct paths_builder *, const struct dps_follow_tally *) = {
        [DPS_FOLLOW_TOTALS] = add_totals,    [DPS_FOLLOW_PATHS] = add_path,
        [DPS_FOLLOW_HOPS] = add_hop,         [DPS_FOLLOW_FLOWS] = add_flow,
        [DPS_FOLLOW_REWRITES] = add_rewrite, [DPS_FOLLOW_READERS] = add_reader,
    };
    struct paths_builder builder = { paths, analyzer, .failed = tallies->watcher.failed };
    for (size_t i = 0; i < DPS_COUNT(tallies->tables); i++) {
        for (size_t row = 0; row < tallies->tables[i].n && !builder.failed; row++)
            adders[i](&builder, &tallies->tables[i].at[row]);
    }
    dps_total_add(&paths->totals[DPS_FOLLOW_UNLISTED], tallies->n_unlisted_packets);
    DPS_EACH (histograms, &tallies->latencies)
        add_latencies(&builder, histograms);

    DPS_EACH (path, &paths->list) {
        DPS_EACH (hop, &path->hops)
            finish_leg(&builder, &hop->leg);
        finish_leg(&builder, &path->last_leg);
        dps_array_sort(&path->flows, compare_flows);
        path->end.readers = path->readers.at;
        path->end.n_readers = path->readers.n;
    }
    dps_array_sort(&paths->list, compare_paths);
    dps_map_free(&builder.indexes);
    dps_map_free(&builder.names);
    return !builder.failed;
}

static void free_leg(struct dps_path_leg *leg)
{
    dps_array_free(&leg->latency.histogram.buckets);
    dps_array_free(&leg->rewrites);
}

void dps_paths_free(struct dps_paths *paths)
{
    DPS_EACH (path, &paths->list) {
        DPS_EACH (hop, &path->hops)
            free_leg(&hop->leg);
        free_leg(&path->last_leg);
        dps_array_free(&path->hops);
        dps_array_free(&path->flows);
        dps_array_free(&path->readers);
    }
    dps_array_free(&paths->list);
    dps_array_free(&paths->filters);
    dps_intern_free(&paths->names);
}
