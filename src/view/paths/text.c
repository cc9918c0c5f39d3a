#include "analysis/follow/words.h"
#include "render/wrap.h"
#include "view/paths/print.h"

#define MAX_PATHS 15

struct path_printer {
    struct dps_buf *out;
    int width;
    struct dps_buf words;

    /* For each of the paths that are shown, the later fragments that are told with it; and a bit
     * for each path of those. */
    uint64_t n_fragments[MAX_PATHS];
    uint64_t folded;
};

static void put_line(struct path_printer *printer)
{
    size_t start = printer->out->len;
    dps_buf_puts(printer->out, "  ");
    dps_text_put(printer->out, dps_scratch_take(&printer->words));
    dps_text_end_line(printer->out);
    dps_wrap_since(printer->out, start, printer->width, 4);
}

static bool has_flow(const struct dps_path *path, const struct dps_follow_flow *flow)
{
    DPS_EACH (own, &path->flows) {
        if (*own->source && !strcmp(own->source, flow->source) &&
            !strcmp(own->destination, flow->destination) && own->source_port == flow->source_port &&
            own->destination_port == flow->destination_port)
            return true;
    }
    return false;
}

static bool has_addresses(const struct dps_path *path, const struct dps_follow_flow *flow)
{
    DPS_EACH (own, &path->flows) {
        if (*own->source && !strcmp(own->source, flow->source) &&
            !strcmp(own->destination, flow->destination))
            return true;
    }
    return false;
}

/* Whether the datagrams of 'path' were put together where the way of 'fragments' ends.  A router
 * that does so and cuts them up again has hops that only the whole datagram passes. */
static bool is_made_of(const struct dps_path *path, const struct dps_path *fragments)
{
    size_t n_met = 0, leg = 0;
    for (; leg < path->hops.n && n_met < fragments->hops.n; leg++)
        n_met +=
            dps_follow_places_equal(&path->hops.at[leg].place, &fragments->hops.at[n_met].place);
    bool is_made = false;
    DPS_EACH (rewrite, &dps_path_leg(path, leg)->rewrites)
        is_made |= !strcmp(rewrite->what, "reassembled");
    DPS_EACH (flow, &fragments->flows)
        is_made &= has_addresses(path, flow);
    return is_made && !dps_follow_end_is_reassembly(&path->end) && n_met == fragments->hops.n &&
           fragments->flows.n && !strcmp(path->protocol, fragments->protocol);
}

/* Later fragments outnumber their datagrams, and would lead with an end that says nothing.  They
 * keep their own lines unless just one path can have their datagrams. */
static void fold_fragments(struct path_printer *printer, const struct dps_paths *paths)
{
    for (size_t i = 0; i < DPS_MIN(paths->list.n, (size_t)MAX_PATHS); i++) {
        const struct dps_path *fragments = &paths->list.at[i];
        if (!dps_follow_end_is_reassembly(&fragments->end))
            continue;
        size_t n_found = 0, found = 0;
        for (size_t j = 0; j < paths->list.n; j++) {
            if (is_made_of(&paths->list.at[j], fragments)) {
                n_found++;
                found = j;
            }
        }
        if (n_found == 1 && found < MAX_PATHS) {
            dps_total_add(&printer->n_fragments[found], fragments->packets);
            printer->folded |= DPS_BIT(i);
        }
    }
}

static bool have_same_rewrites(const struct dps_path_leg *a, const struct dps_path_leg *b)
{
    bool is_same = a->rewrites.n == b->rewrites.n;
    for (size_t i = 0; i < a->rewrites.n && is_same; i++) {
        const struct dps_path_rewrite *left = &a->rewrites.at[i], *right = &b->rewrites.at[i];
        is_same = !strcmp(left->what, right->what) && !strcmp(left->from, right->from) &&
                  !strcmp(left->to, right->to);
    }
    return is_same;
}

/* Whether the flows of 'path' went the way of 'above', and ended on it.  A single hop is as quickly
 * told in full, and one that is passed twice does not say how far the packets came. */
static bool is_part_of(const struct dps_path *path, const struct dps_path *above)
{
    bool is_part = path->hops.n > 1 && path->hops.n <= above->hops.n &&
                   path->flows.n == above->flows.n && path->flows.n &&
                   path->flows.n <= DPS_PATH_SHOWN_FLOWS && !path->last_leg.rewrites.n &&
                   !strcmp(path->protocol, above->protocol);
    for (size_t i = 0; i < path->flows.n && is_part; i++)
        is_part = has_flow(above, &path->flows.at[i]);
    for (size_t i = 0; i < path->hops.n && is_part; i++) {
        const struct dps_path_hop *own = &path->hops.at[i], *other = &above->hops.at[i];
        is_part = dps_follow_places_equal(&own->place, &other->place) &&
                  !strcmp(own->via, other->via) && have_same_rewrites(&own->leg, &other->leg) &&
                  (i + 2 >= path->hops.n ||
                   !dps_follow_places_equal(&own->place, &path->hops.at[path->hops.n - 1].place));
    }
    return is_part;
}

/* The nearest path above that 'path' is a part of, or NULL.  It is named by its packets unless it
 * is the one just above, so those must tell it apart. */
static const struct dps_path *find_whole(const struct dps_paths *paths, const struct dps_path *path)
{
    for (const struct dps_path *above = path; above-- > paths->list.at;) {
        bool is_distinct = above[1].packets != above->packets &&
                           (above == paths->list.at || above[-1].packets != above->packets);
        if ((above + 1 == path || is_distinct) && !dps_follow_end_is_reassembly(&above->end) &&
            is_part_of(path, above))
            return above;
    }
    return NULL;
}

static void put_heading(struct path_printer *printer, const struct dps_path *path,
                        const struct dps_path *whole)
{
    struct dps_buf *out = printer->out, *words = &printer->words;
    if (whole) {
        dps_buf_puts(words, "the same");
        if (whole + 1 != path)
            dps_buf_printf(words, " as the %s above", dps_human_exact(whole->packets).text);
        dps_buf_puts(words, ", to ");
        dps_follow_put_place(words, &path->hops.at[path->hops.n - 1].place);
    } else {
        dps_path_put_flows(words, path);
    }
    size_t start = out->len;
    dps_text_put_styled(out, DPS_BOLD, dps_human_counted(path->packets, "packet").text);
    dps_text_printf(out, "  %s\n", dps_scratch_take(words));
    dps_wrap_since(out, start, printer->width, 4);
}

/* Appends an arrow and 'text' to the line that begins at offset 'start', or to a new one if they do
 * not fit.  Returns where the last line begins. */
static size_t put_stop(struct path_printer *printer, size_t start, enum dps_style style,
                       const char *text)
{
    struct dps_buf *out = printer->out;
    bool is_first = out->len == start;
    if (!is_first && printer->width &&
        dps_text_width(dps_buf_str(out) + start) + 4 + dps_text_width(text) > printer->width) {
        dps_text_end_line(out);
        start = out->len;
        dps_buf_puts(out, "   ");
    }
    dps_buf_puts(out, is_first ? "  " : " -> ");
    if (style)
        dps_text_put_styled(out, style, text);
    else
        dps_text_put(out, text);
    return start;
}

/* The lines break before arrows, so that the end stays in one piece where it can. */
static void put_route(struct path_printer *printer, const struct dps_path *path, bool only_end)
{
    struct dps_buf *out = printer->out, *words = &printer->words;
    size_t start = out->len, line = start;
    if (!only_end)
        dps_path_put_stops(words, path);
    dps_buf_puts(words, words->len ? " -> " : "");
    char *stop = (char *)dps_scratch_take(words);
    for (char *arrow; (arrow = strstr(stop, " -> ")); stop = arrow + 4) {
        *arrow = '\0';
        line = put_stop(printer, line, DPS_PLAIN, stop);
    }
    dps_path_put_end(words, path, !only_end);
    put_stop(printer, line, dps_follow_end_cause(&path->end) ? DPS_ALERT : DPS_PLAIN,
             dps_scratch_take(words));
    dps_text_end_line(out);
    dps_wrap_since(out, start, printer->width, 4);
}

static void put_path(struct path_printer *printer, const struct dps_paths *paths,
                     const struct dps_path *path)
{
    const struct dps_path *whole = find_whole(paths, path);
    put_heading(printer, path, whole);
    put_route(printer, path, whole);
    for (dps_path_remark *const *remark = dps_path_remarks; *remark; remark++) {
        bool is_said = whole && (*remark == dps_path_put_rewrites ||
                                 (*remark == dps_path_put_latency && !dps_path_has_slow_hop(path)));
        if (!is_said && (*remark)(&printer->words, path))
            put_line(printer);
    }
    uint64_t n_fragments = printer->n_fragments[path - paths->list.at];
    if (n_fragments) {
        dps_buf_printf(&printer->words, "%s went into reassembly on this way",
                       dps_human_counted(n_fragments, "later fragment").text);
        put_line(printer);
    }
}

void dps_path_put_brief(struct dps_buf *out, const struct dps_path *path, int width)
{
    struct path_printer printer = { out, width };
    put_heading(&printer, path, NULL);
    put_route(&printer, path, false);
    dps_scratch_free(&printer.words, out);
}

static void put_rest(struct path_printer *printer, const struct dps_paths *paths)
{
    uint64_t n_packets = 0, n_dropped = 0;
    for (size_t i = MAX_PATHS; i < paths->list.n; i++) {
        const struct dps_path *path = &paths->list.at[i];
        dps_total_add(&n_packets, path->packets);
        if (dps_follow_end_is(&path->end, DPS_FOLLOW_END_DROPPED))
            dps_total_add(&n_dropped, path->packets);
    }
    struct dps_buf *words = &printer->words;
    dps_buf_printf(words, "%s  on %s", dps_human_counted(n_packets, "packet").text,
                   dps_human_counted(paths->list.n - MAX_PATHS, "more path").text);
    if (n_dropped)
        dps_buf_printf(words, ", %s of them dropped", dps_human_exact(n_dropped).text);
    dps_buf_puts(words, " (--json has all paths)");
    dps_wrap_paragraph(printer->out, "", dps_scratch_take(words), printer->width, 4);
}

void dps_paths_put_text(struct dps_buf *out, const struct dps_paths *paths, int width)
{
    struct path_printer printer = { out, width };
    fold_fragments(&printer, paths);
    for (size_t i = 0; i < DPS_MIN(paths->list.n, (size_t)MAX_PATHS); i++) {
        if (!(printer.folded & DPS_BIT(i)))
            put_path(&printer, paths, &paths->list.at[i]);
    }
    if (paths->list.n > MAX_PATHS)
        put_rest(&printer, paths);
    dps_buf_puts(out, paths->list.n ? "\n" : "");
    dps_paths_put_coverage(&printer.words, paths);
    dps_wrap_paragraph(out, "", dps_scratch_take(&printer.words), width, 2);
    dps_scratch_free(&printer.words, out);
}

/* Appends the time since '*latest_ns', if there is one. */
static void put_step(struct dps_buf *words, int64_t ns, int64_t *latest_ns)
{
    if (ns > 0)
        dps_buf_printf(words, " +%s", dps_human_ns((double)(ns - *latest_ns)).text);
    *latest_ns = DPS_MAX(*latest_ns, ns);
}

void dps_followed_packet_put_text(struct dps_buf *out, const struct dps_followed_packet *packet,
                                  int64_t unix_ns)
{
    struct dps_buf words = { 0 };
    dps_buf_printf(&words, "%s.%06d  ", dps_human_time(unix_ns, "%H:%M:%S").text,
                   (int)(unix_ns % DPS_SECOND / 1000));
    dps_follow_put_flow(&words, packet->protocol, &packet->flow);
    if (packet->bytes)
        dps_buf_printf(&words, ", %s", dps_human_bytes((double)packet->bytes).text);
    if (packet->segments > 1)
        dps_buf_printf(&words, ", %s", dps_human_counted(packet->segments, "segment").text);
    dps_buf_puts(&words, "  ");

    int64_t latest_ns = 0;
    for (size_t i = 0; i < packet->n_hops; i++) {
        dps_follow_put_place(&words, &packet->hops[i].place);
        put_step(&words, packet->hops[i].ns, &latest_ns);
        dps_buf_puts(&words, " -> ");
    }
    dps_text_put(out, dps_scratch_take(&words));
    dps_follow_put_end(&words, &packet->end);
    put_step(&words, packet->end_ns, &latest_ns);
    dps_text_put_styled(out, dps_follow_end_cause(&packet->end) ? DPS_ALERT : DPS_PLAIN,
                        dps_scratch_take(&words));
    dps_text_end_line(out);
    dps_scratch_free(&words, out);
}
