/* What an analysis is, and the registry of them.  An analysis follows the metrics whose meaning it
 * knows, and yields findings and tables.  analyzer.h runs them all on a stream of frames. */
#pragma once

#include "analysis/accumulators.h"
#include "analysis/cost.h"
#include "metric/format.h"
#include "render/finding.h"
#include "render/result_table.h"

/* The registry.  The analyses hear of each row, are judged and describe their tables in this
 * order, so an analysis stands after those whose verdict it reads while it is judged. */
#define DPS_ANALYSES(ROW)             \
    ROW(dps_links_analysis)           \
    ROW(dps_cost_per_packet_analysis) \
    ROW(dps_regions_analysis)         \
    ROW(dps_follow_analysis)          \
    ROW(dps_histograms_analysis)      \
    ROW(dps_host_analysis)            \
    ROW(dps_consumers_analysis)       \
    ROW(dps_correlations_analysis)    \
    ROW(dps_cpu_limits_analysis)      \
    ROW(dps_memory_analysis)          \
    ROW(dps_namespaces_analysis)      \
    ROW(dps_addresses_analysis)       \
    ROW(dps_sockets_analysis)         \
    ROW(dps_tcp_peers_analysis)       \
    ROW(dps_firewall_analysis)        \
    ROW(dps_conntrack_analysis)       \
    ROW(dps_qdisc_drops_analysis)     \
    ROW(dps_tc_filters_analysis)      \
    ROW(dps_routes_analysis)          \
    ROW(dps_mtu_analysis)             \
    ROW(dps_switch_drops_analysis)    \
    ROW(dps_link_flaps_analysis)      \
    ROW(dps_xdp_drops_analysis)       \
    ROW(dps_losses_analysis)          \
    ROW(dps_cgroups_analysis)         \
    ROW(dps_neighbours_analysis)      \
    ROW(dps_slow_path_analysis)       \
    ROW(dps_queues_analysis)          \
    ROW(dps_xdp_analysis)             \
    ROW(dps_uncounted_analysis)       \
    ROW(dps_changes_analysis)         \
    ROW(dps_blind_spots_analysis)

#define DPS_NAME_BYTES 160

/* The analyses of one stream, and what they share.  It starts as zeros, but for 'cost', and must
 * not move after its first frame. */
struct dps_analyzer {
    /* The caller adds the same frames to the cost, perhaps on another thread.  So only 'judge' and
     * 'describe' may read it. */
    struct dps_cost *cost;
    struct dps_findings *findings; /* What 'judge' adds to. */

    struct dps_watcher watcher; /* An analysis that runs out of memory sets its 'failed'. */
    struct dps_timeline timeline;
    struct dps_buf key; /* Scratch for the key of a map: see dps_scratch_take(). */
    bool is_live;       /* It serves a live view, which wants no tables. */
    bool is_diagnosis;  /* It serves diagnose, which wants no remarks on benchmarks. */
    bool has_ended;     /* No frame follows, and the rows that leave now have not ended before. */
    DPS_ARRAY(struct dps_analysis {
        const struct dps_analysis_class *class;
        void *state;
    })
    analyses;
};

struct dps_loss_case;

/* Each function may be NULL.  An analysis that only draws conclusions from others has no state. */
struct dps_analysis_class {
    /* The state starts as zeros, but for its first member, which must be a pointer to the
     * dps_analyzer.  The callbacks of the watches get the state as their context. */
    size_t state_size;
    const struct dps_watch *watches;
    size_t n_watches;

    /* Is called with each frame, after the watches, for what those cannot follow. */
    void (*add)(void *state, const struct dps_frame *frame);

    /* Adds the findings on all frames so far to 'analyzer->findings'.  It can be called between any
     * two frames, so it works on copies, and must not change what a later call finds. */
    void (*judge)(struct dps_analyzer *analyzer, void *state);

    /* Is offered each case of lost packets while the losses are judged: see losses/case.h.  Like
     * 'judge', it must not change what a later call finds. */
    void (*explain)(struct dps_loss_case *loss, void *state);

    /* Adds the analysis' tables.  It is called once, when all rows have left and all analyses have
     * been judged, and may use the state up. */
    void (*describe)(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results);

    /* Frees what the state points to. */
    void (*free)(void *state);
};

#define DPS_WATCHES(array) .watches = (array), .n_watches = DPS_COUNT(array)

#define DPS_DECLARE_ANALYSIS(class) extern const struct dps_analysis_class class;
DPS_ANALYSES(DPS_DECLARE_ANALYSIS)

/* The state of another analysis of the same stream. */
static inline void *dps_analysis_state(const struct dps_analyzer *analyzer,
                                       const struct dps_analysis_class *class)
{
    const struct dps_analysis *analysis = analyzer->analyses.at;
    while (analysis->class != class)
        analysis++;
    return analysis->state;
}

/* An analysis that sums its rows up as they leave is judged on a copy of those sums.  This calls
 * 'visit' with each row that is yet to leave, so that it can be added to the copy. */
static inline void dps_analysis_visit(const struct dps_analyzer *analyzer,
                                      const struct dps_analysis_class *class,
                                      void (*visit)(void *state, void *row))
{
    for (size_t i = 0; i < class->n_watches; i++) {
        if (class->watches[i].left)
            dps_watcher_visit(&analyzer->watcher, &class->watches[i], visit);
    }
}

/* A source that has had too many rows for a live view, or NULL. */
static inline const char *dps_analysis_left_out(const struct dps_analyzer *analyzer)
{
    return analyzer->watcher.left_out ?: analyzer->cost->watcher.left_out;
}

/* How long the run has lasted so far, without the pauses between runs of the recorder. */
static inline double dps_analysis_run_ns(const struct dps_analyzer *analyzer)
{
    const struct dps_cost *cost = analyzer->cost;
    return (double)(cost->span.end_ns - cost->span.start_ns - cost->paused_ns);
}

static inline double dps_analysis_share_of_run(const struct dps_analyzer *analyzer, double ns)
{
    return ns < dps_analysis_run_ns(analyzer) ? ns / dps_analysis_run_ns(analyzer) : 1;
}

/* Whether a condition that held for 'ns' has lasted long enough to have shaped the run. */
static inline bool dps_analysis_lasted(const struct dps_analyzer *analyzer, double ns)
{
    return ns >= 0.5e9 && (ns >= 2.9e9 || dps_analysis_share_of_run(analyzer, ns) >= 0.1);
}

/* The time of a finding about an average is all the time that was averaged.  But an average stays
 * high after its cause has gone, so for a live view it ends when the cause was last seen. */
static inline struct dps_interval_sums
dps_analysis_average_span(const struct dps_analyzer *analyzer, struct dps_interval_sums averaged,
                          int64_t last_seen_ns)
{
    averaged.end_ns = analyzer->is_live && last_seen_ns ? last_seen_ns : averaged.end_ns;
    return averaged;
}

/* Adds a finding with the texts in the buffers of 'analyzer->findings'. */
static inline void dps_analysis_find(const struct dps_analyzer *analyzer,
                                     struct dps_interval_sums when, struct dps_finding finding)
{
    const struct dps_span *span = &analyzer->cost->span;
    finding.start_ns = DPS_CLAMP(when.start_ns, span->start_ns, span->end_ns);
    finding.end_ns = DPS_CLAMP(when.end_ns, finding.start_ns, span->end_ns);
    finding.start_unix_ns = dps_cost_unix_ns(analyzer->cost, finding.start_ns);
    finding.end_unix_ns = dps_cost_unix_ns(analyzer->cost, finding.end_ns);
    dps_findings_add(analyzer->findings, finding);
}

/* The title of a table that has 'n' of 'n_all' rows. */
static inline const char *dps_title_of_top(struct dps_result_tables *results, const char *what,
                                           size_t n, uint64_t n_all)
{
    return n < n_all ? dps_result_printf(results, "%s: the top %zu of %s", what, n,
                                         dps_human_exact(n_all).text)
                     : what;
}
