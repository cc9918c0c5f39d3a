/* dpscope serve: lends this host's sources to the servers of gRPC and of metrics. */
#include <fcntl.h>
#include <unistd.h>

#include "base/safe_open.h"
#include "cli/same_file.h"
#include "cli/sources.h"
#include "export/prometheus/prometheus.h"
#include "preload/protocol.h"
#include "source/client.h"
#include "source/instance.h"

#define GRPC_ADDRESS DPS_LOOPBACK ":" DPS_GRPC_PORT
#define METRICS_ADDRESS DPS_LOOPBACK ":" DPS_METRICS_PORT

struct serve_args {
    struct cli_sources sources;
    struct dps_serve_opts opts;
    const struct dps_source_class *doca_class;
    struct dps_source *doca;
    struct dps_search_reserve reserve;
    bool has_told[DPS_N_CLEARANCES];
};

static int set_address(void *field, const char *value, struct dps_error *err)
{
    return *value == '-' ? dps_reject(err, -EINVAL, "'%s' is no address", value)
                         : dps_set_text(field, value, err);
}

static int set_max_series(void *field, const char *value, struct dps_error *err)
{
    char *end;
    long long n = strtoll(value, &end, 10);
    if (*end || n < 1 || n > DPS_PROMETHEUS_MAX_SERIES)
        return dps_reject(err, -EINVAL, "'%s' is not a whole number from 1 to %d", value,
                          DPS_PROMETHEUS_MAX_SERIES);
    *(size_t *)field = (size_t)n;
    return 0;
}

#define FIELD(name) offsetof(struct dps_serve_opts, name)

static const struct dps_option options[] = {
    { 0, "grpc", "ADDR:PORT", set_address, FIELD(grpc_address),
      "for top -r and record -r; " GRPC_ADDRESS, GRPC_ADDRESS },
    { 0, "metrics", "ADDR:PORT", set_address, FIELD(metrics_address),
      "for Prometheus; " METRICS_ADDRESS, METRICS_ADDRESS },
    { 0, "max-series", "N", set_max_series, FIELD(max_series),
      "of each metric in a scrape; 1000 by default" },
    { 0, "addresses", NULL, dps_set_flag, FIELD(shows_addresses),
      "give Prometheus the series that have addresses" },
    { 0, "tls-cert", "FILE", dps_set_text, FIELD(tls.cert), "use TLS, with this certificate" },
    { 0, "tls-key", "FILE", dps_set_text, FIELD(tls.key), "its key, if that is not in it" },
    { 0, "tls-ca", "FILE", dps_set_text, FIELD(tls.ca),
      "admit only clients with a certificate of this CA" },
    { 0 },
};

static void warn_if_exposed(const struct dps_endpoint *endpoint, const struct dps_tls_files *tls)
{
    if (!endpoint || endpoint->is_loopback || tls->ca)
        return;
    cli_say("warning: anyone who can reach %s can read everything%s", endpoint->text,
            tls->cert ? " (--tls-ca asks clients for a certificate)"
                      : ", unencrypted (see --tls-cert and --tls-ca)");
}

static void listening(void *context, const struct dps_endpoint *grpc,
                      const struct dps_endpoint *metrics)
{
    struct serve_args *serve = context;
    const struct dps_tls_files *tls = &serve->opts.tls;
    if (serve->opts.ends_with_stdin) {
        /* The interposer waits for the end of our output, and takes any for a complaint. */
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        close(null);
        return;
    }
    if (grpc)
        cli_say("listening on %s for gRPC%s", grpc->text, tls->cert ? " with TLS" : "");
    if (metrics)
        cli_say("listening on %s for /metrics%s", metrics->text, tls->cert ? " with TLS" : "");
    warn_if_exposed(grpc, tls);
    warn_if_exposed(metrics, tls);
}

static int start(void *context, dps_sink_fn *sink, void *sink_context, struct dps_error *err)
{
    struct cli_sources *sources = &((struct serve_args *)context)->sources;
    int rc = cli_sources_open(sources, sink, sink_context, err);
    if (rc)
        return rc;
    cli_sources_begin(sources);
    return cli_sources_run(sources, INT64_MAX, err);
}

static void stop(void *context)
{
    cli_sources_close(&((struct serve_args *)context)->sources);
}

static int read_doca(void *context, const struct dps_frame **framep, struct dps_error *err)
{
    struct serve_args *serve = context;
    int rc = serve->doca
                 ? 0
                 : dps_source_open(serve->doca_class, &serve->sources.opts, &serve->doca, err);
    if (rc)
        return rc;
    *framep = &serve->doca->frame;
    /* One program that hangs must not hide the others. */
    if (dps_source_read(serve->doca) || dps_frame_has_values(*framep))
        return 0;
    return dps_reject(err, -EIO, "%s", serve->doca->last_failure.text);
}

/* Counter-Spy's clients are answered unless the sources were named, and doca left out. */
static const struct dps_source_class *find_doca(const struct cli_sources *sources)
{
    DPS_EACH (choice, &sources->choices) {
        if (!strcmp(choice->class->name, "doca"))
            return choice->class;
    }
    return sources->opts.sources.n ? NULL : dps_source_named("doca");
}

/* A source that has 'names_processes' leaves its private tables empty unless that says so. */
static bool has_secrets(const struct serve_args *serve, const struct dps_source_class *class)
{
    bool serves_addresses = serve->opts.grpc_address || serve->opts.shows_addresses;
    if (class->names_processes && class->names_processes(&serve->sources.opts))
        return true;
    for (const struct dps_source_class *part = class; part; part = part->companion) {
        for (size_t i = 0; i < part->n_tables; i++) {
            const struct dps_table *table = &part->tables[i];
            if (table->flags & DPS_TABLE_ADDRESSES ? serves_addresses
                                                   : table->is_private && !class->names_processes)
                return true;
        }
    }
    return false;
}

/* If nothing is kept from clients, they need not be identified. */
static bool needs_clearance(const struct serve_args *serve)
{
    DPS_EACH (choice, &serve->sources.choices) {
        if (has_secrets(serve, choice->class))
            return true;
    }
    return false;
}

static struct dps_audience identify(void *context, int socket_fd)
{
    struct serve_args *serve = context;
    struct dps_audience audience = { dps_client_clearance(socket_fd, &serve->reserve) };
    /* A scrape has no place for the notice, and its operator must learn why series are missing. */
    if (dps_audience_notice(audience) && !serve->has_told[audience.clearance])
        cli_say("%s: %s", dps_endpoint_of(socket_fd, true).text, dps_audience_notice(audience));
    serve->has_told[audience.clearance] = true;
    return audience;
}

/* A source that cannot run is to be told of now, not to the first client. */
static int try_sources(struct cli_sources *sources, struct dps_error *err)
{
    int rc = cli_sources_open(sources, NULL, NULL, err);
    if (sources->sampler)
        cli_say_warnings(&(struct dps_frame){ .events = dps_sampler_skipped(sources->sampler) });
    cli_sources_close(sources);
    return rc;
}

static int serve_sources(struct serve_args *serve, struct dps_error *err)
{
    struct cli_sources *sources = &serve->sources;
    struct dps_serve_opts *opts = &serve->opts;
    const struct dps_serve_module *module;
    int rc = cli_declare_tls_files(opts->tls.cert, opts->tls.key, opts->tls.ca, err);
    if (!rc && !opts->metrics_address)
        rc = try_sources(sources, err);
    rc = rc ?: cli_load_serve_module(&module, err);
    if (rc)
        return rc;

    serve->doca_class = find_doca(sources);
    opts->host = (struct dps_served_host){ &sources->origin, serve, start, stop,
                                           serve->doca_class ? read_doca : NULL };
    /* With a CA, every client that gets as far as a request has shown a certificate of it. */
    if (!opts->tls.ca && needs_clearance(serve)) {
        opts->host.identify = identify;
        sources->opts.public_paths = dps_is_privileged();
    }
    opts->listening = listening;
    opts->warn = cli_notice;
    opts->tell_warnings = cli_say_warnings;
    return module->serve(opts, err);
}

static int check_usage(const struct dps_serve_opts *opts, const struct cli_parser *parser)
{
    const struct cli_command *command = parser->command;
    if (parser->n_operands)
        return cli_misuse(command, "unexpected '%s' (did you mean --grpc %s?)", *parser->operands,
                          *parser->operands);
    struct dps_error err;
    if (dps_address_check(opts->grpc_address, &err) ||
        dps_address_check(opts->metrics_address, &err))
        return cli_misuse(command, "%s", err.text);
    if (opts->max_series && !opts->metrics_address)
        return cli_misuse(command, "--max-series goes with --metrics");
    if (opts->shows_addresses && !opts->metrics_address)
        return cli_misuse(command, "--addresses goes with --metrics");
    if ((opts->tls.key || opts->tls.ca) && !opts->tls.cert)
        return cli_misuse(command, "--tls-%s needs --tls-cert", opts->tls.key ? "key" : "ca");
    if (opts->tls.ca && !strcmp(opts->tls.ca, DPS_TLS_SYSTEM_CA))
        return cli_misuse(command,
                          "--tls-ca " DPS_TLS_SYSTEM_CA " would admit anyone with a public "
                          "certificate (name the file of your own CA)");
    return CLI_PROCEED;
}

static int run(const struct cli_command *command, char **argv)
{
    struct serve_args serve = { { .opts.interval_ns = DPS_SECOND } };
    struct dps_serve_opts *opts = &serve.opts;
    opts->ends_with_stdin = getenv(DPS_SPY_HOST_VARIABLE); /* The interposer has started us. */
    struct cli_group groups[] = { CLI_SOURCE_GROUPS(&serve.sources), { "Options", options, opts } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = check_usage(opts, &parser);

    opts->max_series = opts->max_series ?: DPS_PROMETHEUS_DEFAULT_SERIES;
    if (!opts->metrics_address) {
        opts->grpc_address = opts->grpc_address ?: GRPC_ADDRESS;
        /* Not for Prometheus, which would keep new series for every process that ever ran. */
        serve.sources.opts.all_processes = true;
    }
    if (status == CLI_PROCEED)
        status = cli_sources_choose(&serve.sources, command);

    struct dps_error err;
    if (status == CLI_PROCEED)
        status = cli_outcome(serve_sources(&serve, &err), &err);
    dps_source_close(serve.doca);
    cli_sources_free(&serve.sources);
    return status;
}

const struct cli_command cli_serve = {
    .name = "serve",
    .summary = "offer this host to Prometheus, top -r and record -r",
    .usage = "[SOURCE OPTIONS] [OPTIONS]",
    .about = "Offers this host's samples, taken every second, over gRPC (the default), to\n"
             "Prometheus, or both. Without --tls-ca it lets in whoever can reach it.",
    .example = "dpscope serve -s +drop --metrics --grpc",
    .run = run,
};
