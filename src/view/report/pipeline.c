#include "view/report/pipeline.h"

#include "base/parallel.h"
#include "metric/frame_batch.h"

/* More threads would only wait for the slowest part of the report. */
#define MAX_THREADS 4

/* One thread reads a batch of frames and then joins the others, which work on the batch before.
 * Each task takes that whole batch through the charts or through one part of the report, whose
 * state so stays in the cache. */
struct report_pipeline {
    struct dps_report *report;
    struct dps_chart_set *charts;
    dps_report_source *next;
    void *context;
    struct dps_batch filling, full;
    atomic_size_t n_tasks_taken;
    int rc; /* Of the latest call of 'next'. */
    struct dps_error *err;
};

/* Without charts there are no batches: the report gets each frame at once. */
static void read_batch(struct report_pipeline *pipeline)
{
    while (pipeline->rc > 0 && !dps_batch_is_full(&pipeline->filling)) {
        const struct dps_frame *frame;
        pipeline->rc = pipeline->next(pipeline->context, &frame, pipeline->err);
        if (pipeline->rc <= 0)
            break;
        if (!pipeline->charts)
            dps_report_add(pipeline->report, frame);
        else if (!dps_batch_add(&pipeline->filling, frame))
            pipeline->rc = dps_no_memory(pipeline->err);
    }
}

static void work(void *context, size_t worker)
{
    struct report_pipeline *pipeline = context;
    if (!worker)
        read_batch(pipeline);
    for (size_t task; (task = pipeline->n_tasks_taken++) <= DPS_COUNT(dps_report_parts);) {
        DPS_EACH (frame, &pipeline->full.frames) {
            if (task)
                dps_report_parts[task - 1](pipeline->report, frame);
            else
                dps_chart_set_add(pipeline->charts, frame);
        }
    }
}

int dps_report_read(struct dps_report *report, struct dps_chart_set *charts,
                    dps_report_source *next, void *context, struct dps_error *err)
{
    struct report_pipeline pipeline = { report, charts, next, context, .rc = 1, .err = err };
    while (pipeline.rc > 0 || (!pipeline.rc && pipeline.full.frames.n)) {
        pipeline.n_tasks_taken = 0;
        dps_parallel(pipeline.full.frames.n ? dps_count_workers(MAX_THREADS, 1) : 1, work,
                     &pipeline);
        struct dps_batch done = pipeline.full;
        dps_batch_clear(&done);
        pipeline.full = pipeline.filling;
        pipeline.filling = done;
    }
    dps_batch_free(&pipeline.filling);
    dps_batch_free(&pipeline.full);
    return pipeline.rc;
}
