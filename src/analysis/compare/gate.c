#include "analysis/compare/gate.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>

#include "base/ascii_punct.h"
#include "base/when.h"
#include "metric/follow.h"
#include "metric/select.h"

#define TOO_VARIED "the runs vary too much to tell (record for longer, or raise the limit)"

static int refuse(const struct dps_gate *gate, const char *cause, struct dps_error *err)
{
    return dps_reject(err, -EINVAL, "'%s' %s", gate->text, cause);
}

static int parse_limit(struct dps_gate *gate, const char *sign, struct dps_error *err)
{
    gate->direction = *sign == '>' ? 1 : -1;
    struct dps_slice limit = dps_slice_trim(dps_slice_of(sign + 1));
    bool falls = dps_slice_eat(&limit, "-");
    bool has_sign = falls || dps_slice_eat(&limit, "+");
    char *end;
    gate->limit_percent = strtod(limit.at, &end);
    struct dps_slice number = dps_slice_span(limit.at, end);
    struct dps_slice unit = dps_slice_trim(dps_slice_skip(limit, number.len));
    if (dps_slice_index(unit, "\u00b5s \u03bcs") >= 0)
        unit = dps_slice_of("us");
    bool is_time = dps_slice_index(unit, "ns us ms s") >= 0;
    if (!number.len || !dps_slice_only(number, "0123456789.") ||
        !(is_time || dps_slice_is(unit, "%")))
        return refuse(
            gate, "does not end with a percentage or a time, such as >+10%, <-2.5% or >+2ms", err);
    if (is_time && !has_sign)
        return refuse(
            gate, "reads like a ceiling, but a gate limits a change: write >+2ms or <-2ms", err);
    if (is_time) {
        char time[64];
        snprintf(time, sizeof time, "%.*s%.*s", DPS_SLICE_ARGS(number), DPS_SLICE_ARGS(unit));
        gate->limit_percent = 0;
        if (dps_parse_duration(time, &gate->limit_ns, err))
            return refuse(gate, "has a time that is out of range", err);
    }
    if (falls != (gate->direction < 0) && (gate->limit_percent > 0 || gate->limit_ns))
        return refuse(gate, "is ambiguous: write >+N% for a rise, and <-N% for a fall", err);
    if (falls && gate->limit_percent >= 100)
        return refuse(gate, "could never fail: nothing falls by more than 100%", err);
    return 0;
}

static int parse_labels(struct dps_gate *gate, struct dps_slice rest, struct dps_error *err)
{
    while ((rest = dps_slice_trim(rest)).len) {
        bool has_value = dps_slice_chr(rest, '=');
        struct dps_slice name = dps_slice_trim(dps_slice_cut(&rest, '='));
        rest = dps_slice_trim(rest);
        char quote = dps_slice_first(rest);
        if (dps_is_one_of(quote, "=~"))
            return refuse(gate, "compares a label with more than = (write NAME=GLOB)", err);
        bool is_quoted = dps_is_one_of(quote, "\"'");
        rest = dps_slice_skip(rest, is_quoted);
        bool is_closed = !is_quoted || dps_slice_chr(rest, quote);
        struct dps_slice value =
            is_quoted ? dps_slice_cut(&rest, quote) : dps_slice_trim(dps_slice_cut(&rest, ','));
        if (is_quoted && dps_slice_trim(dps_slice_cut(&rest, ',')).len)
            is_closed = false;
        if (!has_value || !is_closed || !name.len ||
            !dps_slice_only(name, "abcdefghijklmnopqrstuvwxyz0123456789_"))
            return refuse(gate, "has labels that are not {NAME=GLOB,NAME=\"GLOB\"}", err);
        if (!dps_names_add_slice(&gate->labels, name) || !dps_names_add_slice(&gate->labels, value))
            return dps_no_memory(err);
    }
    return 0;
}

static int parse_plain(struct dps_gate *gate, const char *text, struct dps_error *err)
{
    const char *sign = strpbrk(strrchr(text, '}') ?: text, "<>");
    if (!sign)
        return refuse(gate, "has no limit (add >+10% or <-10%, in quotes for the shell)", err);
    struct dps_slice labels = dps_slice_trim(dps_slice_span(text, sign));
    bool has_labels = dps_slice_chr(labels, '{');
    struct dps_slice metric = dps_slice_trim(dps_slice_cut(&labels, '{'));
    if (!metric.len)
        return refuse(gate, "names no metric", err);
    if (has_labels && dps_slice_last(labels) != '}')
        return refuse(gate,
                      dps_slice_chr(labels, '}')
                          ? "has text after its labels (write METRIC.p99{...}>+10%)"
                          : "lacks a '}' before its limit",
                      err);
    gate->metric = strndup(metric.at, metric.len);
    if (!gate->metric)
        return dps_no_memory(err);
    return parse_labels(gate, dps_slice_take(labels, labels.len - has_labels), err)
               ?: parse_limit(gate, sign, err);
}

int dps_gate_parse(struct dps_gate *gate, const char *text, struct dps_error *err)
{
    *gate = (struct dps_gate){ text };
    char *copy = strdup(text);
    int rc = copy ? parse_plain(gate, dps_ascii_punct_value(copy).at, err) : dps_no_memory(err);
    free(copy);
    return rc;
}

void dps_gate_free(struct dps_gate *gate)
{
    free(gate->metric);
    dps_names_free(&gate->labels);
}

static bool is_of_follow(const struct dps_pairing *pairing, const struct dps_series *series)
{
    return dps_slice_starts(dps_slice_of(dps_series_metric(pairing, series)->name), "follow.");
}

/* If the gate is on a rise of the followed packets that have a certain end, the index of that
 * label; else -1.  Those are counted exactly, and a path that no packet took has no series. */
static ssize_t find_end_label(const struct dps_gate *gate)
{
    static const char ends[] =
        DPS_FOLLOW_END_DELIVERED " " DPS_FOLLOW_END_SENT " " DPS_FOLLOW_END_UPCALL
                                 " " DPS_FOLLOW_END_DROPPED " " DPS_FOLLOW_END_LOST;
    bool is_on_paths =
        gate->direction > 0 && !gate->limit_ns && !strcmp(gate->metric, "follow.packets");
    for (size_t i = 0; is_on_paths && i < gate->labels.n; i += 2) {
        if (!strcmp(gate->labels.at[i], "end") &&
            dps_slice_index(dps_slice_of(gate->labels.at[i + 1]), ends) >= 0)
            return (ssize_t)i;
    }
    return -1;
}

static bool matches(const struct dps_gate *gate, const struct dps_pairing *pairing,
                    const struct dps_series *series)
{
    if (series->verdict == DPS_UNMEASURED ||
        !dps_metric_matches(gate->metric, dps_series_metric(pairing, series)->name))
        return false;
    bool names_cpu = false;
    for (size_t i = 0; i < gate->labels.n; i += 2) {
        const char *pattern = gate->labels.at[i + 1];
        const char *value = dps_labels_find(dps_series_labels(pairing, series), gate->labels.at[i]);
        if (!value && *pattern && is_of_follow(pairing, series) &&
            !strcmp(gate->labels.at[i], "netns"))
            value = pairing->own_netns;
        if (value ? strcmp(pattern, value) != 0 && fnmatch(pattern, value, 0) : *pattern)
            return false;
        names_cpu |= !strcmp(gate->labels.at[i], "cpu");
    }
    return series->topic != DPS_TOPIC_CORE || names_cpu;
}

static bool has_limit(const struct dps_gate *gate)
{
    return gate->limit_ns || gate->limit_percent > 0;
}

static double limit_of(const struct dps_gate *gate, const struct dps_series *series)
{
    return gate->limit_ns ? (double)gate->limit_ns
                          : fabs(series->means[DPS_BEFORE]) * gate->limit_percent / 100;
}

/* Room for a reason that has figures. */
struct gate_reason {
    char text[sizeof((struct dps_gate *)0)->reason];
};

/* As judge_series(), for a quantile that both runs have. */
static const char *judge_quantile(const struct dps_gate *gate, const struct dps_pairing *pairing,
                                  const struct dps_series *series, double risk, bool *fails,
                                  struct gate_reason *reason)
{
    const struct dps_compared_values *values = dps_series_values(pairing, series);
    const struct dps_distribution *before = &values->sides[DPS_BEFORE];
    const struct dps_distribution *after = &values->sides[DPS_AFTER];
    double share = pairing->metrics.at[series->metric].share;
    struct dps_quantile_error margins = dps_quantile_margins(before, after, share, risk);
    if (isnan(margins.below)) {
        snprintf(reason->text, sizeof reason->text, "a p%.0f takes %llu %s, and %s has %llu",
                 share * 100, (unsigned long long)dps_quantile_min_count(share), values->counted,
                 before->count <= after->count ? "BEFORE" : "AFTER",
                 (unsigned long long)DPS_MIN(before->count, after->count));
        return reason->text;
    }
    struct dps_quantile_error rounding = dps_quantile_rounding(before, after, share);
    bool rises = gate->direction > 0;
    double worse = gate->direction * dps_series_difference(series), limit = limit_of(gate, series);
    double least = worse - (rises ? rounding.below : rounding.above);
    double most = worse + (rises ? rounding.above : rounding.below);
    *fails = least > limit && worse > (rises ? margins.below : margins.above);
    if (*fails || !has_limit(gate))
        return NULL;
    if (least <= limit && most > limit)
        return "the histogram's buckets are too wide to tell on which side of the limit it is";
    double margin = rises ? margins.above : margins.below;
    if (worse + margin <= limit || (worse <= limit && margin <= limit))
        return NULL;
    return gate->limit_ns || series->topic != DPS_TOPIC_HOP
               ? TOO_VARIED
               : "the runs vary too much to tell (record more, or give a time: >+1ms)";
}

/* Judges one series against the gate.  Returns why that is undecided, or else NULL. */
static const char *judge_series(const struct dps_gate *gate, const struct dps_pairing *pairing,
                                const struct dps_series *series, double margin, double risk,
                                bool *fails, struct gate_reason *reason)
{
    *fails = false;
    const struct dps_metric *metric = dps_series_metric(pairing, series);
    if (gate->limit_ns && (metric->kind == DPS_COUNTER || strcmp(metric->unit, "ns") != 0))
        return "the limit is a time, and the metric is not (give a percentage)";
    if (series->verdict == DPS_IDLE)
        return NULL;
    if (series->verdict == DPS_ONLY_BEFORE || series->verdict == DPS_ONLY_AFTER)
        return series->verdict == DPS_ONLY_BEFORE ? "it is only in BEFORE" : "it is only in AFTER";
    if (series->values)
        return judge_quantile(gate, pairing, series, risk, fails, reason);
    *fails = find_end_label(gate) >= 0 && !series->sides[DPS_BEFORE].list &&
             series->sides[DPS_AFTER].list;
    if (*fails)
        return NULL;
    if (isnan(margin))
        return series->topic == DPS_TOPIC_REGION
                   ? "the region ran too few times to show its variation"
                   : "there are too few samples to show its variation";

    double worse = gate->direction * dps_series_difference(series);
    double limit = limit_of(gate, series);
    *fails = worse > limit && worse > margin;
    if (*fails && dps_series_may_be_offset(pairing, series)) {
        *fails = false;
        return "it holds still within a run, so two runs cannot show how it varies between runs";
    }
    /* To pass, the runs must be steady enough that a change of the limit's size would have shown.
     * What has fallen to nothing has not risen, however it varied before. */
    bool is_gone = !series->sides[gate->direction > 0 ? DPS_AFTER : DPS_BEFORE].list && worse <= 0;
    if (*fails || is_gone || !has_limit(gate) || worse + margin <= limit ||
        (worse <= limit && margin <= limit))
        return NULL;
    return TOO_VARIED;
}

/* Whether a gate that matches no series is on an end that no packet had.  Its other labels must fit
 * a hop or a path, so that a misspelt one does not pass. */
static bool is_on_unseen_end(const struct dps_gate *gate, const struct dps_pairing *pairing)
{
    ssize_t end = find_end_label(gate);
    if (end < 0 || !pairing->both_have_paths)
        return false;
    struct dps_gate on_hops = { .metric = (char *)"follow.*" };
    bool ok = true, is_seen = false;
    for (size_t i = 0; i < gate->labels.n; i++)
        ok &= i / 2 == (size_t)end / 2 || dps_names_add(&on_hops.labels, gate->labels.at[i]);
    for (size_t i = 0; ok && i < pairing->series.n; i++)
        is_seen |= matches(&on_hops, pairing, &pairing->series.at[i]);
    dps_names_free(&on_hops.labels);
    return is_seen;
}

static void explain_absence(struct dps_gate *gate, const struct dps_pairing *pairing)
{
    struct dps_guess guess = { .typed = gate->metric };
    bool is_known = dps_pairing_has_metric(pairing, &guess);
    const char *reason = "neither run has that metric";
    if (is_known)
        reason = gate->labels.n ? "no series has those labels (pids and ids do not count as any)"
                                : "neither run has a value of it";
    else if (dps_slice_starts(dps_slice_of(gate->metric), "per_packet") && !guess.best)
        reason = "neither run has that cost: it takes its source, and 100 packets";
    gate->result = DPS_GATE_UNDECIDED;
    if (!is_known && guess.best)
        snprintf(gate->reason, sizeof gate->reason, "%s (did you mean %s?)", reason, guess.best);
    else
        snprintf(gate->reason, sizeof gate->reason, "%s", reason);
}

/* Whether a series is in one run only and zero there, as is an interface that carried nothing. */
static bool is_idle_in_one_run(const struct dps_series *series)
{
    return series->verdict != DPS_IDLE && !series->sides[DPS_BEFORE].list &&
           !series->sides[DPS_AFTER].list;
}

static double badness(const struct dps_gate *gate, const struct dps_series *series)
{
    if (series->verdict == DPS_IDLE)
        return -INFINITY;
    double difference = dps_series_difference(series);
    return gate->direction * (gate->limit_ns ? difference : dps_series_percent(series, difference));
}

void dps_gate_judge(struct dps_gate *gate, const struct dps_pairing *pairing)
{
    size_t n_tested = 0, n_idle_in_one = 0;
    DPS_EACH (series, &pairing->series) {
        if (matches(gate, pairing, series)) {
            gate->n_series++;
            n_idle_in_one += is_idle_in_one_run(series);
            n_tested += !isnan(series->margin);
        }
    }
    if (!gate->n_series && is_on_unseen_end(gate, pairing))
        snprintf(gate->reason, sizeof gate->reason,
                 "no followed packet had that end in either run");
    else if (!gate->n_series)
        explain_absence(gate, pairing);

    struct dps_student student = { DPS_GATE_RISK / (double)DPS_MAX(n_tested, 1) };
    DPS_EACH (series, &pairing->series) {
        if (!matches(gate, pairing, series) ||
            (is_idle_in_one_run(series) && n_idle_in_one < gate->n_series))
            continue;
        double margin = isnan(series->margin) ? NAN : dps_series_margin(pairing, series, &student);
        bool fails;
        struct gate_reason room;
        const char *reason =
            judge_series(gate, pairing, series, margin, student.risk, &fails, &room);
        enum dps_gate_result result = fails    ? DPS_GATE_FAILED
                                      : reason ? DPS_GATE_UNDECIDED
                                               : DPS_GATE_PASSED;
        if (!gate->series || result > gate->result ||
            (result == gate->result && badness(gate, series) > badness(gate, gate->series))) {
            gate->result = result;
            gate->series = series;
            gate->margin = dps_series_known_margin(series, margin);
            snprintf(gate->reason, sizeof gate->reason, "%s", reason ?: "");
        }
    }
}
