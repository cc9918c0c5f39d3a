#include "cli/input.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/safe_open.h"
#include "cli/progress.h"
#include "cli/same_file.h"
#include "metric/select.h"
#include "render/units.h"

/* A slow source's frame bears the time at which its reading began, and may come this much later. */
#define LATEST_FRAME_NS (60 * DPS_SECOND)

#define MEMORY_CHECK_NS (20 * DPS_MS)

#define FIELD(name) offsetof(struct cli_input, name)

const struct dps_option cli_input_options[] = {
    { 'm', "metric", "GLOB", dps_add_list, FIELD(metrics),
      "only these metrics: nic.rx_bytes, 'nic.*', cpu" },
    { 0, "from", "TIME", cli_set_when, FIELD(from),
      "90s after the start, -5m before the end, 14:30:05," },
    { 0, "to", "TIME", cli_set_when, FIELD(to), "2026-03-01T14:30:05Z, or a Unix time" },
    { 0 },
};

int cli_input_take_operand(struct cli_input *input, const struct cli_parser *parser)
{
    if (parser->n_operands > 1)
        return cli_misuse(parser->command, "one recording at a time: '%s' is a second",
                          parser->operands[1]);
    input->path = parser->operands[0];
    if (!input->path || (!strcmp(input->path, "-") && isatty(STDIN_FILENO)))
        return cli_misuse(parser->command, "which recording? Give a FILE");
    if (input->from.kind && input->from.kind == input->to.kind &&
        input->from.kind != DPS_WHEN_TIME_OF_DAY &&
        (input->from.kind == DPS_WHEN_BEFORE_END ? input->from.ns < input->to.ns
                                                 : input->from.ns > input->to.ns))
        return cli_misuse(parser->command, "--from is after --to");
    return CLI_PROCEED;
}

static void resolve_range(struct cli_input *input)
{
    input->first = (struct dps_instant){ .ns = INT64_MIN };
    input->last = (struct dps_instant){ .ns = INT64_MAX };
    if (input->from.kind)
        input->first = dps_when_resolve(input->from, &input->span);
    if (input->to.kind)
        input->last = dps_when_resolve(input->to, &input->span);
    input->resolved = true;
}

int cli_runs_group(dps_input_runs *runs, char *const *operands, size_t n_operands,
                   struct dps_error *err)
{
    static const struct dps_input_hooks hooks = { .declare = cli_declare_input, .warn = cli_warn };
    return dps_input_runs_group(runs, operands, n_operands, &hooks, err);
}

static int open_run(struct cli_input *input, struct dps_error *err)
{
    dps_input_runs runs = { 0 };
    int rc = input->run ? 0 : cli_runs_group(&runs, (char *const *)&input->path, 1, err);
    if (!rc && runs.n > 1)
        rc = dps_reject(err, -EINVAL, "%s holds %zu runs, such as %s and %s (give one)",
                        input->path, runs.n, runs.at[0].path, runs.at[1].path);
    if (!rc) {
        const struct dps_input_run *run = input->run ?: runs.at;
        input->is_abd = run->samples;
        rc = dps_input_run_open(run, cli_warn, &input->reader, err);
    }
    dps_input_runs_free(&runs);
    return rc;
}

int cli_input_open(struct cli_input *input, struct dps_error *err)
{
    if (input->run)
        input->path = input->run->path;
    int rc = open_run(input, err);
    if (input->show_progress)
        cli_progress_start();
    if (rc || (!input->from.kind && !input->to.kind))
        return rc;

    if (!dps_reader_seekable(input->reader)) {
        if (input->from.kind == DPS_WHEN_BEFORE_END || input->to.kind == DPS_WHEN_BEFORE_END)
            return dps_reject(err, -ESPIPE,
                              "cannot count from the end of a pipe (save it to a file first)");
        return 0;
    }
    rc = dps_reader_span(input->reader, &input->span, err);
    resolve_range(input);
    return rc ?: dps_reader_seek(input->reader, input->first, err);
}

static bool note_tables(struct cli_input *input, const struct dps_frame *frame)
{
    for (size_t i = 0; input->metrics.n && i < frame->n_blocks; i++) {
        size_t known = 0;
        while (known < input->tables.n && input->tables.at[known] != frame->blocks[i]->table)
            known++;
        if (known == input->tables.n && !dps_array_push(&input->tables, frame->blocks[i]->table))
            return false;
    }
    return true;
}

static bool check_pattern(const struct cli_input *input, const char *pattern, struct dps_error *err)
{
    struct dps_guess guess = { .typed = pattern };
    for (size_t i = 0; i < input->tables.n; i++) {
        const struct dps_table *table = input->tables.at[i];
        for (size_t j = 0; j < table->n_metrics; j++) {
            if (dps_metric_matches(pattern, table->metrics[j].name))
                return true;
            dps_guess_offer(&guess, table->metrics[j].name);
        }
    }
    dps_reject(err, -ENOENT, "no metric in %s matches '%s'", input->path, pattern);
    if (guess.best)
        dps_error_remedy(err, "did you mean %s?", guess.best);
    return false;
}

static int conclude(const struct cli_input *input, struct dps_error *err)
{
    cli_progress_clear();
    if (!dps_reader_has_samples(input->reader) && !input->events_suffice && !input->stopped_early)
        return dps_reader_fail_empty(input->reader, err);
    if (!input->stopped_early && !dps_reader_health(input->reader).finished)
        cli_say("%s is still being written, or was cut short: read all that is there", input->path);
    if (input->n_frames && !input->n_chosen)
        cli_say("no sample is in that range: %s lasts %s from %s", input->path,
                dps_human_ns((double)(input->span.end_ns - input->span.start_ns)).text,
                dps_human_time(input->span.start_unix_ns, "%F %T %Z").text);

    size_t n_unmatched = 0;
    for (size_t i = 0; input->n_frames && i < input->metrics.n; i++) {
        if (check_pattern(input, input->metrics.at[i], err))
            continue;
        if (++n_unmatched == input->metrics.n)
            return -ENOENT;
        cli_say("%s", err->text);
    }
    return 0;
}

static bool before_range(const struct cli_input *input, const struct dps_frame *frame)
{
    return dps_frame_time_as(frame, input->first) < input->first.ns;
}

/* A wall clock may be set back, so only the monotonic one says that nothing more can come. */
static bool past_range(const struct cli_input *input, const struct dps_frame *frame)
{
    return !input->last.wall && frame->time_ns - LATEST_FRAME_NS > input->last.ns &&
           dps_reader_seekable(input->reader);
}

static uint64_t resident_pages(void)
{
    char text[128] = { 0 };
    dps_safe_peek(AT_FDCWD, "/proc/self/statm", text, sizeof text - 1);
    const char *second = strchr(text, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

/* A small recording can describe any number of series in turn, and most commands remember each.
 * The host must not run out of memory for that. */
static int check_memory(struct cli_input *input, struct dps_error *err)
{
    int64_t now_ns = dps_now_ns();
    if (now_ns < input->memory_due_ns)
        return 0;
    input->memory_due_ns = now_ns + MEMORY_CHECK_NS;

    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit asked = { RLIM_INFINITY };
    getrlimit(RLIMIT_RSS, &asked);
    uint64_t half_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 * page_bytes;
    uint64_t most_bytes = DPS_MIN(half_bytes, asked.rlim_cur);
    if (resident_pages() * page_bytes <= most_bytes)
        return 0;
    return dps_reject(err, -ENOMEM,
                      "%s takes more than %s of memory (choose a part with --from, --to or "
                      "--metric)",
                      input->path, dps_human_bytes((double)most_bytes).text);
}

int cli_input_next(struct cli_input *input, const struct dps_frame **framep, struct dps_error *err)
{
    int rc;
    while ((rc = dps_reader_next(input->reader, framep, err)) > 0) {
        input->n_frames++;
        dps_span_include(&input->span, *framep);
        if (!input->resolved)
            resolve_range(input);
        if (!note_tables(input, *framep))
            return dps_no_memory(err);
        if (check_memory(input, err))
            return -ENOMEM;
        if (cli_progress_due())
            cli_progress_show(dps_reader_progress(input->reader));

        bool is_early = before_range(input, *framep);
        if (!is_early && dps_frame_time_as(*framep, input->last) <= input->last.ns) {
            input->n_chosen++;
            return 1;
        }
        if (input->exporter && is_early)
            dps_exporter_recall(input->exporter, *framep);
        input->stopped_early = past_range(input, *framep);
        if (input->stopped_early)
            break;
    }
    return rc < 0 ? rc : conclude(input, err);
}

/* Reads the part that the seek to the range has passed over, if the exporter has use for it. */
static int recall_past(struct cli_input *input, struct dps_error *err)
{
    if (!input->from.kind || !dps_reader_seekable(input->reader) ||
        !dps_exporter_lacks_past(input->exporter))
        return 0;
    int rc = dps_reader_seek(input->reader, (struct dps_instant){ .ns = INT64_MIN }, err);
    if (rc)
        return rc;
    const struct dps_frame *frame;
    while ((rc = dps_reader_next(input->reader, &frame, err)) > 0 && before_range(input, frame))
        dps_exporter_recall(input->exporter, frame);
    return DPS_MIN(rc, 0);
}

int cli_input_export(struct cli_input *input, struct dps_export_opts opts, struct dps_output *out,
                     struct dps_error *err)
{
    opts.metrics = &input->metrics;
    opts.notice = cli_notice;
    input->events_suffice = opts.events || opts.format == &dps_export_perfetto;
    struct dps_exporter *exporter = input->exporter = dps_exporter_new(&opts, out);
    int rc = exporter ? 0 : dps_no_memory(err);
    const struct dps_frame *frame;
    while (!rc && (rc = cli_input_next(input, &frame, err)) > 0) {
        rc = dps_exporter_add(exporter, dps_reader_origin(input->reader)->host, frame, err);
        /* A pipe may be a recorder at work, and someone may be waiting for its rows. */
        if (!rc && frame->flags & DPS_FRAME_ENDS_TICK && !dps_reader_seekable(input->reader) &&
            dps_reader_has_samples(input->reader))
            rc = dps_output_flush(out, err);
    }
    if (!rc)
        rc = recall_past(input, err) ?: dps_exporter_finish(exporter, err);
    dps_exporter_free(exporter);
    input->exporter = NULL;

    /* What came before a failure is good, and on a stream some of it has gone out already. */
    if (rc && !out->target && input->n_chosen && rc != -ENOENT && rc != -ENODATA)
        dps_output_flush(out, &(struct dps_error){ 0 });
    return rc;
}

void cli_input_reset(struct cli_input *input)
{
    cli_progress_clear();
    dps_reader_close(input->reader);
    dps_array_free(&input->tables);
    *input = (struct cli_input){ .metrics = input->metrics,
                                 .from = input->from,
                                 .to = input->to,
                                 .show_progress = input->show_progress };
}

void cli_input_close(struct cli_input *input)
{
    cli_input_reset(input);
    dps_names_free(&input->metrics);
}
