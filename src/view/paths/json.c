#include "render/json.h"
#include "analysis/follow/words.h"
#include "view/paths/print.h"

/* An end has only the members that are known. */
static void put_known(struct dps_buf *out, const char *key, const char *text)
{
    if (*text)
        dps_json_string(out, key, text);
}

static void put_or_null(struct dps_buf *out, const char *key, const char *text)
{
    dps_json_string(out, key, *text ? text : NULL);
}

/* A negative number is unknown. */
static void put_natural(struct dps_buf *out, const char *key, int64_t number)
{
    dps_json_sum(out, key, (uint64_t)number, number >= 0);
}

static void put_words(struct dps_buf *out, const char *key, struct dps_buf *words)
{
    dps_json_string(out, key, dps_buf_str(words));
    dps_scratch_free(words, out);
}

static void put_latency(struct dps_buf *out, const struct dps_path_latency *latency)
{
    if (!latency->histogram.count) {
        dps_json_null(out, "latency");
        return;
    }
    dps_json_open(out, "latency", '{');
    dps_json_u64(out, "count", latency->histogram.count);
    dps_json_double(out, "mean_ns", latency->mean_ns);
    dps_json_double(out, "p50_ns", latency->p50_ns);
    dps_json_double(out, "p90_ns", latency->p90_ns);
    dps_json_double(out, "p99_ns", latency->p99_ns);
    dps_json_open(out, "buckets", '[');
    DPS_EACH (bucket, &latency->histogram.buckets) {
        dps_json_open(out, NULL, '{');
        dps_json_u64(out, "min_ns", bucket->min);
        dps_json_u64(out, "max_ns", bucket->max);
        dps_json_u64(out, "count", bucket->count);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    dps_json_close(out, '}');
}

static void put_leg(struct dps_buf *out, const struct dps_path_leg *leg)
{
    put_latency(out, &leg->latency);
    dps_json_open(out, "rewrites", '[');
    DPS_EACH (rewrite, &leg->rewrites) {
        struct dps_buf words = { 0 };
        dps_path_put_rewrite(&words, rewrite);
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "what", rewrite->what);
        put_or_null(out, "from", rewrite->from);
        put_or_null(out, "to", rewrite->to);
        dps_json_u64(out, "packets", rewrite->packets);
        put_words(out, "text", &words);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

static void put_place(struct dps_buf *out, const struct dps_follow_place *place)
{
    dps_json_string(out, "netns", place->netns);
    put_or_null(out, "interface", place->interface);
}

static void put_hop(struct dps_buf *out, const struct dps_path_hop *hop)
{
    dps_json_open(out, NULL, '{');
    put_place(out, &hop->place);
    put_or_null(out, "direction", hop->direction);
    put_or_null(out, "kind", hop->kind);
    put_or_null(out, "port_of", hop->port_of);
    put_or_null(out, "via", hop->via);
    put_or_null(out, "qdisc", hop->qdisc);
    uint64_t n_timed = hop->leg.latency.histogram.count;
    dps_json_double(out, "mean_queued_ns",
                    dps_ratio((double)hop->queued_ns, *hop->qdisc ? (double)n_timed : 0));
    put_leg(out, &hop->leg);
    dps_json_close(out, '}');
}

static void put_reader(struct dps_buf *out, const struct dps_follow_reader *reader)
{
    put_known(out, "process", reader->process);
    if (reader->pid)
        dps_json_i64(out, "pid", reader->pid);
}

/* Leaves the object open. */
static void open_end(struct dps_buf *out, const struct dps_follow_end *end)
{
    const struct dps_cause *cause = dps_follow_end_cause(end);
    struct dps_buf words = { 0 };
    dps_follow_put_end(&words, end);
    dps_json_open(out, "end", '{');
    dps_json_string(out, "kind", end->kind);
    put_words(out, "text", &words);
    put_known(out, "netns", end->place.netns);
    put_known(out, "interface", end->place.interface);
    if (end->n_readers)
        put_reader(out, end->readers);
    put_known(out, "socket", end->socket);
    put_known(out, "reason", dps_sound_reason(end->reason, end->function));
    put_known(out, "cause", cause && cause->key ? cause->key : "");
    put_known(out, "function", end->function);
    put_known(out, "qdisc", end->qdisc);
}

static void put_end_of_path(struct dps_buf *out, const struct dps_path *path)
{
    open_end(out, &path->end);
    if (path->readers.n) {
        dps_json_open(out, "readers", '[');
        DPS_EACH (reader, &path->readers) {
            dps_json_open(out, NULL, '{');
            put_reader(out, reader);
            dps_json_close(out, '}');
        }
        dps_json_close(out, ']');
    }
    if (dps_follow_end_is(&path->end, DPS_FOLLOW_END_DELIVERED))
        dps_json_u64(out, "unread_packets", path->unread);
    put_leg(out, &path->last_leg);
    dps_json_close(out, '}');
}

static void put_flow(struct dps_buf *out, const struct dps_follow_flow *flow)
{
    put_or_null(out, "source", flow->source);
    put_natural(out, "source_port", flow->source_port);
    put_or_null(out, "destination", flow->destination);
    put_natural(out, "destination_port", flow->destination_port);
}

static void put_path(struct dps_buf *out, const struct dps_path *path)
{
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "path", path->id);
    dps_json_u64(out, "packets", path->packets);
    dps_json_u64(out, "segments", path->segments);
    dps_json_u64(out, "bytes", path->bytes);
    put_or_null(out, "protocol", path->protocol);
    dps_json_open(out, "flows", '[');
    DPS_EACH (flow, &path->flows) {
        dps_json_open(out, NULL, '{');
        put_flow(out, flow);
        dps_json_u64(out, "packets", flow->packets);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    dps_json_open(out, "hops", '[');
    DPS_EACH (hop, &path->hops)
        put_hop(out, hop);
    dps_json_close(out, ']');
    put_end_of_path(out, path);
    dps_json_close(out, '}');
}

void dps_paths_put_json(struct dps_buf *out, const struct dps_paths *paths)
{
    dps_json_open(out, "paths", '[');
    DPS_EACH (path, &paths->list)
        put_path(out, path);
    dps_json_close(out, ']');
}

void dps_paths_put_coverage_json(struct dps_buf *out, const struct dps_paths *paths)
{
    struct dps_buf filter = { 0 };
    DPS_EACH (each, &paths->filters) {
        dps_buf_puts(&filter, each > paths->filters.at ? " or " : "");
        dps_buf_printf(&filter, paths->filters.n > 1 ? "(%s)" : "%s", *each);
    }
    dps_json_string(out, "filter", paths->filters.n ? dps_buf_str(&filter) : NULL);
    dps_scratch_free(&filter, out);
    dps_json_bool(out, "sampled", dps_paths_are_sampled(paths));

    const struct dps_metric *metrics = dps_follow_tables[DPS_FOLLOW_TOTALS].metrics;
    dps_json_open(out, "totals", '{');
    for (size_t i = 0; i < DPS_N_FOLLOW_TOTALS; i++)
        dps_json_sum(out, strchr(metrics[i].name, '.') + 1, paths->totals[i],
                     paths->totals[i] || paths->known_totals & DPS_BIT(i));
    dps_json_close(out, '}');
}

void dps_followed_packet_put_json(struct dps_buf *out, const struct dps_followed_packet *packet,
                                  int64_t unix_ns)
{
    dps_json_open(out, NULL, '{');
    dps_json_i64(out, "time_ns", unix_ns);
    put_or_null(out, "path", packet->path);
    put_or_null(out, "protocol", packet->protocol);
    put_flow(out, &packet->flow);
    dps_json_sum(out, "bytes", packet->bytes, packet->bytes);
    dps_json_u64(out, "segments", packet->segments);
    dps_json_open(out, "hops", '[');
    for (const struct dps_followed_hop *hop = packet->hops; hop < packet->hops + packet->n_hops;
         hop++) {
        dps_json_open(out, NULL, '{');
        put_place(out, &hop->place);
        put_natural(out, "offset_ns", hop->ns);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
    open_end(out, &packet->end);
    put_natural(out, "offset_ns", packet->end_ns);
    dps_buf_puts(out, "}}\n");
}
