#include "cli/sources.h"
#include "cli/same_file.h"

#include <limits.h>
#include <strings.h>

#define MIN_INTERVAL_NS DPS_MS
#define MAX_INTERVAL_NS (24 * 3600 * DPS_SECOND)
#define DEFAULT_SAMPLE_HZ "1000"
#define MAX_SAMPLE_HZ 100000

static int set_interval(void *field, const char *value, struct dps_error *err)
{
    int64_t *ns = field;
    int rc = dps_parse_duration(value, ns, err);
    if (rc && *value >= 'a' && *value <= 'z')
        return dps_reject(err, rc, "'%s' is not an interval (for an interface, use --interface)",
                          value);
    if (!rc && (*ns < MIN_INTERVAL_NS || *ns > MAX_INTERVAL_NS))
        return dps_reject(err, -ERANGE, "'%s' is not between 1ms and 24h", value);
    return rc;
}

static int add_pid(struct dps_source_opts *opts, const char *word, struct dps_error *err)
{
    char *end;
    long pid = strtol(word, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX / 8)
        return dps_reject(err, -EINVAL, "'%s' is not a pid (for a name, use --match)", word);
    return dps_array_push(&opts->pids, (pid_t)pid) ? 0 : dps_no_memory(err);
}

/* A list may be the output of pgrep or pidof. */
static int add_pids(void *opts, const char *value, struct dps_error *err)
{
    dps_names words = { 0 };
    int rc = cli_add_list(&words, value, err);
    for (size_t i = 0; i < words.n && !rc; i++)
        rc = add_pid(opts, words.at[i], err);
    dps_names_free(&words);
    return rc;
}

/* A comma may also stand within an event, so the source takes the list apart. */
static int add_events(void *field, const char *value, struct dps_error *err)
{
    return cli_add_text(field, value + strspn(value, ", \t\r\n"), err);
}

/* Any word that starts with a digit is meant as the rate, and cli_sources_choose() judges it:
 * refusing it here would make it COMMAND. */
static int set_sample_rate(void *field, const char *value, struct dps_error *err)
{
    if (*value < '0' || *value > '9')
        return dps_reject(err, -EINVAL, "'%s' is not a number of samples a second", value);
    char *end;
    uint64_t hz = strtoull(value, &end, 10);
    *(uint64_t *)field = hz && (!*end || !strcasecmp(end, "Hz")) ? hz : UINT64_MAX;
    return 0;
}

#define FIELD(name) offsetof(struct cli_sources, name)

/* clang-format off */
#define COMMON_OPTIONS \
    { 's', "sources", "LIST", cli_add_list, FIELD(names), \
      "default cpu,memory,nic,process,qdisc; +bpf; all" }, \
    { 'i', "interval", "TIME", set_interval, FIELD(interval_ns), \
      "between samples: 100ms, 0.1, 2s" }, \
    { 'p', "pid", "PID", add_pids, FIELD(opts), "follow these processes", .takes_numbers = true }, \
    { 0, "arguments", NULL, cli_set_flag, FIELD(opts.arguments), \
      "keep programs' arguments, with any password in them" }, \
    { 0, "interface", "GLOB", cli_add_list, FIELD(opts.interfaces), \
      "only these NICs, with their driver counters" }, \
    { 'e', "event", "EVENT", add_events, FIELD(opts.events), \
      "count these perf events; see 'dpscope list events'" }
/* clang-format on */

const struct cli_option cli_common_source_options[] = { COMMON_OPTIONS, { 0 } };

const struct cli_option cli_source_options[] = {
    COMMON_OPTIONS,
    { 'a', "all-cpus", NULL, cli_set_flag, FIELD(opts.all_cpus),
      "count them on every CPU, not in COMMAND or PID" },
    { 0, "sample", "[HZ]", set_sample_rate, FIELD(opts.sample_hz),
      "and tag " DEFAULT_SAMPLE_HZ " readings a second with their task", DEFAULT_SAMPLE_HZ },
    { 0, "counters", "FILE", cli_add_text, FIELD(opts.counter_files),
      "more counters, as INI stanzas" },
    { 0, "match", "TEXT", cli_add_text, FIELD(opts.matches),
      "follow processes with TEXT in name or command line" },
    { 0, "netns", "NAME", cli_add_list, FIELD(opts.namespaces),
      "the NICs of this network namespace" },
    { 0, "bpf", "GLOB", cli_add_list, FIELD(opts.programs), "the BPF programs with these names" },
    { 0, "ovnsb-db", "DB", cli_set_text_or_none, FIELD(opts.ovn_south),
      "OVN's names for ovs: a file, unix:, tcp: or ssl:" },
    { 0, "ovnnb-db", "DB", cli_set_text_or_none, FIELD(opts.ovn_north),
      "the same for the Northbound" },
    { 0, "private-key", "FILE", cli_set_text, FIELD(opts.private_key),
      "for ssl:, with --certificate and --ca-cert" },
    { 0, "certificate", "FILE", cli_set_text, FIELD(opts.certificate) },
    { 0, "ca-cert", "FILE", cli_set_text, FIELD(opts.ca_cert) },
    { 0 },
};

static int declare_files(const struct cli_sources *sources, struct dps_error *err)
{
    const struct dps_source_opts *opts = &sources->opts;
    const struct dps_tls_files *tls = &sources->server.tls;
    int rc = cli_declare_inputs(&opts->counter_files, "a file of counters", err);
    rc = rc ?: cli_declare_ovn_databases(opts->ovn_south, opts->ovn_north, err);
    rc = rc ?: cli_declare_tls_files(opts->certificate, opts->private_key, opts->ca_cert, err);
    return rc ?: cli_declare_tls_files(tls->cert, tls->key, tls->ca, err);
}

int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command)
{
    if (sources->opts.sample_hz > MAX_SAMPLE_HZ)
        return cli_misuse(command, "--sample takes a whole number from 1 to %d", MAX_SAMPLE_HZ);
    struct dps_error err;
    if (dps_sources_choose(&sources->names, &sources->opts, &sources->choices, &err))
        return cli_misuse(command, "%s", err.text);
    int rc = declare_files(sources, &err);
    if (rc)
        return cli_outcome(rc, &err);
    uname(&sources->system);
    sources->origin = (struct dps_origin){ sources->server.address ?: sources->system.nodename,
                                           sources->system.release, "dpscope " DPS_VERSION,
                                           "dpscope serve", sources->interval_ns };
    return CLI_PROCEED;
}

static int open_remote(struct cli_sources *sources, struct dps_error *err)
{
    int rc = cli_load_serve_module(&sources->module, err)
                 ?: sources->module->remote.new(&sources->server, &sources->remote, err);
    if (rc)
        return rc;
    rc = sources->module->remote.connect(sources->remote, &sources->origin, err);
    return sources->is_patient && rc == -ECONNREFUSED ? 0 : rc;
}

int cli_sources_open(struct cli_sources *sources, dps_sink_fn *sink, void *context,
                     struct dps_error *err)
{
    sources->sink = sink;
    sources->context = context;
    if (sources->server.address)
        return open_remote(sources, err);
    sources->opts.interval_ns = sources->interval_ns;
    int rc = dps_sampler_new(sources->interval_ns, sink, context, &sources->sampler, err);
    return rc
               ?: dps_sampler_add_chosen(sources->sampler, &sources->choices, &sources->opts,
                                         &sources->skipped, err);
}

int64_t cli_sources_begin(struct cli_sources *sources)
{
    if (sources->remote)
        return dps_now_ns();
    int64_t start_ns = dps_sampler_begin(sources->sampler);
    if (sources->skipped.len)
        dps_sampler_post(sources->sampler, &sources->skipped);
    return start_ns;
}

int cli_sources_run(struct cli_sources *sources, int64_t end_ns, struct dps_error *err)
{
    if (sources->remote)
        return sources->module->remote.run(sources->remote, sources->sink, sources->context, err);
    return dps_sampler_run(sources->sampler, end_ns, err);
}

void cli_sources_end(struct cli_sources *sources)
{
    if (sources->remote)
        sources->module->remote.end(sources->remote);
    else
        dps_sampler_end(sources->sampler);
}

void cli_sources_post(struct cli_sources *sources, const struct dps_buf *events)
{
    if (sources->sampler)
        dps_sampler_post(sources->sampler, events);
}

void cli_sources_close(struct cli_sources *sources)
{
    if (sources->remote)
        sources->module->remote.free(sources->remote);
    dps_sampler_free(sources->sampler);
    sources->remote = NULL;
    sources->sampler = NULL;
    dps_buf_clear(&sources->skipped);
}

void cli_sources_free(struct cli_sources *sources)
{
    cli_sources_close(sources);
    dps_names_free(&sources->names);
    dps_source_opts_free(&sources->opts);
    dps_array_free(&sources->choices);
    dps_buf_free(&sources->skipped);
}
