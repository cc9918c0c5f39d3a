/* dpscope follow: a run of the follow source, whose paths are printed at its end. */
#include <unistd.h>

#include "analysis/netns/namespaces.h"
#include "cli/follow_habits.h"
#include "cli/recorder.h"
#include "render/json.h"
#include "render/text.h"
#include "view/diagnosis/diagnosis.h"
#include "view/paths/print.h"

#define INTERVAL_NS (100 * DPS_MS)

struct follow_args {
    struct cli_recorder_opts recorder;
    bool each, json;
    const char *rate;
    struct dps_buf filter;

    struct dps_diagnosis diagnosis; /* For its analyses and its warnings. */
    bool has_begun, has_told_packet;
    uint64_t n_skipped; /* The packets that got no line, because the reader was too slow. */
    struct cli_spool *spool;
    struct dps_buf lines; /* JSON, or text with style marks. */
    bool has_color;
};

#define FIELD(name) offsetof(struct follow_args, name)

static const struct dps_option options[] = {
    { 'd', "duration", "TIME", cli_set_duration, FIELD(recorder.duration_ns),
      "follow this long, not until Ctrl-C or COMMAND's end" },
    { 'o', "output", "FILE", dps_set_text, FIELD(recorder.target.path),
      "keep a recording, with the host's counters" },
    { 0, "force", NULL, dps_set_flag, FIELD(recorder.target.force), "replace FILE if it exists" },
    { 0, "each", NULL, dps_set_flag, FIELD(each), "also print a line for each packet as it ends" },
    { 0, "json", NULL, dps_set_flag, FIELD(json), "print JSON; with --each, JSON lines" },
    { 0, "rate", "N", dps_set_text, FIELD(rate), "follow at most N packets a second (20000)" },
    { 0, "color", "WHEN", cli_set_color, FIELD(recorder.color), "auto, always or never", "always" },
    { 0 },
};

/* Scripts wait for this line before they send. */
static void announce(struct follow_args *args)
{
    const struct cli_recorder_opts *opts = &args->recorder;
    const char *filter = dps_buf_str(&args->filter);
    if (opts->duration_ns)
        cli_say("following '%s' for %s", filter, dps_human_ns((double)opts->duration_ns).text);
    else if (*opts->command)
        cli_say("following '%s' until %s ends", filter, *opts->command);
    else
        cli_say("following '%s'; Ctrl-C ends it", filter);
    args->has_begun = true;
}

/* A host may have thousands of namespaces, so each is looked up once in a frame. */
struct netns_cache {
    const struct dps_analyzer *analyzer;
    DPS_MAP(const char *) names;
};

static const char *name_netns(const void *context, const char *label)
{
    struct netns_cache *cache = (struct netns_cache *)context;
    const char **name =
        dps_map_add(&cache->names, dps_name_key(label), dps_netns_name(cache->analyzer, label));
    return name ? *name : dps_netns_name(cache->analyzer, label);
}

static void print_lines(struct follow_args *args)
{
    struct dps_buf painted = { .failed = args->lines.failed };
    if (!args->json)
        dps_text_paint(&painted, &args->lines, args->has_color);
    cli_spool_add(args->spool, args->json ? &args->lines : &painted);
    dps_buf_free(&painted);
    dps_buf_clear(&args->lines);
}

static void tell_packets(struct follow_args *args, const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    struct netns_cache cache = { &args->diagnosis.analyzer };
    struct dps_followed_packet packet;
    bool is_full = cli_spool_is_full(args->spool);
    for (struct dps_event event; dps_event_next(&events, &event);) {
        args->n_skipped += is_full && !strcmp(event.type, DPS_EVENT_FOLLOW_PACKET);
        if (is_full || !dps_followed_packet_read(&event, name_netns, &cache, &packet))
            continue;
        int64_t unix_ns = packet.time_ns + frame->clock.wall_ns;
        if (args->json)
            dps_followed_packet_put_json(&args->lines, &packet, unix_ns);
        else
            dps_followed_packet_put_text(&args->lines, &packet, unix_ns);
        args->has_told_packet = true;
    }
    dps_map_free(&cache.names);
    print_lines(args);
}

static void observe(void *context, const struct dps_frame *frame)
{
    struct follow_args *args = context;
    dps_diagnosis_add(&args->diagnosis, frame);
    cli_say_warnings(frame);
    if (!args->has_begun && !strcmp(frame->source, "follow"))
        announce(args);
    if (args->each && !args->diagnosis.analyzer.watcher.failed)
        tell_packets(args, frame);
}

static void put_json(struct dps_buf *out, const struct dps_diagnosis *diagnosis,
                     const struct dps_paths *paths, const struct dps_origin *origin)
{
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "host", origin->host);
    dps_json_string(out, "kernel", origin->kernel);
    dps_json_i64(out, "start_ns", diagnosis->cost.span.start_unix_ns);
    dps_json_i64(out, "duration_ns", diagnosis->cost.span.end_ns - diagnosis->cost.span.start_ns);
    dps_paths_put_coverage_json(out, paths);
    dps_json_names(out, "warnings", &diagnosis->coverage.warnings);
    dps_paths_put_json(out, paths);
    dps_buf_puts(out, "}\n");
}

static int conclude(void *context, const struct dps_origin *origin, struct dps_error *err)
{
    struct follow_args *args = context;
    int rc = dps_diagnosis_finish(&args->diagnosis, err);
    const struct dps_paths *found = rc ? NULL : dps_paths_of(&args->diagnosis.analyzer);
    if (found) {
        struct dps_paths paths = *found;
        paths.totals[DPS_FOLLOW_UNTOLD] += args->n_skipped;
        if (args->json) {
            put_json(&args->lines, &args->diagnosis, &paths, origin);
        } else {
            /* A terminal has echoed the Ctrl-C on this line. */
            dps_buf_puts(&args->lines, args->has_told_packet || isatty(STDOUT_FILENO) ? "\n" : "");
            dps_paths_put_text(&args->lines, &paths, cli_prose_width(STDOUT_FILENO));
        }
        print_lines(args);
    } else if (!rc) {
        rc = dps_reject(err, -ENODATA, "the follow source could not be read");
    }
    dps_diagnosis_free(&args->diagnosis);
    return rc;
}

static int follow(struct follow_args *args)
{
    struct cli_recorder_opts *opts = &args->recorder;
    struct dps_error err;
    int rc = cli_recorder_declare_files(opts, &err);
    args->has_color = cli_use_color(opts->color, STDOUT_FILENO);
    opts->stdout_taken = args->json;
    opts->ends_with_stdout = args->each;
    return rc ? cli_outcome(rc, &err) : cli_recorder_run(opts);
}

static int choose_sources(struct follow_args *args, const struct cli_command *command)
{
    struct dps_source_opts *opts = &args->recorder.sources->opts;
    bool keeps_recording = args->recorder.target.path;
    struct dps_error err;
    if (args->rate && dps_source_opts_set(opts, "follow-rate", args->rate, &err))
        return cli_misuse(command, "--rate: %s", err.text);
    int rc = keeps_recording ? 0 : dps_source_opts_set(opts, "sources", "follow", &err);
    if (!rc && (args->each || !keeps_recording))
        rc =
            dps_source_opts_set(opts, args->each ? "follow-each" : "follow-paths-only", NULL, &err);
    return rc ? cli_outcome(rc, &err) : cli_sources_choose(args->recorder.sources, command);
}

static int set_filter(struct follow_args *args, const struct cli_parser *parser)
{
    struct dps_buf *filter = &args->filter, advice = { 0 };
    for (size_t i = 0; i < parser->n_operands; i++)
        dps_buf_printf(filter, "%s%s", i ? " " : "", parser->operands[i]);
    struct dps_error err;
    int rc = filter->failed ? dps_no_memory(&err)
                            : dps_source_opts_set(&args->recorder.sources->opts, "follow",
                                                  dps_buf_str(filter), &err);
    if (rc != -EINVAL)
        return rc ? cli_outcome(rc, &err) : CLI_PROCEED;

    /* libpcap names the word at fault in all its messages but this one. */
    if (strstr(err.text, "syntax error")) {
        cli_follow_advise(&advice, parser, 0);
        dps_error_remedy(&err, "%s", dps_buf_str(&advice));
        dps_buf_free(&advice);
    }
    return cli_misuse(parser->command, "filter '%.100s': %s", dps_buf_str(filter), err.text);
}

static int check_output(const struct dps_target_opts *target, const struct cli_command *command)
{
    if (target->path && dps_target_is_stdout(target))
        return cli_misuse(command, "standard output is for the paths (give -o a file)");
    if (target->path && dps_matches_any("*.pcap *.pcapng", target->path))
        return cli_misuse(command,
                          "-o keeps a recording of the paths, not a pcap (name it FILE.dps)");
    return CLI_PROCEED;
}

/* All operands before "--" are the filter.  Parsing moves words, so it gets a copy of them. */
static int parse(struct follow_args *args, const struct cli_command *command, char **argv)
{
    size_t n = 0;
    while (argv[n] && strcmp(argv[n], "--") != 0)
        n++;
    args->recorder.command = argv + n + (argv[n] != NULL);
    char **words = calloc(n + 1, sizeof *words);
    struct dps_error err;
    if (!words)
        return cli_outcome(dps_no_memory(&err), &err);
    memcpy(words, argv, n * sizeof *words);

    struct cli_group group = { "Options", options, args };
    struct cli_parser parser = { command, &group, 1, .advise = cli_follow_advise };
    int status = cli_parse(&parser, words);
    if (status == CLI_PROCEED && !parser.n_operands)
        status = cli_misuse(command, "no FILTER given%s (such as 'udp port 53')",
                            argv[n] ? " before --" : "");
    if (status == CLI_PROCEED && argv[n] && !argv[n + 1])
        status = cli_misuse(command, "no COMMAND given after --");
    if (status == CLI_PROCEED)
        status = set_filter(args, &parser);
    free(words);
    return status;
}

static int run(const struct cli_command *command, char **argv)
{
    struct cli_sources sources = { .opts.interval_ns = INTERVAL_NS };
    struct follow_args args = { { .sources = &sources,
                                  .argv = argv,
                                  .quiet = true,
                                  .spoolp = &args.spool,
                                  .observe = observe,
                                  .conclude = conclude,
                                  .context = &args } };
    int status = parse(&args, command, argv);
    if (status == CLI_PROCEED)
        status = check_output(&args.recorder.target, command);
    if (status == CLI_PROCEED)
        status = cli_check_command(args.recorder.command, command);
    if (status == CLI_PROCEED)
        status = choose_sources(&args, command);
    if (status == CLI_PROCEED)
        status = follow(&args);
    cli_sources_free(&sources);
    dps_buf_free(&args.filter);
    dps_buf_free(&args.lines);
    return status;
}

const struct cli_command cli_follow = {
    .name = "follow",
    .summary = "show the paths that packets take, and where they wait or die",
    .usage = "[-d TIME] [-o FILE] [--each] [--json] FILTER [-- COMMAND]",
    .about = "Follows the packets that match FILTER, which is tcpdump's, through every\n"
             "network namespace, and merges them into paths: the interfaces, what was\n"
             "rewritten, the time of each hop, and the end.",
    .example = "sudo dpscope follow -d 5s 'udp port 9000'",
    .run = run,
};
