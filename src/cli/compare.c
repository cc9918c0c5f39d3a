/* dpscope compare: its command line, and the reading of its two inputs. */
#include <unistd.h>

#include "cli/input.h"
#include "view/compare/print.h"

struct compare_args {
    struct dps_comparison comparison;
    struct cli_input inputs[DPS_N_SIDES]; /* Options are parsed into the first, then copied. */
    struct dps_buf interfaces;
    bool json;
    bool all;
    enum cli_color color;
};

static int add_gate(void *field, const char *value, struct dps_error *err)
{
    dps_gates *gates = field;
    if (!dps_array_push(gates, (struct dps_gate){ 0 }))
        return dps_no_memory(err);
    return dps_gate_parse(&gates->at[gates->n - 1], value, err);
}

static int add_interface(void *field, const char *value, struct dps_error *err)
{
    struct dps_buf *list = field;
    dps_buf_printf(list, "%s%s", list->len ? "," : "", value);
    return list->failed ? dps_no_memory(err) : 0;
}

#define FIELD(name) offsetof(struct compare_args, name)

static const struct dps_option options[] = {
    { 0, "fail-if", "GATE", add_gate, FIELD(comparison.gates),
      "'METRIC{LABEL=GLOB}>+10%' or '...<-10%'; repeats" },
    { 0, "packets-of", "GLOB", add_interface, FIELD(interfaces),
      "whose packets the costs are for: eth0, eth0:rx" },
    { 0, "json", NULL, dps_set_flag, FIELD(json), "JSON instead of text" },
    { 0, "all", NULL, dps_set_flag, FIELD(all),
      "in text too, what has not changed, and each core" },
    CLI_COLOR_OPTION(struct compare_args),
    { 0 },
};

static int take_operands(struct compare_args *args, const struct cli_parser *parser)
{
    if (parser->n_operands != DPS_N_SIDES)
        return cli_misuse(parser->command, "give two recordings, BEFORE and AFTER");
    if (!strcmp(parser->operands[0], "-") && !strcmp(parser->operands[1], "-"))
        return cli_misuse(parser->command, "only one of the two can be standard input");

    /* The comparison applies -m itself, since a pattern may match a metric that only one run has,
     * or a derived one such as a cost per packet. */
    args->comparison.metrics = args->inputs->metrics;
    args->inputs->metrics = (dps_names){ 0 };
    args->inputs[DPS_AFTER] = args->inputs[DPS_BEFORE];
    int status = CLI_PROCEED;
    for (int side = 0; side < DPS_N_SIDES && status == CLI_PROCEED; side++) {
        struct cli_parser one = { parser->command, .operands = &parser->operands[side], 1 };
        status = cli_input_take_operand(&args->inputs[side], &one);
    }
    return status;
}

static int read_runs(struct compare_args *args, struct dps_error *err)
{
    int rc = cli_input_open(&args->inputs[DPS_BEFORE], err)
                 ?: cli_input_open(&args->inputs[DPS_AFTER], err);
    for (int side = 0; side < DPS_N_SIDES && !rc; side++) {
        struct cli_input *input = &args->inputs[side];
        const struct dps_frame *frame;
        while ((rc = cli_input_next(input, &frame, err)) > 0)
            dps_comparison_add(&args->comparison, side, frame);
        args->comparison.runs[side].path = input->path;
        args->comparison.runs[side].origin = dps_reader_origin(input->reader);
    }
    return rc ?: dps_comparison_finish(&args->comparison, err);
}

static int print(const struct compare_args *args, struct dps_error *err)
{
    struct dps_output out;
    int rc = dps_output_open(&out, NULL, err);
    out.color = cli_use_color(args->color, out.fd);
    if (!rc)
        rc = args->json ? dps_comparison_write_json(&args->comparison, &out, err)
                        : dps_comparison_write_text(&args->comparison, args->all, &out, err);
    return cli_finish_output(&out, rc, err);
}

/* Returns whether all gates passed.  Unless the gates are on the screen, those that did not pass
 * are also reported on stderr, so that they show in the log of a CI job. */
static bool report_gates(const dps_gates *gates, bool are_on_screen)
{
    bool have_passed = true;
    DPS_EACH (gate, gates) {
        have_passed &= gate->result == DPS_GATE_PASSED;
        if (are_on_screen)
            continue;
        if (gate->result == DPS_GATE_FAILED)
            cli_say("the gate '%s' has failed", gate->text);
        else if (gate->result == DPS_GATE_UNDECIDED)
            cli_say("the gate '%s' cannot be judged: %s", gate->text, gate->reason);
    }
    return have_passed;
}

static int compare(struct compare_args *args)
{
    struct dps_error err;
    args->comparison.interface = args->interfaces.len ? dps_buf_str(&args->interfaces) : NULL;
    int rc = read_runs(args, &err);
    if (rc)
        return cli_outcome(rc, &err);
    int status = cli_outcome(print(args, &err), &err);
    bool are_on_screen = !args->json && isatty(STDOUT_FILENO);
    return report_gates(&args->comparison.gates, are_on_screen) ? status : CLI_FAILED;
}

static int run(const struct cli_command *command, char **argv)
{
    struct compare_args args = { .inputs[DPS_BEFORE].show_progress = true };
    struct cli_group groups[] = { { "Options", options, &args },
                                  { "Selection, in both", cli_input_options, args.inputs } };
    struct cli_parser parser = { command, groups, DPS_COUNT(groups) };
    int status = cli_parse(&parser, argv);
    if (status == CLI_PROCEED)
        status = take_operands(&args, &parser);
    if (status == CLI_PROCEED)
        status = compare(&args);
    dps_comparison_free(&args.comparison);
    dps_buf_free(&args.interfaces);
    cli_input_close(&args.inputs[DPS_BEFORE]);
    cli_input_close(&args.inputs[DPS_AFTER]);
    return status;
}

const struct cli_command cli_compare = {
    .name = "compare",
    .summary = "show what changed between two recordings, or fail if it did",
    .usage = "BEFORE AFTER [OPTIONS]",
    .about = "Lines two runs up by name, and shows the rates, levels, costs per packet and\n"
             "regions that changed beyond the runs' own variation. The status is 1 if a gate\n"
             "fails or cannot be judged.",
    .example = "dpscope compare old.dps new.dps --fail-if 'per_packet.host_cpu_ns>+5%'",
    .run = run,
};
