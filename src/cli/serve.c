/* dpscope serve: lends this host's sources to the gRPC server, which opens them when it is asked.
 */
#include <fcntl.h>
#include <unistd.h>

#include "cli/sources.h"
#include "preload/protocol.h"
#include "source/instance.h"

#define DEFAULT_ADDRESS "127.0.0.1:" DPS_GRPC_PORT

struct serve {
    struct cli_sources sources;
    const char *address;
    const struct dps_source_class *doca_class;
    struct dps_source *doca;
};

static int set_address(void *field, const char *value, struct dps_error *err)
{
    return *value == '-' ? dps_reject(err, -EINVAL, "'%s' is no address", value)
                         : cli_set_text(field, value, err);
}

static const struct cli_option options[] = {
    { 0, "grpc", "ADDR:PORT", set_address, offsetof(struct serve, address),
      "where to listen; " DEFAULT_ADDRESS " by default", DEFAULT_ADDRESS },
    { 0 },
};

static void listening(void *context, const char *address, bool is_loopback)
{
    struct serve *serve = context;
    if (serve->sources.opts.doca_pid) {
        /* The interposer waits for the end of our output, and takes any for a complaint. */
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        close(null);
        return;
    }
    cli_say("listening on %s", address);
    if (!is_loopback)
        cli_say("warning: whoever can reach that address can read everything, unencrypted");
}

static int start(void *context, dps_sink_fn *sink, void *sink_context, struct dps_error *err)
{
    struct cli_sources *sources = &((struct serve *)context)->sources;
    int rc = cli_sources_open(sources, sink, sink_context, err);
    if (rc)
        return rc;
    cli_sources_begin(sources);
    return cli_sources_run(sources, INT64_MAX, err);
}

static void stop(void *context)
{
    cli_sources_close(&((struct serve *)context)->sources);
}

static int read_doca(void *context, const struct dps_frame **framep, struct dps_error *err)
{
    struct serve *serve = context;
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
    bool is_chosen = !sources->names.n;
    DPS_EACH (choice, &sources->choices)
        is_chosen |= choice->class == dps_source_named("doca");
    return is_chosen ? dps_source_named("doca") : NULL;
}

static int serve_sources(struct serve *serve, struct dps_error *err)
{
    struct cli_sources *sources = &serve->sources;
    /* A source that cannot run is to be told of now, not to the first client. */
    int rc = cli_sources_open(sources, NULL, NULL, err);
    cli_say_warnings(&(struct dps_frame){
        .events = dps_cursor_over(sources->skipped.data, sources->skipped.len) });
    cli_sources_close(sources);
    rc = rc ?: cli_sources_load_rpc(sources, err);
    if (rc)
        return rc;

    serve->doca_class = find_doca(sources);
    struct dps_serve_opts opts = { serve->address,
                                   &sources->origin,
                                   sources->opts.doca_pid,
                                   serve,
                                   listening,
                                   start,
                                   stop,
                                   serve->doca_class ? read_doca : NULL };
    return sources->rpc->serve(&opts, err);
}

static int run(const struct cli_command *command, char **argv)
{
    struct serve serve = { { .interval_ns = DPS_SECOND, .opts.all_processes = true },
                           DEFAULT_ADDRESS };
    serve.sources.opts.doca_pid = (pid_t)strtol(getenv(DPS_SPY_HOST_VARIABLE) ?: "0", NULL, 10);
    struct cli_group groups[] = { { "Sources", cli_source_options, &serve.sources },
                                  { "Options", options, &serve } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED && parser.n_operands)
        status = cli_misuse(command, "unexpected '%s' (did you mean --grpc %s?)", *parser.operands,
                            *parser.operands);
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
    .summary = "offer this host to top -r, record -r and Counter-Spy's clients",
    .usage = "[SOURCE OPTIONS] [--grpc ADDR:PORT]",
    .about = "Offers this host's samples over gRPC, every second, while someone is watching.\n"
             "It has no encryption, and lets in whoever can reach its address.",
    .example = "dpscope serve -s +doca --grpc 127.0.0.1:50052",
    .run = run,
};
