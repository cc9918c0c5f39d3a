#include "cli/sources.h"

#include "cli/same_file.h"

static int declare_files(const struct cli_sources *sources, struct dps_error *err)
{
    const struct dps_tls_files *tls = &sources->server.tls;
    int rc = cli_declare_tls_files(tls->cert, tls->key, tls->ca, err);
    for (const struct dps_option *option = dps_source_options(); option->name && !rc; option++) {
        const void *field = (const char *)&sources->opts + option->offset;
        const char *preset = option->variable ? getenv(option->variable) : NULL;
        if (option->input)
            rc = option->is_list
                     ? cli_declare_inputs(field, option->input, err)
                     : cli_declare_input(*(const char *const *)field ?: preset, option->input, err);
    }
    return rc;
}

int cli_sources_choose(struct cli_sources *sources, const struct cli_command *command)
{
    struct dps_error err;
    if (dps_sources_choose(&sources->opts, &sources->choices, &err))
        return cli_misuse(command, "%s", err.text);
    int rc = declare_files(sources, &err);
    if (rc)
        return cli_outcome(rc, &err);
    uname(&sources->system);
    sources->origin = (struct dps_origin){ sources->server.address ?: sources->system.nodename,
                                           sources->system.release, "dpscope " DPS_VERSION,
                                           "dpscope serve", sources->opts.interval_ns };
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
    int rc = dps_sampler_new(sources->opts.interval_ns, sink, context, &sources->sampler, err);
    return rc ?: dps_sampler_add_chosen(sources->sampler, &sources->choices, &sources->opts, err);
}

int64_t cli_sources_begin(struct cli_sources *sources)
{
    return sources->remote ? dps_now_ns() : dps_sampler_begin(sources->sampler);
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
}

void cli_sources_free(struct cli_sources *sources)
{
    cli_sources_close(sources);
    dps_source_opts_free(&sources->opts);
    dps_array_free(&sources->choices);
}
