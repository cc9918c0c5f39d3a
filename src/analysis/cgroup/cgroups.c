#include "analysis/cgroup/cgroups.h"

#include <math.h>

#define MOST_CGROUPS 8192
#define CGROUPS_NAMED 3

/* A limit is the cause of a loss if the throttled periods fill this share of the loss's time, and
 * a finding by itself if they are that share of the periods in which it had work. */
#define BLAME_SHARE 0.4
#define FINDING_SHARE 0.25

/* A cgroup that only just reaches its quota is throttled in every period, but hardly waits. */
#define MIN_HELD_BACK_SHARE 0.05

/* The metrics of the watch. */
enum {
    THROTTLED_PERIODS,
    THROTTLED_NS,
    PERIODS,
    QUOTA_NS,
    PERIOD_NS,
    PRESSURE_NS
};

/* A cgroup that has been throttled.  One that is made again under its path goes on with it. */
struct throttled_cgroup {
    const struct dps_table *table;
    struct dps_row *row;
    double n_periods, pressure_ns;
    double quota_ns, period_ns; /* When it was last throttled. */
    struct dps_interval_sums when;
    struct dps_line *throttled_periods, *throttled_ns;
    bool is_blamed; /* In the judging that is under way. */
};

struct throttling {
    struct dps_analyzer *analyzer;
    DPS_MAP(struct throttled_cgroup) cgroups; /* By path. */
    bool is_full;
};

struct cgroup_row {
    struct dps_watched watched;
    double n_periods, pressure_ns; /* Those that its cgroup has not been given yet. */
    double quota_ns, period_ns;
};

static struct throttled_cgroup *find_or_add(struct throttling *throttling,
                                            const struct cgroup_row *row, bool adds)
{
    struct dps_slice key = dps_name_key(dps_watched_label(&row->watched, "cgroup"));
    struct throttled_cgroup *cgroup = dps_map_find(&throttling->cgroups, key);
    if (cgroup || !adds)
        return cgroup;
    throttling->is_full |= throttling->cgroups.n >= MOST_CGROUPS;
    if (throttling->is_full)
        return NULL;
    cgroup =
        dps_map_add(&throttling->cgroups, key, (struct throttled_cgroup){ row->watched.table });
    if (cgroup)
        cgroup->row = dps_row_ref(row->watched.state.row);
    throttling->analyzer->watcher.failed |= !cgroup;
    return cgroup;
}

static void cgroup_moved(void *context, void *state, const struct dps_move *move)
{
    struct throttling *throttling = context;
    struct cgroup_row *row = state;
    row->n_periods += move->by[PERIODS];
    row->pressure_ns += move->by[PRESSURE_NS];
    if (move->by[QUOTA_NS] > 0 && move->by[PERIOD_NS] > 0) {
        row->quota_ns = move->by[QUOTA_NS];
        row->period_ns = move->by[PERIOD_NS];
    }
    bool was_throttled = move->by[THROTTLED_PERIODS] > 0 || move->by[THROTTLED_NS] > 0;
    struct throttled_cgroup *cgroup = row->n_periods > 0 && row->period_ns > 0
                                          ? find_or_add(throttling, row, was_throttled)
                                          : NULL;
    if (!cgroup)
        return;
    cgroup->n_periods += row->n_periods;
    cgroup->pressure_ns += row->pressure_ns;
    row->n_periods = row->pressure_ns = 0;
    if (!was_throttled)
        return;

    cgroup->quota_ns = row->quota_ns;
    cgroup->period_ns = row->period_ns;
    dps_interval_sums_extend(&cgroup->when,
                             &(struct dps_interval_sums){ move->from_ns, move->to_ns,
                                                          (double)(move->to_ns - move->from_ns) });
    struct dps_timeline *timeline = &throttling->analyzer->timeline;
    dps_timeline_add(timeline, &cgroup->throttled_periods, move->from_ns, move->to_ns,
                     move->by[THROTTLED_PERIODS]);
    dps_timeline_add(timeline, &cgroup->throttled_ns, move->from_ns, move->to_ns,
                     move->by[THROTTLED_NS]);
}

static const struct dps_watch watches[] = {
    { { "cgroup.cpu_throttled_periods", "cgroup.cpu_throttled_ns", "cgroup.cpu_periods",
        "cgroup.cpu_quota_ns", "cgroup.cpu_period_ns", "cgroup.cpu_pressure_some_ns" },
      sizeof(struct cgroup_row),
      .moved = cgroup_moved },
};

static const char *label_of(const struct throttled_cgroup *cgroup, const char *name)
{
    return dps_label_of(cgroup->table, cgroup->row, name);
}

/* "container web of pod shop/web-0", "unit nginx.service" or "cgroup /batch". */
static void put_name(struct dps_buf *out, const struct throttled_cgroup *cgroup)
{
    const char *container = label_of(cgroup, "container"), *pod = label_of(cgroup, "pod");
    const char *path = label_of(cgroup, "cgroup"), *unit = label_of(cgroup, "unit");
    if (*container)
        dps_buf_printf(out, "container %s%s%s", container, *pod ? " of pod " : "", pod);
    else if (*pod)
        dps_buf_printf(out, "pod %s", pod);
    else if (*unit && dps_slice_ends(dps_slice_of(path), unit))
        dps_buf_printf(out, "unit %s", unit);
    else
        dps_buf_printf(out, "cgroup %s", path);
}

static struct dps_human limit_of(const struct throttled_cgroup *cgroup)
{
    double n_cpus = cgroup->quota_ns / cgroup->period_ns;
    return n_cpus < 1 ? dps_human_printf("%.3g%% of a CPU", 100 * n_cpus)
                      : dps_human_printf("%.4g CPU%s", n_cpus, n_cpus > 1 ? "s" : "");
}

static void put_owner(struct dps_facts *whose, const struct throttled_cgroup *cgroup)
{
    static const char *const keys[] = { "cgroup", "unit", "container", "pod" };
    for (size_t i = 0; i < DPS_COUNT(keys); i++)
        dps_facts_text(whose, keys[i], label_of(cgroup, keys[i]));
    dps_facts_text(whose, "throttled_cgroup", label_of(cgroup, "cgroup"));
    dps_facts_number(whose, "cpu_quota_ns", cgroup->quota_ns);
    dps_facts_number(whose, "cpu_period_ns", cgroup->period_ns);
    dps_facts_say(whose, "; ", "cgroup %s may run for %s in every %s", label_of(cgroup, "cgroup"),
                  dps_human_ns(cgroup->quota_ns).text, dps_human_ns(cgroup->period_ns).text);
}

static void put_evidence(struct dps_buf *out, const struct throttled_cgroup *cgroup)
{
    double held_back_ns = dps_line_total(cgroup->throttled_ns);
    dps_buf_printf(out, "%sThe cgroup was throttled in %s of %s", out->len ? " " : "",
                   dps_human_total(dps_line_total(cgroup->throttled_periods)).text,
                   dps_human_counted((uint64_t)cgroup->n_periods, "period").text);
    if (held_back_ns > 0)
        dps_buf_printf(out, ", for %s over all CPUs", dps_human_ns(held_back_ns).text);
    if (cgroup->pressure_ns > 0)
        dps_buf_printf(out, "; its tasks waited for a CPU for %s",
                       dps_human_ns(cgroup->pressure_ns).text);
    dps_buf_putc(out, '.');
}

static void put_advice(struct dps_buf *out, const struct throttled_cgroup *cgroup)
{
    const char *unit = label_of(cgroup, "unit");
    dps_buf_printf(out, "Raise the limit of %s, or lift it: ", limit_of(cgroup).text);
    if (*label_of(cgroup, "pod"))
        dps_buf_puts(out, "resources.limits.cpu in the pod's spec.");
    else if (*label_of(cgroup, "container"))
        dps_buf_puts(out, "the container's CPU quota, such as --cpus.");
    else if (*unit && dps_slice_ends(dps_slice_of(label_of(cgroup, "cgroup")), unit))
        dps_buf_printf(out, "CPUQuota= of %s.", unit);
    else
        dps_buf_puts(out, "the cgroup's cpu.max, or cpu.cfs_quota_us under cgroup v1.");
}

/* The time of the periods in which the cgroup was throttled within a range, or 0 if it hardly
 * waited in them.  The kernel adds a wait when it ends, so none at all is one that still lasts. */
static double throttled_within(const struct throttled_cgroup *cgroup, int64_t from_ns,
                               int64_t to_ns)
{
    double ns = dps_line_between(cgroup->throttled_periods, from_ns, to_ns) * cgroup->period_ns;
    double held_back_ns = dps_line_between(cgroup->throttled_ns, from_ns, to_ns);
    return held_back_ns > 0 && held_back_ns < MIN_HELD_BACK_SHARE * ns ? 0 : ns;
}

/* Of 'path' and the cgroups above it, the one that was throttled the longest during 'when'. */
static struct throttled_cgroup *find_culprit(struct throttling *throttling, const char *path,
                                             struct dps_interval_sums when)
{
    struct throttled_cgroup *culprit = NULL;
    double longest_ns =
        BLAME_SHARE * (when.ns > 0 ? when.ns : (double)(when.end_ns - when.start_ns));
    DPS_EACH (cgroup, &throttling->cgroups) {
        struct dps_slice below = dps_slice_of(path);
        const char *own = label_of(cgroup, "cgroup");
        if (!dps_slice_eat(&below, own) || (below.len && *below.at != '/' && own[1]))
            continue;
        /* A period is counted when it ends. */
        int64_t period_ns = (int64_t)fmin(cgroup->period_ns, DPS_SECOND);
        double ns = throttled_within(cgroup, when.start_ns, when.end_ns + period_ns);
        if (ns > longest_ns) {
            longest_ns = ns;
            culprit = cgroup;
        }
    }
    return culprit;
}

bool dps_cgroup_blame(struct dps_loss_case *loss, const char *cgroup, struct dps_interval_sums when)
{
    struct throttling *throttling = dps_analysis_state(loss->analyzer, &dps_cgroups_analysis);
    struct throttled_cgroup *culprit =
        cgroup && *cgroup && when.end_ns ? find_culprit(throttling, cgroup, when) : NULL;
    if (!culprit)
        return false;
    culprit->is_blamed = true;
    dps_buf_puts(&loss->why, loss->why.len ? ", as " : ": ");
    put_name(&loss->why, culprit);
    dps_buf_printf(&loss->why, " is throttled at its limit of %s", limit_of(culprit).text);
    put_owner(&loss->whose, culprit);
    put_evidence(&loss->evidence, culprit);
    dps_buf_clear(&loss->advice);
    put_advice(&loss->advice, culprit);
    return true;
}

struct ranked_cgroup {
    double ns;
    const struct throttled_cgroup *cgroup;
};

static void find_throttled(struct dps_analyzer *analyzer, const struct ranked_cgroup *ranked)
{
    const struct throttled_cgroup *cgroup = ranked->cgroup;
    struct dps_findings *out = analyzer->findings;
    struct dps_buf advice = { 0 };
    dps_buf_puts(&out->subject, label_of(cgroup, "cgroup"));
    dps_buf_printf(&out->title, "The limit of %s throttled ", limit_of(cgroup).text);
    put_name(&out->title, cgroup);
    put_owner(&out->whose, cgroup);
    put_evidence(&out->evidence, cgroup);
    put_advice(&advice, cgroup);

    /* It lost no packet that we know of, so it ranks below every loss. */
    dps_analysis_find(
        analyzer, cgroup->when,
        (struct dps_finding){
            "cgroup_throttled", DPS_LIMIT, .advice = dps_buf_str(&advice),
            .score = 47 + dps_analysis_share_of_run(analyzer, ranked->ns),
            .metrics = { "cgroup.cpu_throttled_periods", "cgroup.cpu_throttled_ns" } });
    out->failed |= advice.failed;
    dps_buf_free(&advice);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    struct throttling *throttling = state;
    DPS_BEST(struct ranked_cgroup, CGROUPS_NAMED) best = { 0 };
    size_t n_throttled = 0;
    DPS_EACH (cgroup, &throttling->cgroups) {
        struct ranked_cgroup ranked = {
            throttled_within(cgroup, cgroup->when.start_ns, cgroup->when.end_ns), cgroup
        };
        if (!cgroup->is_blamed && dps_analysis_lasted(analyzer, ranked.ns) &&
            ranked.ns >= FINDING_SHARE * cgroup->n_periods * cgroup->period_ns) {
            dps_best_offer(&best, &ranked);
            n_throttled++;
        }
        cgroup->is_blamed = false;
    }
    for (size_t i = 0; i < best.n; i++)
        find_throttled(analyzer, &best.at[i]);

    struct dps_buf *remark = &analyzer->findings->evidence;
    if (n_throttled > best.n) {
        dps_buf_printf(remark, "CPU limits also throttled %s.",
                       dps_human_counted(n_throttled - best.n, "other cgroup").text);
        dps_findings_remark(analyzer->findings);
    }
    if (throttling->is_full) {
        dps_buf_printf(remark, "Only the first %d cgroups that were throttled are judged.",
                       MOST_CGROUPS);
        dps_findings_remark(analyzer->findings);
    }
}

static void free_state(void *state)
{
    struct throttling *throttling = state;
    DPS_EACH (cgroup, &throttling->cgroups)
        dps_row_unref(cgroup->row);
    dps_map_free(&throttling->cgroups);
}

const struct dps_analysis_class dps_cgroups_analysis = { .state_size = sizeof(struct throttling),
                                                         DPS_WATCHES(watches),
                                                         .judge = judge,
                                                         .free = free_state };
