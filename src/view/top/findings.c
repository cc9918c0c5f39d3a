#include "view/top/findings.h"

#define OVERLAP_NS (60 * DPS_SECOND)
#define OVERLAPS_IN_WINDOW 10
#define EARLIER_KEPT 32

/* A watch keeps about 100 bytes for each row, idle or not, and DOCA can have a million. */
#define MAX_LIVE_ROWS 100000

/* Scores run from 0 to 100, and that of a steady condition varies a little between windows. */
#define SCORE_SLACK 2

/* A little under a second, so that ticks of a second are each judged despite their jitter. */
#define JUDGING_PERIOD_NS (900 * DPS_MS)

/* The analyses work in seconds, so a finding that is going on can end a second before the samples.
 */
#define ONGOING_SLACK_NS (1500 * DPS_MS)

/* One cause can lose packets at several sockets or rules, which the rest of the title names. */
static const char *title_after_count(const struct dps_finding *finding)
{
    return finding->packets > 0 ? strchrnul(finding->title, ' ') : "";
}

static bool is_same_thing(const struct dps_finding *a, const struct dps_finding *b)
{
    return !strcmp(a->kind, b->kind) && !strcmp(a->subject, b->subject) &&
           !strcmp(a->netns ?: "", b->netns ?: "") &&
           !strcmp(a->interface ?: "", b->interface ?: "") &&
           !strcmp(title_after_count(a), title_after_count(b));
}

/* Whether an earlier window has seen all of 'finding', and perhaps its beginning too. */
static bool was_seen_earlier(const struct dps_finding *finding, const struct dps_findings *earlier)
{
    DPS_EACH (other, &earlier->list) {
        if (is_same_thing(other, finding) && other->end_ns >= finding->end_ns)
            return true;
    }
    return false;
}

/* Whether 'finding' goes on in the current window, about as gravely.  A trickle that follows a
 * flood must not make the flood disappear. */
static bool goes_on(const struct dps_finding *finding, const struct dps_findings *current)
{
    DPS_EACH (other, &current->list) {
        if (is_same_thing(other, finding) && other->start_ns <= finding->end_ns &&
            other->end_ns > finding->end_ns && other->score >= finding->score - SCORE_SLACK)
            return true;
    }
    return false;
}

/* Replaces 'out' with the current window's findings and remarks, and then the earlier findings. */
static void judge(struct dps_live_findings *findings, struct dps_findings *out)
{
    struct dps_findings current = { 0 }, merged = { 0 };
    struct dps_error err;
    int rc = dps_analyzer_judge(&findings->windows[findings->current].analyzer, &current, &err);
    DPS_EACH (finding, &current.list) {
        if (!was_seen_earlier(finding, &findings->earlier))
            dps_findings_add_copy(&merged, finding);
    }
    for (size_t i = 0; i < findings->earlier.list.n && i < EARLIER_KEPT; i++) {
        const struct dps_finding *finding = &findings->earlier.list.at[i];
        if (!goes_on(finding, &current))
            dps_findings_add_copy(&merged, finding);
    }
    merged.remarks = current.remarks;
    current.remarks = (dps_names){ 0 };
    if (findings->first_ns > findings->zero_ns) {
        dps_buf_printf(&merged.evidence,
                       "Only the samples since %s were judged here: 'dpscope report' judges all.",
                       dps_human_time(findings->since_unix_ns, "%T").text);
        dps_findings_remark(&merged);
    }
    findings->out_of_memory |= rc || merged.failed;
    dps_findings_free(&current);
    dps_findings_free(out);
    *out = merged;
}

static void add_to_window(struct dps_findings_window *window, const struct dps_frame *frame)
{
    window->analyzer.cost = &window->cost;
    window->analyzer.is_live = true;
    window->analyzer.watcher.max_rows = window->cost.watcher.max_rows = MAX_LIVE_ROWS;
    dps_cost_add(&window->cost, frame);
    dps_analyzer_add(&window->analyzer, frame);
}

static void empty_window(struct dps_findings_window *window)
{
    dps_analyzer_free(&window->analyzer);
    dps_cost_free(&window->cost);
    *window = (struct dps_findings_window){ 0 };
}

static int64_t age_ns(const struct dps_findings_window *window)
{
    return window->cost.span.end_ns - window->cost.span.start_ns;
}

void dps_live_findings_add(struct dps_live_findings *findings, const struct dps_frame *frame)
{
    struct dps_findings_window *current = &findings->windows[findings->current];
    struct dps_findings_window *next = &findings->windows[!findings->current];
    add_to_window(current, frame);
    findings->first_ns = findings->first_ns ?: frame->time_ns;
    dps_follow_tallies_add(&findings->tallies, frame, findings->first_ns);
    findings->zero_ns = findings->zero_ns ?: frame->time_ns;
    findings->since_unix_ns = findings->since_unix_ns ?: current->cost.span.start_unix_ns;

    /* With a long interval the overlap grows, so that it has a few samples. */
    int64_t n_periods = age_ns(next) / DPS_MAX(current->cost.resolution_ns, 1);
    if (age_ns(current) >= (OVERLAPS_IN_WINDOW - 1) * OVERLAP_NS)
        add_to_window(next, frame);
    if (age_ns(next) >= OVERLAP_NS && n_periods >= 3) {
        judge(findings, &findings->earlier);
        empty_window(current);
        findings->current = !findings->current;
    }
}

/* A finding is going on if it reaches to the latest sample of its first metric.  That may be older
 * than the latest tick, for a slow source, but not by more than a few of the source's periods. */
static bool is_ongoing(const struct dps_finding *finding, const struct dps_live *live)
{
    int64_t latest_ns = live->span.end_ns;
    DPS_EACH (panel, &live->panels) {
        int64_t n_periods =
            (live->span.end_ns - (*panel)->time_ns) / DPS_MAX((*panel)->period_ns, 1);
        if (n_periods < 3 &&
            dps_metrics_named((*panel)->intervals.table, finding->metrics[0] ?: ""))
            latest_ns = (*panel)->time_ns;
    }
    return finding->end_ns >= latest_ns - ONGOING_SLACK_NS;
}

static void update_paths(struct dps_live_findings *findings)
{
    dps_paths_free(&findings->paths);
    findings->paths = (struct dps_paths){ 0 };
    findings->out_of_memory =
        findings->out_of_memory || !dps_paths_build(&findings->paths, &findings->tallies,
                                                    &findings->windows[findings->current].analyzer);
}

void dps_live_findings_update(struct dps_live_findings *findings, const struct dps_live *live,
                              bool at_once)
{
    if (live->span.end_ns - findings->judged_ns < (at_once ? 1 : JUDGING_PERIOD_NS))
        return;
    findings->judged_ns = live->span.end_ns;
    judge(findings, &findings->shown);
    update_paths(findings);

    struct dps_finding *list = findings->shown.list.at;
    findings->n_ongoing = 0;
    for (size_t i = 0; i < findings->shown.list.n; i++) {
        struct dps_finding finding = list[i];
        if (!is_ongoing(&finding, live))
            continue;
        size_t place = findings->n_ongoing++;
        memmove(&list[place + 1], &list[place], (i - place) * sizeof *list);
        list[place] = finding;
    }
}

bool dps_live_findings_are_partial(const struct dps_live_findings *findings)
{
    const struct dps_analyzer *analyzer = &findings->windows[findings->current].analyzer;
    return findings->first_ns > findings->zero_ns ||
           (analyzer->cost && dps_analysis_left_out(analyzer));
}

void dps_live_findings_free(struct dps_live_findings *findings)
{
    dps_paths_free(&findings->paths);
    dps_follow_tallies_free(&findings->tallies);
    empty_window(&findings->windows[0]);
    empty_window(&findings->windows[1]);
    dps_findings_free(&findings->shown);
    dps_findings_free(&findings->earlier);
    *findings = (struct dps_live_findings){ 0 };
}
