/* Packets that an XDP program consumed.  What native XDP drops shows in no counter but the
 * driver's.  Without those, it can still be seen that the stack got far fewer than the program. */
#include "analysis/consumers.h"
#include "analysis/losses/evidence.h"

#define MIN_XDP_RUNS 1000

/* GRO merges at most so many packets into one. */
#define MOST_MERGED 64

struct xdp {
    struct dps_analyzer *analyzer;
    bool has_softnet;
    double softnet_packets;
};

static void softnet_moved(void *context, void *state, const struct dps_move *move)
{
    struct xdp *xdp = context;
    xdp->has_softnet = true;
    xdp->softnet_packets += move->by[0];
}

static const struct dps_watch watches[] = {
    { { "cpu.softnet_packets" }, sizeof(struct dps_watched), dps_watch_all_cpus, softnet_moved },
};

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct xdp *xdp = state;
    const struct dps_consumers *consumers = dps_analysis_state(analyzer, &dps_consumers_analysis);
    const struct dps_losses *losses = dps_analysis_state(analyzer, &dps_losses_analysis);
    const struct dps_link_catalog *links = dps_links_of(analyzer);
    const struct dps_consumer *program = consumers->all.most_run_xdp.at;
    struct dps_findings *out = analyzer->findings;
    double runs = program->life.sums[DPS_CONSUMER_RUNS];
    if (runs < MIN_XDP_RUNS || links->has_xdp_counter || dps_losses_find(losses, "xdp"))
        return;
    const char *advice =
        links->has_driver_counters
            ? "None of the recorded driver counters is known to count XDP's drops."
            : "Record with --interface: some drivers' counters tell XDP_DROP from XDP_TX and "
              "XDP_REDIRECT.";
    if (!xdp->has_softnet || xdp->softnet_packets * MOST_MERGED >= runs) {
        dps_buf_printf(&out->evidence, "Whether XDP program %s dropped packets is not known. %s",
                       program->name, advice);
        dps_findings_remark(out);
        return;
    }
    dps_buf_puts(&out->subject, program->name);
    dps_buf_printf(&out->title, "XDP program %s dropped or diverted its packets", program->name);
    dps_buf_printf(&out->evidence, "It ran %s times, and the host's network stack got %s packets.",
                   dps_human_total(runs).text, dps_human_total(xdp->softnet_packets).text);
    dps_analysis_find(analyzer,
                      dps_analysis_average_span(analyzer, program->life, program->last_ran_ns),
                      (struct dps_finding){ "xdp_consumed", DPS_HINT, .score = 49, .advice = advice,
                                            .metrics = { "bpf.runs", "cpu.softnet_packets" } });
}

const struct dps_analysis_class dps_xdp_analysis = { .state_size = sizeof(struct xdp),
                                                     DPS_WATCHES(watches),
                                                     .judge = judge };
