/* Findings on memory: the host is short of it, or its use or a process' keeps growing. */
#include "analysis/consumers.h"
#include "analysis/host.h"

#define MIN_HOST_GROWTH_NS (30 * DPS_SECOND)

static void find_process_growth(struct dps_analyzer *analyzer, const struct dps_consumer *process)
{
    struct dps_findings *out = analyzer->findings;
    const struct dps_growth *growth = &process->rss_growth;
    double seconds = (double)(growth->end_ns - growth->start_ns) / 1e9;
    dps_buf_puts(&out->subject, process->name);
    dps_buf_printf(&out->title, "The memory of %s kept growing", process->name);
    dps_buf_printf(&out->evidence,
                   "Pid %s went from %s to %s resident, %s a second, and grew in every quarter of "
                   "the time.",
                   process->id, dps_human_bytes(growth->first).text,
                   dps_human_bytes(growth->peak).text,
                   dps_human_bytes((growth->peak - growth->first) / seconds).text);
    dps_analysis_find(
        analyzer, (struct dps_interval_sums){ growth->start_ns, growth->end_ns },
        (struct dps_finding){
            "memory_growth", DPS_HINT, .score = 38 + process->rank / (process->rank + 0x1p30),
            .advice = "Record for longer: a cache levels off, and a leak or a backlog "
                      "does not.",
            .metrics = { "process.rss_bytes" } });
}

static void find_memory_shortage(const struct dps_host *host)
{
    struct dps_findings *out = host->analyzer->findings;
    const struct dps_moments *share = &host->levels[DPS_LEVEL_MEMORY_SHARE].moments;
    if (share->mean <= DPS_HIGH_SHARE)
        return;
    dps_buf_puts(&out->title, "The host had little memory left");
    dps_buf_printf(&out->evidence, "%s of %s was in use on average, and %s at the peak.",
                   dps_human_share(share->mean).text, dps_human_bytes(host->memory_total).text,
                   dps_human_share(share->max).text);
    dps_analysis_find(host->analyzer, host->memory_high,
                      (struct dps_finding){
                          "memory_high", DPS_HINT, .score = 45 * share->mean,
                          .advice = "Look for swapping and major faults. Huge pages count as used "
                                    "from when they are reserved.",
                          .metrics = { "memory.used_bytes", "memory.available_bytes" } });
}

/* 'explained' is the growth that processes have been found to cause. */
static void find_host_growth(const struct dps_host *host, double explained)
{
    struct dps_findings *out = host->analyzer->findings;
    const struct dps_growth *growth = &host->memory_growth;
    double rise = dps_growth_steady(growth);
    if (growth->end_ns - growth->start_ns < MIN_HOST_GROWTH_NS || explained > rise / 2 ||
        rise < DPS_MAX(host->memory_total / 50, 0x1p27))
        return;
    dps_buf_puts(&out->subject, "host");
    dps_buf_puts(&out->title, "The host's use of memory kept growing");
    dps_buf_printf(&out->evidence, "It went from %s to %s, and grew in every quarter of the time.",
                   dps_human_bytes(growth->first).text, dps_human_bytes(growth->peak).text);
    dps_analysis_find(
        host->analyzer, (struct dps_interval_sums){ growth->start_ns, growth->end_ns },
        (struct dps_finding){
            "memory_growth", DPS_HINT, .score = 37,
            .advice = "Follow every process with '-s +process'. If none grows, look at "
                      "the kernel's slabs and at tmpfs.",
            .metrics = { "memory.used_bytes", "memory.slab_bytes", "memory.shared_bytes" } });
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct dps_host *host = dps_analysis_state(analyzer, &dps_host_analysis);
    const struct dps_consumers *consumers = dps_analysis_state(analyzer, &dps_consumers_analysis);
    double explained = 0;
    for (size_t i = 0; i < consumers->all.growing.n; i++) {
        find_process_growth(analyzer, &consumers->all.growing.at[i]);
        explained += consumers->all.growing.at[i].rank;
    }
    find_memory_shortage(host);
    find_host_growth(host, explained);
}

const struct dps_analysis_class dps_memory_analysis = { .judge = judge };
