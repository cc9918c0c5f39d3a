#include "cli/sources.h"

#include <limits.h>

#define MIN_INTERVAL_NS DPS_MS
#define MAX_INTERVAL_NS (24 * 3600 * DPS_SECOND)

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

#define FIELD(name) offsetof(struct cli_sources, name)

const struct cli_option cli_source_options[] = {
    { 's', "sources", "LIST", cli_add_list, FIELD(names),
      "cpu,memory,nic,process by default; +bpf; all" },
    { 'i', "interval", "TIME", set_interval, FIELD(interval_ns),
      "between samples: 100ms, 0.1, 2s" },
    { 'p', "pid", "PID", add_pids, FIELD(opts), "follow these processes", .takes_numbers = true },
    { 0, "match", "TEXT", cli_add_text, FIELD(opts.matches),
      "follow those with TEXT in name or command line" },
    { 0, "interface", "GLOB", cli_add_list, FIELD(opts.interfaces),
      "only these NICs, with their driver counters" },
    { 0, "netns", "NAME", cli_add_list, FIELD(opts.namespaces),
      "the NICs of this network namespace" },
    { 0, "bpf", "GLOB", cli_add_list, FIELD(opts.programs), "the BPF programs with these names" },
    { 0 },
};

const struct cli_option cli_remote_options[] = {
    { 'r', "remote", "HOST", cli_set_text, FIELD(remote_address),
      "or HOST:PORT; the sources of a server instead" },
    { 0 },
};

int cli_sources_check_remote(const struct cli_sources *sources, const struct cli_group *local,
                             const struct cli_command *command)
{
    if (sources->remote_address && local->first_used)
        return cli_misuse(command, "--%s is for this host; give it to the server instead",
                          local->first_used);
    return CLI_PROCEED;
}

int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command)
{
    struct dps_error err;
    if (dps_sources_choose(&sources->names, &sources->opts, &sources->choices, &err))
        return cli_misuse(command, "%s", err.text);
    uname(&sources->system);
    sources->origin = (struct dps_origin){ sources->remote_address ?: sources->system.nodename,
                                           sources->system.release, "dpscope " DPS_VERSION,
                                           "dpscope serve", sources->interval_ns };
    return CLI_PROCEED;
}

int cli_sources_load_rpc(struct cli_sources *sources, struct dps_error *err)
{
    const struct dps_module *module = NULL;
    int rc = dps_module_load("grpc", &module, err);
    sources->rpc = (const struct dps_rpc *)module;
    return rc;
}

static int open_remote(struct cli_sources *sources, struct dps_error *err)
{
    int rc = cli_sources_load_rpc(sources, err)
                 ?: sources->rpc->remote_new(sources->remote_address, &sources->remote, err);
    if (rc)
        return rc;
    rc = sources->rpc->remote_connect(sources->remote, &sources->origin, err);
    return sources->is_patient && rc == -ECONNREFUSED ? 0 : rc;
}

int cli_sources_open(struct cli_sources *sources, dps_sink_fn *sink, void *context,
                     struct dps_error *err)
{
    sources->sink = sink;
    sources->context = context;
    if (sources->remote_address)
        return open_remote(sources, err);
    int rc = dps_sampler_new(sources->interval_ns, sink, context, &sources->sampler, err);
    if (rc)
        return rc;

    size_t n_open = 0;
    for (size_t i = 0; i < sources->choices.n; i++) {
        const struct dps_choice *choice = &sources->choices.at[i];
        rc = dps_sampler_add(sources->sampler, choice->class, &sources->opts, err);
        n_open += !rc;
        if (!rc)
            continue;
        dps_error_prefix(err, choice->class->name);
        if (choice->named)
            return rc;
        struct dps_error warning;
        dps_reject(&warning, rc, "skipping %s", err->text);
        dps_event_warn(&sources->skipped, warning.text);
    }
    if (!n_open)
        return dps_reject(err, -ENODEV, "no source works here ('dpscope list sources' says why)");
    return 0;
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
        return sources->rpc->remote_run(sources->remote, sources->sink, sources->context, err);
    return dps_sampler_run(sources->sampler, end_ns, err);
}

void cli_sources_end(struct cli_sources *sources)
{
    if (sources->remote)
        sources->rpc->remote_end(sources->remote);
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
        sources->rpc->remote_free(sources->remote);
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
