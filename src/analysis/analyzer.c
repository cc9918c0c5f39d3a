#include "analysis/analyzer.h"

#define ADDRESS_OF(class) &(class),

static const struct dps_analysis_class *const registry[] = { DPS_ANALYSES(ADDRESS_OF) };

/* Starts the analyses that have not been started.  False if memory has run out. */
static bool start(struct dps_analyzer *analyzer)
{
    while (analyzer->analyses.n < DPS_COUNT(registry) && !analyzer->watcher.failed) {
        const struct dps_analysis_class *class = registry[analyzer->analyses.n];
        void *state = calloc(1, DPS_MAX(class->state_size, sizeof(void *)));
        if (!state || !dps_array_push(&analyzer->analyses, (struct dps_analysis){ class, state })) {
            free(state);
            analyzer->watcher.failed = true;
            break;
        }
        *(struct dps_analyzer **)state = analyzer;
        for (size_t i = 0; i < class->n_watches; i++)
            dps_watcher_order(&analyzer->watcher, &class->watches[i], state);
    }
    return !analyzer->watcher.failed && !analyzer->timeline.failed && !analyzer->key.failed;
}

void dps_analyzer_add(struct dps_analyzer *analyzer, const struct dps_frame *frame)
{
    if (!start(analyzer))
        return;
    dps_watcher_add(&analyzer->watcher, frame);
    DPS_EACH (analysis, &analyzer->analyses) {
        if (analysis->class->add)
            analysis->class->add(analysis->state, frame);
    }
}

int dps_analyzer_judge(struct dps_analyzer *analyzer, struct dps_findings *findings,
                       struct dps_error *err)
{
    int rc = start(analyzer) ? dps_cost_update(analyzer->cost, err) : dps_no_memory(err);
    if (rc)
        return rc;
    dps_findings_free(findings);
    analyzer->findings = findings;
    DPS_EACH (analysis, &analyzer->analyses) {
        if (analysis->class->judge)
            analysis->class->judge(analyzer, analysis->state);
    }
    dps_findings_rank(findings);
    return findings->failed || analyzer->watcher.failed ? dps_no_memory(err) : 0;
}

int dps_analyzer_finish(struct dps_analyzer *analyzer, struct dps_findings *findings,
                        struct dps_result_tables *results, struct dps_error *err)
{
    start(analyzer);
    analyzer->has_ended = true;
    dps_watcher_finish(&analyzer->watcher);
    int rc = dps_cost_finish(analyzer->cost, err) ?: dps_analyzer_judge(analyzer, findings, err);
    if (rc)
        return rc;
    DPS_EACH (analysis, &analyzer->analyses) {
        if (analysis->class->describe)
            analysis->class->describe(analyzer, analysis->state, results);
    }
    return results->failed ? dps_no_memory(err) : 0;
}

void dps_analyzer_free(struct dps_analyzer *analyzer)
{
    dps_watcher_finish(&analyzer->watcher);
    DPS_EACH (analysis, &analyzer->analyses) {
        if (analysis->class->free)
            analysis->class->free(analysis->state);
        free(analysis->state);
    }
    dps_array_free(&analyzer->analyses);
    dps_timeline_free(&analyzer->timeline);
    dps_buf_free(&analyzer->key);
}
