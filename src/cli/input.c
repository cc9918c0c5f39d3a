#include "cli/input.h"

#include <unistd.h>

#include "base/units.h"
#include "cli/progress.h"
#include "metric/select.h"

/* A slow source's frame bears the time at which its reading began, and may come this much later. */
#define LATEST_FRAME_NS (60 * DPS_SECOND)

#define FIELD(name) offsetof(struct cli_input, name)

const struct cli_option cli_input_options[] = {
    { 'm', "metric", "GLOB", cli_add_list, FIELD(metrics),
      "only these metrics: nic.rx_bytes, 'nic.*', cpu" },
    { 0, "from", "TIME", cli_set_when, FIELD(from),
      "90s after the start, -5m before the end, 14:30:05," },
    { 0, "to", "TIME", cli_set_when, FIELD(to), "2026-03-01T14:30:05Z, or a Unix time" },
    { 0 },
};

void cli_warn(void *context, const char *message)
{
    cli_say("%s", message);
}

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

int cli_input_open(struct cli_input *input, struct dps_error *err)
{
    int rc = dps_reader_open(input->path, cli_warn, NULL, &input->reader, err);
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

static bool in_range(const struct cli_input *input, const struct dps_frame *frame)
{
    return dps_frame_time_as(frame, input->first) >= input->first.ns &&
           dps_frame_time_as(frame, input->last) <= input->last.ns;
}

/* A wall clock may be set back, so only the monotonic one says that nothing more can come. */
static bool past_range(const struct cli_input *input, const struct dps_frame *frame)
{
    return !input->last.wall && frame->time_ns - LATEST_FRAME_NS > input->last.ns &&
           dps_reader_seekable(input->reader);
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
        if (cli_progress_due())
            cli_progress_show(dps_reader_progress(input->reader));

        if (in_range(input, *framep)) {
            input->n_chosen++;
            return 1;
        }
        input->stopped_early = past_range(input, *framep);
        if (input->stopped_early)
            break;
    }
    return rc < 0 ? rc : conclude(input, err);
}

void cli_input_close(struct cli_input *input)
{
    cli_progress_clear();
    dps_reader_close(input->reader);
    dps_names_free(&input->metrics);
    dps_array_free(&input->tables);
}
