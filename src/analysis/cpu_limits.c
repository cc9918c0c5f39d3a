/* Findings on the host's cores: saturation, imbalance, overall load and steal. */
#include "analysis/host.h"

#include "metric/percent.h"

#define CORES_NAMED 8
#define IDLE_SHARE 0.1

/* It takes half a second, since the windows of ABD's files are single samples, which a few steps of
 * 10 ms can fill. */
static bool was_full(const struct dps_core *core)
{
    return core->longest_streak_ns >= 0.5e9;
}

static void put_mode(const struct dps_host *host, const struct dps_interval_sums *when, size_t mode)
{
    if (host->has_modes)
        dps_buf_printf(&host->analyzer->findings->evidence, ", %s in %s",
                       dps_human_share(dps_core_share(when, mode)).text,
                       mode == DPS_CORE_IOWAIT ? "iowait" : "softirq");
}

static void find_on_cpus(const struct dps_host *host, struct dps_interval_sums when,
                         struct dps_finding finding)
{
    if (!host->has_modes) {
        memset(finding.metrics, 0, sizeof finding.metrics);
        finding.metrics[0] = DPS_METRIC_CPU_PERCENT;
    }
    dps_analysis_find(host->analyzer, when, finding);
}

static bool is_saturated(const struct dps_host *host, const struct dps_core *core)
{
    /* In a long run, single seconds add up without meaning anything. */
    return was_full(core) && (dps_analysis_lasted(host->analyzer, core->longest_streak_ns) ||
                              dps_analysis_share_of_run(host->analyzer, core->saturated.ns) >= 0.1);
}

static bool in_softirq(const struct dps_core *core)
{
    return core->saturated.sums[DPS_CORE_SOFTIRQ] >= core->saturated.sums[DPS_CORE_BUSY] / 2;
}

static const struct dps_finding saturations[] = {
    { "core_saturated", DPS_LIMIT, .score = 55,
      .advice = "One thread can go no faster: spread the work over more, or see where its time "
                "goes with 'dpscope profile'. A poll-mode driver is always this busy.",
      .metrics = { "cpu.user_ns", "cpu.system_ns", "cpu.idle_ns" } },
    { "softirq_saturated", DPS_LIMIT, .score = 62,
      .advice = "The kernel's packet processing fills the core. Spread it with more queues "
                "(ethtool -L), IRQ affinity or RPS, and send more than one flow.",
      .metrics = { "cpu.softirq_ns", "cpu.idle_ns", "cpu.softnet_squeezes" } },
};

static bool find_saturation(const struct dps_host *host, bool softirq)
{
    struct dps_findings *out = host->analyzer->findings;
    struct dps_interval_sums when = { 0 }, others = { 0 };
    size_t n = 0;
    double longest_ns = 0;
    DPS_EACH (core, &host->cores) {
        if (!is_saturated(host, core) || in_softirq(core) != softirq) {
            dps_interval_sums_extend(&others, &core->all);
            continue;
        }
        dps_interval_sums_extend(&when, &core->saturated);
        longest_ns = DPS_MAX(longest_ns, core->saturated.ns);
        dps_buf_printf(&out->subject, "%s%s", n++ ? "," : "", core->name);
    }
    if (!n)
        return false;

    if (n > CORES_NAMED)
        dps_buf_printf(&out->title, "%zu CPUs were", n);
    else
        dps_buf_printf(&out->title, n > 1 ? "CPUs %s were" : "CPU %s was",
                       dps_buf_str(&out->subject));
    dps_buf_printf(&out->title, " saturated%s", softirq ? " in softirq" : "");
    dps_buf_printf(&out->evidence, "%s busy for %s%s",
                   dps_human_share(dps_core_share(&when, DPS_CORE_BUSY)).text,
                   n > 1 ? "up to " : "", dps_human_ns(longest_ns).text);
    put_mode(host, &when, DPS_CORE_SOFTIRQ);
    dps_buf_putc(&out->evidence, '.');
    if (others.end_ns)
        dps_buf_printf(&out->evidence, " The rest averaged %s over the run.",
                       dps_human_share(dps_core_share(&others, DPS_CORE_BUSY)).text);
    struct dps_finding finding = saturations[softirq];
    finding.score += 20 * dps_analysis_share_of_run(host->analyzer, longest_ns);
    find_on_cpus(host, when, finding);
    return true;
}

/* An idle host's cores are very uneven too, so the busiest core must have some work. */
static void find_imbalance(const struct dps_host *host)
{
    struct dps_findings *out = host->analyzer->findings;
    const struct dps_core *top = host->cores.at;
    double variation = dps_moments_variation(&host->balance);
    if (!top || host->balance.max <= DPS_WORKING_SHARE || variation < DPS_UNEVEN)
        return;
    dps_buf_puts(&out->subject, top->name);
    dps_buf_puts(&out->title, "The work was uneven over the cores");
    dps_buf_printf(&out->evidence, "CPU %s was %s busy", top->name,
                   dps_human_share(host->balance.max).text);
    put_mode(host, &top->all, DPS_CORE_SOFTIRQ);
    dps_buf_printf(&out->evidence,
                   "; the %zu cores averaged %s, with a coefficient of variation of %.2f.",
                   host->cores.n, dps_human_share(host->balance.mean).text, variation);
    find_on_cpus(host, dps_analysis_average_span(host->analyzer, top->all, top->last_working_ns),
                 (struct dps_finding){
                     "cores_uneven", DPS_HINT, .score = 20 + 10 * host->balance.max,
                     .advice = "That core will fill up first. Check the affinity of threads "
                               "and IRQs, and whether the traffic has enough flows to spread.",
                     .metrics = { "cpu.user_ns", "cpu.system_ns", "cpu.softirq_ns" } });
}

static void find_host_load(const struct dps_host *host)
{
    struct dps_findings *out = host->analyzer->findings;
    const struct dps_core *whole = &host->whole;
    double mean = dps_core_share(&whole->all, DPS_CORE_BUSY);
    bool busy = mean > DPS_HIGH_SHARE;
    if (!busy && !was_full(whole))
        return;
    dps_buf_puts(&out->title,
                 busy ? "The host had little CPU time left" : "All cores were saturated at times");
    dps_buf_printf(&out->evidence, "%s busy on average, and %s at the peak.",
                   dps_human_share(mean).text, dps_human_share(whole->busy.max).text);
    if (whole->saturated.end_ns)
        dps_buf_printf(&out->evidence, " Over 95%% for %s.",
                       dps_human_ns(whole->saturated.ns).text);
    find_on_cpus(host,
                 busy ? dps_analysis_average_span(host->analyzer, whole->all, whole->high.end_ns)
                      : whole->saturated,
                 (struct dps_finding){
                     busy ? "host_busy" : "host_peak", busy ? DPS_LIMIT : DPS_HINT,
                     .score = busy ? 58 + 20 * mean : 35,
                     .advice = "Tasks wait for a core then. Stop other work, add cores, or find "
                               "the consumer with 'dpscope top'.",
                     .metrics = { "cpu.user_ns", "cpu.system_ns", "cpu.idle_ns" } });
}

static void find_steal(const struct dps_host *host)
{
    struct dps_findings *out = host->analyzer->findings;
    double steal = dps_core_share(&host->whole.all, DPS_CORE_STEAL);
    if (steal < DPS_STEAL_SHARE)
        return;
    dps_buf_puts(&out->title, "The hypervisor held CPU time back");
    dps_buf_printf(&out->evidence, "%s of all cores' time was stolen.",
                   dps_human_share(steal).text);
    dps_analysis_find(
        host->analyzer,
        dps_analysis_average_span(host->analyzer, host->whole.all, host->whole.last_stolen_ns),
        (struct dps_finding){ "cpu_steal", DPS_LIMIT, .score = 50 + 50 * steal,
                              .advice =
                                  "Results will vary with the neighbours: use dedicated cores.",
                              .metrics = { "cpu.steal_ns" } });
}

static void remark_on_idleness(const struct dps_host *host)
{
    struct dps_findings *out = host->analyzer->findings;
    double mean = dps_core_share(&host->whole.all, DPS_CORE_BUSY);
    if (host->analyzer->is_diagnosis || mean >= IDLE_SHARE || host->balance.max > DPS_WORKING_SHARE)
        return;
    dps_buf_printf(&out->evidence, "The host was mostly idle: %s busy", dps_human_share(mean).text);
    put_mode(host, &host->whole.all, DPS_CORE_IOWAIT);
    dps_buf_puts(&out->evidence, ". If this was a benchmark, it waited for something else, such as "
                                 "its peer, I/O or a timer.");
    dps_findings_remark(out);
}

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct dps_host *host = dps_analysis_state(analyzer, &dps_host_analysis);
    bool saturated = find_saturation(host, true);
    saturated |= find_saturation(host, false);
    if (!saturated)
        find_imbalance(host);
    if (host->whole.busy.n > 0) {
        find_host_load(host);
        find_steal(host);
        if (!saturated)
            remark_on_idleness(host);
    }
}

const struct dps_analysis_class dps_cpu_limits_analysis = { .judge = judge };
