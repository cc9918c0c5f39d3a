/* dpscope top: connects the sampler or a recording to the screen, or to stdout. */
#include <unistd.h>

#include "cli/input.h"
#include "cli/same_file.h"
#include "cli/sources.h"
#include "view/top/session.h"
#include "view/top/snapshot.h"

/* A file or a pipe gets every field. */
#define UNLIMITED_WIDTH 4096

/* A script that asks once must get an answer, even if the server is lost. */
#define REMOTE_PATIENCE_NS (10 * DPS_SECOND)

struct top {
    struct cli_sources sources;
    bool once, json;
    struct dps_when at;
    enum cli_color color;

    bool full_screen;
    struct dps_feed feed;
    struct dps_output out;
    struct dps_reader *reader;
    struct dps_instant start; /* What 'at' means in that recording. */
    bool is_probing;          /* What is read now will be read again. */
};

#define FIELD(name) offsetof(struct top, name)

static const struct dps_option options[] = {
    { 0, "once", NULL, dps_set_flag, FIELD(once),
      "print one interval, or the end of FILE, and exit" },
    { 0, "json", NULL, dps_set_flag, FIELD(json),
      "print every series, as a line for each interval" },
    { 0, "at", "TIME", cli_set_when, FIELD(at), "where in FILE: 90s, -5m, 14:30:05" },
    CLI_COLOR_OPTION(struct top),
    { 0 },
};

static int print_snapshot(struct top *top, const char *host, bool is_last, struct dps_error *err)
{
    struct dps_feed *feed = &top->feed;
    pthread_mutex_lock(&feed->lock);
    dps_live_findings_update(&feed->findings, &feed->live, is_last);
    if (top->json)
        dps_snapshot_json(&top->out.buf, &feed->live, &feed->findings, host);
    else
        dps_snapshot_text(&top->out.styled, &feed->live, &feed->findings, host,
                          cli_terminal_width(top->out.fd) ?: UNLIMITED_WIDTH);
    top->out.buf.failed |= feed->live.out_of_memory || feed->findings.out_of_memory;
    pthread_mutex_unlock(&feed->lock);
    return dps_output_flush(&top->out, err);
}

static void take_frame(void *context, const struct dps_frame *frame)
{
    struct top *top = context;
    if (!top->full_screen)
        cli_say_warnings(frame);
    dps_feed_add(&top->feed, frame);
}

static int watch_host(struct top *top, struct dps_error *err)
{
    struct cli_sources *sources = &top->sources;
    sources->is_patient = top->full_screen;
    int rc = cli_sources_open(sources, take_frame, top, err);
    if (rc)
        return rc;
    cli_sources_begin(sources);
    rc = cli_sources_run(sources, INT64_MAX, err);

    const struct dps_origin *origin = &sources->origin;
    if (!rc && top->full_screen) {
        struct dps_top_opts opts = { &top->feed, origin->host, origin->interval_ns,
                                     top->out.color };
        return dps_top_run(&opts, err);
    }
    int64_t patience_ns =
        top->once && sources->remote ? 3 * origin->interval_ns + REMOTE_PATIENCE_NS : 0;
    if (!rc && !dps_feed_wait_for_rates(&top->feed, patience_ns))
        return dps_reject(err, -ETIMEDOUT, "%s has not sent two samples", sources->server.address);
    while (!rc && !(rc = print_snapshot(top, origin->host, top->once, err)) && !top->once)
        dps_feed_wait(&top->feed);
    return rc;
}

static int tape_next(void *context, const struct dps_frame **framep, struct dps_error *err)
{
    struct top *top = context;
    int rc = dps_reader_next(top->reader, framep, err);
    return rc || dps_reader_has_samples(top->reader) ? rc : dps_reader_fail_empty(top->reader, err);
}

static int tape_seek(void *context, struct dps_instant target, struct dps_error *err)
{
    return dps_reader_seek(((struct top *)context)->reader, target, err);
}

/* A replay may start anywhere, and must not open a screen that will stay empty. */
static int find_first_sample(struct top *top, struct dps_error *err)
{
    int rc = 0;
    top->is_probing = true;
    for (const struct dps_frame *frame; rc >= 0 && !dps_reader_has_samples(top->reader);)
        rc = tape_next(top, &frame, err);
    top->is_probing = false;
    return DPS_MIN(rc, 0);
}

/* Replay runs on the screen's thread, which holds the feed's lock. */
static void warn_of_damage(void *context, const char *message)
{
    struct top *top = context;
    if (top->is_probing)
        return;
    if (top->full_screen)
        dps_live_warn(&top->feed.live, message);
    else
        cli_say("%s", message);
}

static int print_replay(struct top *top, const struct dps_tape *tape, struct dps_error *err)
{
    struct dps_replay replay = { tape, &top->feed };
    int rc;
    if (top->at.kind)
        rc = dps_replay_seek(&replay, top->start, err);
    else if (top->once && dps_reader_seekable(top->reader))
        rc = dps_replay_seek(&replay, (struct dps_instant){ .ns = tape->span.end_ns }, err);
    else
        rc = dps_replay_advance(&replay, (struct dps_instant){ .ns = INT64_MAX },
                                top->once ? UINT64_MAX : 2, err);

    for (uint64_t n_printed = 0; !rc && n_printed < top->feed.live.n_ticks;) {
        n_printed = top->feed.live.n_ticks;
        if (dps_reader_has_samples(top->reader))
            rc = print_snapshot(top, dps_reader_origin(top->reader)->host,
                                top->once || replay.ended, err);
        if (!rc && !top->once)
            rc = dps_replay_step(&replay, err);
    }
    return rc;
}

static int replay_file(struct top *top, const char *path, struct dps_error *err)
{
    int rc = cli_declare_input(path, CLI_RECORDING_READ, err)
                 ?: dps_reader_open(path, warn_of_damage, top, &top->reader, err);
    if (rc)
        return rc;
    struct dps_tape tape = { tape_next, tape_seek, top };
    bool is_seekable = dps_reader_seekable(top->reader);
    rc = is_seekable ? find_first_sample(top, err) : 0;
    if (!rc && (top->full_screen || top->at.kind || is_seekable))
        rc = dps_reader_span(top->reader, &tape.span, err);
    if (rc)
        return rc;

    const struct dps_origin *origin = dps_reader_origin(top->reader);
    tape.interval_ns = origin->interval_ns;
    if (top->at.kind && tape.span.end_ns && dps_replay_resolve(&tape, top->at, &top->start, err))
        return -ERANGE;
    if (!top->full_screen) {
        rc = print_replay(top, &tape, err);
    } else if (tape.span.end_ns) {
        struct dps_top_opts opts = {
            &top->feed,     origin->host, tape.interval_ns,
            top->out.color, &tape,        top->at.kind ? &top->start : NULL
        };
        return dps_top_run(&opts, err);
    }
    return rc || top->feed.live.n_ticks ? rc : dps_reader_fail_empty(top->reader, err);
}

static int show(struct top *top, const char *path, struct dps_error *err)
{
    top->once |= !top->json && !isatty(STDOUT_FILENO);
    top->full_screen = !top->once && !top->json;
    int rc =
        dps_feed_open(&top->feed, top->full_screen, err) ?: dps_output_open(&top->out, NULL, err);
    top->out.color = cli_use_color(top->color, STDOUT_FILENO);
    if (!rc)
        rc = path ? replay_file(top, path, err) : watch_host(top, err);

    dps_feed_stop(&top->feed);
    cli_sources_close(&top->sources);
    dps_feed_close(&top->feed);
    dps_reader_close(top->reader);
    dps_output_close(&top->out);
    return rc;
}

static int check_usage(struct top *top, const struct cli_parser *parser, const char *source_option)
{
    if (parser->n_operands > 1 && source_option)
        return cli_misuse(parser->command,
                          "top runs no COMMAND (use record, or start it and give -p)");
    if (parser->n_operands > 1)
        return cli_misuse(parser->command, "one recording at a time: '%s' is a second",
                          parser->operands[1]);
    if (parser->n_operands && source_option)
        return cli_misuse(parser->command, "--%s is for this host; FILE shows what was recorded",
                          source_option);
    if (parser->n_operands && top->sources.server.address)
        return cli_misuse(parser->command, "--remote does not go with a FILE");
    if (!parser->n_operands && top->at.kind)
        return cli_misuse(parser->command, "--at needs a FILE to replay");
    return cli_sources_choose(&top->sources, parser->command);
}

static int run(const struct cli_command *command, char **argv)
{
    struct top top = { .sources = { .opts.interval_ns = DPS_SECOND, .opts.all_processes = true } };
    struct cli_group groups[] = { CLI_SOURCE_GROUPS(&top.sources),
                                  CLI_REMOTE_GROUPS(&top.sources.server),
                                  { "Options", options, &top } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = cli_remote_check(&top.sources.server, &groups[0], command);
    if (status == CLI_PROCEED)
        status = check_usage(&top, &parser, groups[0].first_used);

    struct dps_error err;
    if (status == CLI_PROCEED)
        status = cli_outcome(show(&top, parser.operands[0], &err), &err);
    cli_sources_free(&top.sources);
    return status;
}

const struct cli_command cli_top = {
    .name = "top",
    .summary = "watch this host, or replay a recording",
    .usage = "[SOURCE OPTIONS | -r HOST | FILE] [OPTIONS]",
    .about = "Shows this host every second, or replays FILE. Press ? for the keys.\n"
             "Into a pipe it prints once.",
    .example = "dpscope top -s +bpf --interface 'eth*'",
    .run = run,
};
