#include "analysis/analysis.h"

#include "metric/format.h"

#define MIN_XDP_RUNS 1000

/* GRO makes one packet of at most so many. */
#define MOST_MERGED 64

struct own_counter {
    struct dps_watched watched;
    struct dps_line **line;
};

static bool own_joined(void *context, const struct dps_watch *watch, void *state)
{
    struct dps_analysis *analysis = context;
    /* The rows are in the order in which the program has made its counters. */
    if (analysis->n_own++ >= DPS_REGION_COUNTERS)
        return false;
    uint32_t number = dps_regions_counter(&analysis->regions, dps_watched_label(state, "name"));
    if (number == DPS_NO_ID)
        return false;
    ((struct own_counter *)state)->line = &analysis->own_lines[number];
    return true;
}

static void own_moved(void *context, void *state, const struct dps_move *move)
{
    struct dps_analysis *analysis = context;
    dps_timeline_add(&analysis->scene.timeline, ((struct own_counter *)state)->line, move->from_ns,
                     move->to_ns, move->by[0]);
}

static const struct dps_watch own_watch = {
    { "app.count" }, sizeof(struct own_counter), own_joined, own_moved
};

struct dps_analysis *dps_analysis_new(void)
{
    struct dps_analysis *analysis = calloc(1, sizeof *analysis);
    if (!analysis)
        return NULL;
    dps_link_catalog_start(&analysis->links, &analysis->scene.watcher);
    dps_host_start(&analysis->host, &analysis->scene);
    dps_consumers_start(&analysis->consumers, &analysis->scene);
    dps_losses_start(&analysis->losses, &analysis->scene, &analysis->links);
    dps_slow_paths_start(&analysis->slow_paths, &analysis->scene);
    dps_queues_start(&analysis->queues, &analysis->scene, &analysis->links);
    dps_watcher_order(&analysis->scene.watcher, &own_watch, analysis);
    return analysis;
}

void dps_analysis_add(struct dps_analysis *analysis, const struct dps_frame *frame)
{
    dps_watcher_add(&analysis->scene.watcher, frame);
    dps_regions_add(&analysis->regions, frame->events);
}

/* What native XDP drops shows in no counter but the driver's.  Without those, it can still be seen
 * that the stack got far fewer packets than the program. */
static void judge_xdp(struct dps_analysis *analysis)
{
    struct dps_findings *out = analysis->scene.findings;
    const struct dps_consumer *program = analysis->consumers.most_run_xdp.at;
    double runs = program->life.sums[DPS_CONSUMER_RUNS];
    if (runs < MIN_XDP_RUNS || analysis->links.has_xdp_counter ||
        dps_losses_have(&analysis->losses, "xdp"))
        return;
    const char *advice =
        analysis->links.has_driver_counters
            ? "None of the recorded driver counters is known to count XDP's drops."
            : "Record with --interface: some drivers' counters tell XDP_DROP from XDP_TX and "
              "XDP_REDIRECT.";
    if (!analysis->host.has_softnet || analysis->host.softnet_packets * MOST_MERGED >= runs) {
        dps_buf_printf(&out->evidence, "Whether XDP program %s dropped packets is not known. %s",
                       program->name, advice);
        dps_findings_remark(out);
        return;
    }
    dps_buf_puts(&out->subject, program->name);
    dps_buf_printf(&out->title, "XDP program %s dropped or diverted its packets", program->name);
    dps_buf_printf(&out->evidence, "It ran %s times, and the host's network stack got %s packets.",
                   dps_human_total(runs).text,
                   dps_human_total(analysis->host.softnet_packets).text);
    dps_analysis_context_find(
        &analysis->scene, &program->life,
        (struct dps_finding){ "xdp_consumed", DPS_HINT, .score = 49, .advice = advice,
                              .metrics = { "bpf.runs", "cpu.softnet_packets" } });
}

/* "No finding" must not pass for more than was looked at. */
static void remark_on_blind_spots(const struct dps_analysis *analysis)
{
    struct dps_findings *out = analysis->scene.findings;
    if (analysis->host.whole.busy.n == 0) {
        dps_buf_puts(&out->evidence, "The cores were not judged: that takes half a second of the "
                                     "cpu source.");
        dps_findings_remark(out);
    }
    if (!analysis->losses.has_protocols && analysis->scene.cost->traffic.packets > 0) {
        dps_buf_puts(&out->evidence, "Drops within the kernel were not recorded: add '-s +drop'.");
        dps_findings_remark(out);
    }
}

static void set_unix_times(struct dps_findings *findings, const struct dps_cost *cost)
{
    const struct dps_span *span = &cost->span;
    DPS_EACH (finding, &findings->list) {
        finding->start_ns = DPS_CLAMP(finding->start_ns, span->start_ns, span->end_ns);
        finding->end_ns = DPS_CLAMP(finding->end_ns, finding->start_ns, span->end_ns);
        finding->start_unix_ns = dps_cost_unix_ns(cost, finding->start_ns);
        finding->end_unix_ns = dps_cost_unix_ns(cost, finding->end_ns);
    }
}

int dps_analysis_finish(struct dps_analysis *analysis, const struct dps_cost *cost,
                        struct dps_findings *findings, struct dps_error *err)
{
    struct dps_analysis_context *scene = &analysis->scene;
    if (!dps_watcher_finish(&scene->watcher) || scene->timeline.failed)
        return dps_no_memory(err);
    scene->cost = cost;
    scene->findings = findings;
    dps_regions_finish(&analysis->regions, &cost->span);
    dps_host_judge(&analysis->host, dps_consumers_judge(&analysis->consumers));
    dps_losses_judge(&analysis->losses);
    dps_slow_paths_judge(&analysis->slow_paths);
    dps_queues_judge(&analysis->queues);
    judge_xdp(analysis);
    remark_on_blind_spots(analysis);
    set_unix_times(findings, cost);
    dps_findings_rank(findings);
    return findings->failed || analysis->regions.failed ? dps_no_memory(err) : 0;
}

void dps_analysis_free(struct dps_analysis *analysis)
{
    if (!analysis)
        return;
    dps_watcher_finish(&analysis->scene.watcher);
    dps_link_catalog_free(&analysis->links);
    dps_host_free(&analysis->host);
    dps_losses_free(&analysis->losses);
    dps_slow_paths_free(&analysis->slow_paths);
    dps_queues_free(&analysis->queues);
    dps_regions_free(&analysis->regions);
    dps_timeline_free(&analysis->scene.timeline);
    free(analysis);
}
