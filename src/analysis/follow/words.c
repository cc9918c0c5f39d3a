#include "analysis/follow/words.h"

#include <ctype.h>
#include <math.h>

#define MAX_LIKE_REWRITES 2
#define MAX_SLOW_HOPS 3

/* A hop that only forwards takes microseconds, and waking a reader takes tens of them.  An
 * interrupt or a cold cache can cost a few packets a hundred, so a tail must be longer to be told.
 */
#define SLOW_HOP_NS 100e3
#define SLOW_TAIL_NS 500e3
#define SLOW_READ_NS 1e6

dps_path_remark *const dps_path_remarks[] = { dps_path_put_rewrites, dps_path_put_segments,
                                              dps_path_put_latency, dps_path_put_reading, NULL };

/* Goes before each item of a list that began at offset 'start'. */
static void separate(struct dps_buf *out, size_t start, const char *separator)
{
    dps_buf_puts(out, out->len > start ? separator : "");
}

void dps_path_put_hop(struct dps_buf *out, const struct dps_path_hop *hop)
{
    dps_follow_put_place(out, &hop->place);
    dps_buf_printf(out, "%s%s", *hop->direction ? " " : "", hop->direction);
}

void dps_path_put_flows(struct dps_buf *out, const struct dps_path *path)
{
    size_t n = 0;
    uint64_t rest = path->packets;
    for (; n < DPS_MIN(path->flows.n, (size_t)DPS_PATH_SHOWN_FLOWS) && *path->flows.at[n].source;
         n++) {
        const struct dps_follow_flow *flow = &path->flows.at[n];
        dps_buf_puts(out, n ? ", " : "");
        dps_follow_put_flow(out, path->protocol, flow);
        if (path->flows.n > 1)
            dps_buf_printf(out, " (%s)", dps_human_exact(flow->packets).text);
        rest -= DPS_MIN(rest, flow->packets);
    }
    if (!n)
        dps_buf_puts(out, path->protocol);
    else if (n < path->flows.n && *path->flows.at[path->flows.n - 1].source)
        dps_buf_printf(out, ", %s (%s)", dps_human_counted(path->flows.n - n, "more flow").text,
                       dps_human_exact(rest).text);
    else if (n < path->flows.n)
        dps_buf_printf(out, ", other flows (%s)", dps_human_exact(rest).text);
}

static bool is_same_hop(const struct dps_path_hop *a, const struct dps_path_hop *b)
{
    return dps_follow_places_equal(&a->place, &b->place) && !strcmp(a->direction, b->direction);
}

static bool is_after_gap(const struct dps_path_hop *hop)
{
    return !strcmp(hop->via, DPS_FOLLOW_VIA_MORE_HOPS);
}

struct route_loop {
    size_t length, rounds;
};

/* The shortest cycle of hops that begins at 'first' and repeats at once.  Its length is 0 if there
 * is none.  One interface can see a packet twice without a loop, as after a redirect by tc. */
static struct route_loop find_loop(const struct dps_path *path, size_t first)
{
    const struct dps_path_hop *hops = path->hops.at;
    for (size_t length = 1; first + 2 * length <= path->hops.n && *hops[first].direction;
         length++) {
        size_t end = first + length;
        while (end < path->hops.n && !is_after_gap(&hops[end]) &&
               is_same_hop(&hops[end], &hops[end - length]))
            end++;
        if ((end - first) / length >= (length > 1 ? 2U : 3U))
            return (struct route_loop){ length, (end - first) / length };
    }
    return (struct route_loop){ 0 };
}

/* A loopback device sends and receives the packet, but is one stop on its way. */
static void put_stretch(struct dps_buf *out, const struct dps_path *path, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct dps_path_hop *hop = &path->hops.at[i];
        if (i > first && !*hop->via && dps_follow_places_equal(&hop->place, &hop[-1].place) &&
            !strcmp(hop[-1].direction, "out") && !strcmp(hop->direction, "in"))
            continue;
        dps_buf_puts(out, i > first ? " -> " : "");
        if (*hop->via)
            dps_buf_printf(out, "(%s) -> ", hop->via);
        dps_follow_put_place(out, &hop->place);
    }
}

/* Returns the first hop after the loop.  Where the list of hops is cut, a last part of a round and
 * the gap after it are folded too. */
static size_t put_loop(struct dps_buf *out, const struct dps_path *path, size_t first,
                       struct route_loop loop)
{
    const struct dps_path_hop *hops = path->hops.at;
    size_t end = first + loop.length * loop.rounds, gap = end;
    while (gap < path->hops.n && !is_after_gap(&hops[gap]) &&
           is_same_hop(&hops[gap], &hops[gap - loop.length]))
        gap++;
    bool is_cut = gap < path->hops.n && is_after_gap(&hops[gap]);
    dps_buf_puts(out, "a loop [");
    put_stretch(out, path, first, first + loop.length);
    dps_buf_printf(out, "] %s%zu times", is_cut ? "at least " : "", loop.rounds);
    return is_cut ? gap : end;
}

void dps_path_put_stops(struct dps_buf *out, const struct dps_path *path)
{
    for (size_t i = 0, end; i < path->hops.n; i = end) {
        dps_buf_puts(out, i ? " -> " : "");
        for (end = i; end < path->hops.n && !find_loop(path, end).length;)
            end++;
        if (end > i)
            put_stretch(out, path, i, end);
        else
            end = put_loop(out, path, i, find_loop(path, i));
    }
}

void dps_path_put_end(struct dps_buf *out, const struct dps_path *path, bool after_stops)
{
    struct dps_follow_end end = path->end;
    if (after_stops && dps_follow_end_is(&end, DPS_FOLLOW_END_SENT) && path->hops.n &&
        dps_follow_places_equal(&end.place, &path->hops.at[path->hops.n - 1].place))
        end.place.interface = "";
    dps_follow_put_end(out, &end);
}

/* The label of a tunnel, "vxlan 42 192.0.2.1 > 192.0.2.2", in its parts. */
struct tunnel_label {
    struct dps_slice name, addresses;
};

static struct tunnel_label split_tunnel(const char *label)
{
    const char *cut = strstr(label, " > ") ?: label + strlen(label);
    while (*cut && cut > label && cut[-1] != ' ')
        cut--;
    return (struct tunnel_label){ dps_slice_trim(dps_slice_span(label, cut)), dps_slice_of(cut) };
}

static void put_tunnel_name(struct dps_buf *out, const char *label)
{
    struct dps_slice name = split_tunnel(label).name;
    if (!name.len || dps_slice_is(name, DPS_FOLLOW_OTHERS)) {
        dps_buf_puts(out, name.len ? "other tunnels" : "a tunnel");
        return;
    }
    bool is_acronym = !dps_slice_starts(name, "geneve");
    for (size_t i = 0; i < name.len; i++) {
        is_acronym &= name.at[i] != ' ';
        bool is_raised = dps_is_letter(name.at[i]) && (is_acronym || !i);
        dps_buf_putc(out, is_raised ? toupper(name.at[i]) : name.at[i]);
    }
}

static void put_tunnel_addresses(struct dps_buf *out, const char *label)
{
    struct dps_slice addresses = split_tunnel(label).addresses;
    if (addresses.len)
        dps_buf_printf(out, " (%.*s)", DPS_SLICE_ARGS(addresses));
}

static bool enters_tunnel(const struct dps_path_rewrite *rewrite)
{
    return !strcmp(rewrite->what, "encapsulated");
}

static bool leaves_tunnel(const struct dps_path_rewrite *rewrite)
{
    return !strcmp(rewrite->what, "decapsulated");
}

static const char *tunnel_of(const struct dps_path_rewrite *rewrite)
{
    return *rewrite->to ? rewrite->to : rewrite->from;
}

void dps_path_put_rewrite(struct dps_buf *out, const struct dps_path_rewrite *rewrite)
{
    const char *what = !strcmp(rewrite->what, "vlan")   ? "VLAN"
                       : !strcmp(rewrite->what, "dscp") ? "DSCP"
                                                        : rewrite->what;
    if (enters_tunnel(rewrite) || leaves_tunnel(rewrite)) {
        dps_buf_puts(out, enters_tunnel(rewrite) ? "put into " : "taken out of ");
        put_tunnel_name(out, tunnel_of(rewrite));
        put_tunnel_addresses(out, tunnel_of(rewrite));
    } else if (!strcmp(rewrite->from, DPS_FOLLOW_OTHERS)) {
        dps_buf_printf(out, "other changes of the %s", what);
    } else if (*rewrite->from || *rewrite->to) {
        dps_buf_printf(out, "%s %s -> %s", what, *rewrite->from ? rewrite->from : "none",
                       *rewrite->to ? rewrite->to : "none");
    } else {
        dps_buf_puts(out, what);
    }
}

/* A rewrite is seen at the hop after it.  That of a tunnel is the work of the device before. */
static void put_rewriter(struct dps_buf *out, const struct dps_path *path, size_t i,
                         const struct dps_path_rewrite *rewrite)
{
    i -= i && enters_tunnel(rewrite);
    dps_follow_put_place(out, i < path->hops.n
                                  ? &path->hops.at[i].place
                                  : &(struct dps_follow_place){ path->end.place.netns, "" });
}

/* The first leg after leg 'i' at which the packets leave the tunnel of 'entry', or 0.  The outer
 * addresses may have changed by then. */
static size_t find_tunnel_exit(const struct dps_path *path, size_t i,
                               const struct dps_path_rewrite *entry)
{
    struct dps_slice name = split_tunnel(tunnel_of(entry)).name;
    while (enters_tunnel(entry) && ++i <= path->hops.n) {
        const struct dps_path_leg *leg = dps_path_leg(path, i);
        for (size_t j = 0; j < DPS_MIN(leg->rewrites.n, (size_t)MAX_LIKE_REWRITES); j++) {
            const struct dps_path_rewrite *exit = &leg->rewrites.at[j];
            if (leaves_tunnel(exit) && dps_slice_equal(name, split_tunnel(tunnel_of(exit)).name))
                return i;
        }
    }
    return 0;
}

struct rewrite_writer {
    struct dps_buf *out;
    size_t start;
    struct dps_intern said; /* In a loop, the same is done in each round. */
    struct dps_buf item;
    struct dps_buf place; /* How the latest item began: "router/b: ", or with nothing. */
    uint64_t told_exits;  /* A bit for each leg whose exit from a tunnel was told with the entry. */
};

static void put_placed_rewrite(struct rewrite_writer *writer, const struct dps_path *path, size_t i,
                               const struct dps_path_rewrite *rewrite)
{
    struct dps_buf *item = &writer->item;
    size_t exit = find_tunnel_exit(path, i, rewrite);
    size_t place_len = 0;
    if (exit) {
        writer->told_exits |= DPS_BIT(exit);
        dps_buf_puts(item, "in ");
        put_tunnel_name(item, tunnel_of(rewrite));
        dps_buf_puts(item, " from ");
        put_rewriter(item, path, i, rewrite);
        dps_buf_puts(item, " to ");
        put_rewriter(item, path, exit, &dps_path_leg(path, exit)->rewrites.at[0]);
        put_tunnel_addresses(item, tunnel_of(rewrite));
    } else {
        put_rewriter(item, path, i, rewrite);
        dps_buf_puts(item, ": ");
        place_len = item->len;
        dps_path_put_rewrite(item, rewrite);
    }
    if (rewrite->packets < path->packets)
        dps_buf_printf(item, " (%s of them)", dps_human_exact(rewrite->packets).text);

    size_t n_said = writer->said.keys.n;
    if (dps_intern(&writer->said, dps_buf_slice(item)) >= n_said) {
        struct dps_slice words = dps_buf_slice(item), place = dps_slice_take(words, place_len);
        bool goes_on = place.len && dps_slice_equal(place, dps_buf_slice(&writer->place));
        separate(writer->out, writer->start, goes_on ? ", " : "; ");
        dps_buf_put_slice(writer->out, dps_slice_skip(words, goes_on ? place.len : 0));
        writer->place.len = 0;
        dps_buf_put_slice(&writer->place, place);
    }
    item->len = 0;
}

bool dps_path_put_rewrites(struct dps_buf *out, const struct dps_path *path)
{
    struct rewrite_writer writer = { out, out->len };
    for (size_t i = 0; i <= path->hops.n; i++) {
        const struct dps_path_leg *leg = dps_path_leg(path, i);
        const struct dps_path_rewrite *all = leg->rewrites.at;
        for (size_t first = 0, end; first < leg->rewrites.n; first = end) {
            for (end = first; end < leg->rewrites.n && !strcmp(all[end].what, all[first].what);)
                end++;
            if (leaves_tunnel(&all[first]) && writer.told_exits & DPS_BIT(i))
                continue;
            size_t before = out->len, n_shown = DPS_MIN(end - first, (size_t)MAX_LIKE_REWRITES);
            for (size_t j = first; j < first + n_shown; j++)
                put_placed_rewrite(&writer, path, i, &all[j]);
            if (out->len > before && first + n_shown < end)
                dps_buf_puts(out, ", and the like for the rest");
        }
    }
    dps_intern_free(&writer.said);
    dps_scratch_free(&writer.item, out);
    dps_scratch_free(&writer.place, out);
    return out->len > writer.start;
}

bool dps_path_put_segments(struct dps_buf *out, const struct dps_path *path)
{
    if (path->segments > path->packets)
        dps_buf_printf(out, "with GSO, that is %s segments", dps_human_exact(path->segments).text);
    return path->segments > path->packets;
}

static const char *them(const struct dps_path *path)
{
    return path->packets == 1 ? "it" : "them";
}

static void put_times(struct dps_buf *out, const struct dps_path_latency *latency)
{
    dps_buf_puts(out, dps_human_ns(latency->p50_ns).text);
    if (latency->histogram.count > 1)
        dps_buf_printf(out, " (p50), %s (p99)", dps_human_ns(latency->p99_ns).text);
}

/* A bit for each of the slowest hops, if they are slow at all. */
static uint64_t find_slow_hops(const struct dps_path *path)
{
    DPS_BEST(
        struct slow_hop {
            double mean_ns;
            size_t index;
        },
        MAX_SLOW_HOPS)
    best = { 0 };
    for (size_t i = 0; i < path->hops.n; i++) {
        const struct dps_path_latency *latency = &path->hops.at[i].leg.latency;
        if (latency->p50_ns >= SLOW_HOP_NS || latency->p99_ns >= SLOW_TAIL_NS)
            dps_best_offer(&best, (&(struct slow_hop){ latency->mean_ns, i }));
    }
    uint64_t slow = 0;
    for (size_t i = 0; i < best.n; i++)
        slow |= DPS_BIT(best.at[i].index);
    return slow;
}

bool dps_path_has_slow_hop(const struct dps_path *path)
{
    return find_slow_hops(path);
}

static void put_slow_hop(struct dps_buf *out, const struct dps_path *path, size_t i)
{
    const struct dps_path_hop *hop = &path->hops.at[i];
    size_t n_visits = 0;
    DPS_EACH (other, &path->hops)
        n_visits += dps_follow_places_equal(&other->place, &hop->place);

    dps_buf_puts(out, dps_path_hop_queued(hop) ? "" : "reaching ");
    dps_follow_put_place(out, &hop->place);
    if (n_visits > 1)
        dps_buf_printf(out, " (%s%shop %zu)", hop->direction, *hop->direction ? ", " : "", i + 1);
    if (dps_path_hop_queued(hop))
        dps_buf_printf(out, " queued %s for ", them(path));
    else
        dps_buf_printf(out, "%s%s took ", *hop->via ? " through " : "", hop->via);
    put_times(out, &hop->leg.latency);
}

/* No value exceeds this, but for the 'n_spared' highest. */
static double upper_bound(const struct dps_histogram *histogram, uint64_t n_spared)
{
    if (histogram->count == 1)
        return (double)histogram->sum;
    for (size_t i = histogram->buckets.n; i-- > 0;) {
        if (histogram->buckets.at[i].count > n_spared)
            return (double)histogram->buckets.at[i].max;
        n_spared -= histogram->buckets.at[i].count;
    }
    return 0;
}

/* The first of 1, 2, 5, 10, 20... microseconds that exceeds 'ns'. */
static double round_up(double ns)
{
    double decade = 1e3;
    while (ns >= 10 * decade)
        decade *= 10;
    return decade * (ns < decade ? 1 : ns < 2 * decade ? 2 : ns < 5 * decade ? 5 : 10);
}

/* Such a bound has no decimals worth showing. */
static struct dps_human human_bound(double ns)
{
    return ns < 1e6   ? dps_human_printf("%.0f us", ns / 1e3)
           : ns < 1e9 ? dps_human_printf("%.0f ms", ns / 1e6)
                      : dps_human_printf("%.0f s", ns / 1e9);
}

bool dps_path_put_latency(struct dps_buf *out, const struct dps_path *path)
{
    size_t start = out->len, n_others = 0;
    uint64_t slow = find_slow_hops(path);
    double most_ns = 0, all_ns = 0;
    bool has_untimed = false;
    for (size_t i = 0; i < path->hops.n; i++) {
        const struct dps_histogram *histogram = &path->hops.at[i].leg.latency.histogram;
        if (slow & DPS_BIT(i)) {
            separate(out, start, "; ");
            put_slow_hop(out, path, i);
        } else if (histogram->count) {
            n_others++;
            most_ns = fmax(most_ns, upper_bound(histogram, histogram->count / 100));
            all_ns = fmax(all_ns, upper_bound(histogram, 0));
        } else {
            /* Nothing comes before a first hop that is incoming, so it has no time to miss. */
            has_untimed |= i || strcmp(path->hops.at[i].direction, "in") != 0;
        }
    }
    if (n_others) {
        double bound_ns = round_up(most_ns);
        separate(out, start, "; ");
        dps_buf_printf(out, "all %s%shops took under %s%s", slow ? "other " : "",
                       has_untimed ? "timed " : "", human_bound(bound_ns).text,
                       all_ns < bound_ns ? "" : " (p99)");
    }
    return out->len > start;
}

bool dps_path_put_reading(struct dps_buf *out, const struct dps_path *path)
{
    size_t start = out->len;
    if (path->last_leg.latency.p99_ns >= SLOW_READ_NS &&
        dps_follow_end_is(&path->end, DPS_FOLLOW_END_DELIVERED)) {
        dps_buf_printf(out, "%s waited ",
                       path->packets == 1                            ? "it"
                       : path->last_leg.latency.histogram.count == 1 ? "one of them"
                                                                     : "they");
        put_times(out, &path->last_leg.latency);
        dps_buf_puts(out, " to be read");
    }
    if (path->unread) {
        separate(out, start, "; ");
        dps_buf_puts(out, "no process was seen to read ");
        if (path->unread < path->packets)
            dps_buf_printf(out, "%s of ", dps_human_exact(path->unread).text);
        dps_buf_puts(out, them(path));
    }
    return out->len > start;
}

static void put_filters(struct dps_buf *out, const struct dps_paths *paths)
{
    size_t n = DPS_MIN(paths->filters.n, (size_t)3);
    for (size_t i = 0; i < n; i++)
        dps_buf_printf(out, "%s'%s'", i ? " or " : "", paths->filters.at[i]);
    dps_put_more(out, paths->filters.n, n);
    dps_buf_puts(out, n ? "" : "the filter");
}

static void put_sampling(struct dps_buf *out, const struct dps_paths *paths)
{
    const uint64_t *totals = paths->totals;
    unsigned __int128 n_matched =
        (unsigned __int128)totals[DPS_FOLLOW_FOLLOWED] + totals[DPS_FOLLOW_SAMPLED_OUT];
    dps_buf_printf(out, "This is a sample: %s of the %s packets that matched were followed (%s)",
                   dps_human_exact(totals[DPS_FOLLOW_FOLLOWED]).text, dps_human_sum(n_matched).text,
                   dps_human_share((double)totals[DPS_FOLLOW_FOLLOWED] / (double)n_matched).text);
    if (totals[DPS_FOLLOW_RATE_LIMIT])
        dps_buf_printf(out, "; the limit is %s a second",
                       dps_human_exact(totals[DPS_FOLLOW_RATE_LIMIT]).text);
    dps_buf_puts(out, ". The counts are not scaled up.");
}

void dps_paths_put_coverage(struct dps_buf *out, const struct dps_paths *paths)
{
    static const struct {
        const char *before, *noun, *after;
    } gaps[] = {
        [DPS_FOLLOW_NO_ROOM] = { "Not followed", "sighting",
                                 "while too many packets were under way" },
        [DPS_FOLLOW_UNDER_WAY] = { "Not followed", "packet",
                                   "that had been queued before the start" },
        [DPS_FOLLOW_UNLISTED] = { "Not listed", "packet", "on more paths than there is room for" },
        [DPS_FOLLOW_UNJUDGED] = { "Not judged", "sighting",
                                  "in which the filter needs bytes that cannot be reached" },
        [DPS_FOLLOW_MISSED] = { "Missed", "sighting", "of packets that may have matched" },
        [DPS_FOLLOW_UNTOLD] = { "Counted, but not told one by one", "packet", "" },
    };
    const uint64_t *totals = paths->totals;
    if (dps_paths_are_sampled(paths)) {
        put_sampling(out, paths);
    } else if (totals[DPS_FOLLOW_FOLLOWED] || paths->list.n) {
        dps_buf_printf(out, "Followed %s that matched ",
                       dps_human_counted(totals[DPS_FOLLOW_FOLLOWED], "packet").text);
        put_filters(out, paths);
        dps_buf_putc(out, '.');
    } else {
        bool is_sure = !totals[DPS_FOLLOW_NO_ROOM] && !totals[DPS_FOLLOW_UNDER_WAY] &&
                       !totals[DPS_FOLLOW_UNJUDGED] && !totals[DPS_FOLLOW_MISSED] &&
                       paths->known_totals & DPS_BIT(DPS_FOLLOW_FOLLOWED);
        dps_buf_puts(out, is_sure ? "No packet matched " : "No packet was followed for ");
        put_filters(out, paths);
        dps_buf_putc(out, '.');
    }
    if (paths->list.n &&
        paths->packets + totals[DPS_FOLLOW_UNLISTED] != totals[DPS_FOLLOW_FOLLOWED])
        dps_buf_printf(
            out,
            " The paths have %s: they count at the end, after any copying, segmenting or merging.",
            dps_human_exact(paths->packets).text);
    for (size_t i = 0; i < DPS_COUNT(gaps); i++) {
        if (!gaps[i].noun || !totals[i])
            continue;
        dps_buf_printf(out, " %s: %s%s%s.", gaps[i].before,
                       dps_human_counted(totals[i], gaps[i].noun).text, *gaps[i].after ? " " : "",
                       gaps[i].after);
    }
}
