#include "analysis/analyzer.h"

#define ADDRESS_OF(class) &(class),

static const struct dps_analysis_class *const registry[] = { DPS_ANALYSES(ADDRESS_OF) };

/* Starts the analyses that have not been started.  False if memory has run out. */
static bool start(struct dps_analysis_context *context)
{
    while (context->analyses.n < DPS_COUNT(registry) && !context->watcher.failed) {
        const struct dps_analysis_class *class = registry[context->analyses.n];
        void *state = calloc(1, DPS_MAX(class->state_size, sizeof(void *)));
        if (!state || !dps_array_push(&context->analyses, (struct dps_analysis){ class, state })) {
            free(state);
            context->watcher.failed = true;
            break;
        }
        *(struct dps_analysis_context **)state = context;
        for (size_t i = 0; i < class->n_watches; i++)
            dps_watcher_order(&context->watcher, &class->watches[i], state);
        if (class->start)
            class->start(state);
    }
    return !context->watcher.failed && !context->timeline.failed;
}

void dps_analyzer_add(struct dps_analyzer *analyzer, const struct dps_frame *frame)
{
    if (!start(&analyzer->context))
        return;
    dps_watcher_add(&analyzer->context.watcher, frame);
    DPS_EACH (analysis, &analyzer->context.analyses) {
        if (analysis->class->add)
            analysis->class->add(analysis->state, frame);
    }
}

int dps_analyzer_judge(struct dps_analyzer *analyzer, struct dps_findings *findings,
                       struct dps_error *err)
{
    struct dps_analysis_context *context = &analyzer->context;
    int rc = start(context) ? dps_cost_update(analyzer->cost, err) : dps_no_memory(err);
    if (rc)
        return rc;
    dps_findings_free(findings);
    context->cost = analyzer->cost;
    context->findings = findings;
    DPS_EACH (analysis, &context->analyses) {
        if (analysis->class->judge)
            analysis->class->judge(context, analysis->state);
        if (findings->failed || context->watcher.failed)
            return dps_reject(err, -ENOMEM, "out of memory in the analysis of %s",
                              analysis->class->name);
    }
    dps_findings_rank(findings);
    return 0;
}

int dps_analyzer_finish(struct dps_analyzer *analyzer, struct dps_findings *findings,
                        struct dps_result_tables *results, struct dps_error *err)
{
    struct dps_analysis_context *context = &analyzer->context;
    start(context);
    dps_watcher_finish(&context->watcher);
    int rc = dps_cost_finish(analyzer->cost, err) ?: dps_analyzer_judge(analyzer, findings, err);
    if (rc)
        return rc;
    DPS_EACH (analysis, &context->analyses) {
        if (analysis->class->describe)
            analysis->class->describe(context, analysis->state, results);
    }
    return results->failed ? dps_no_memory(err) : 0;
}

void dps_analyzer_free(struct dps_analyzer *analyzer)
{
    struct dps_analysis_context *context = &analyzer->context;
    dps_watcher_finish(&context->watcher);
    DPS_EACH (analysis, &context->analyses) {
        if (analysis->class->free)
            analysis->class->free(analysis->state);
        free(analysis->state);
    }
    dps_array_free(&context->analyses);
    dps_timeline_free(&context->timeline);
}
