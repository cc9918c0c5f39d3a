/* Turns the inputs into the dumps that a view shows: one for each bridge, or for diff two. */
#include "cli/flows/bridges.h"

#include "render/units.h"

#define MOST_NOTICES 10
#define MOST_NAMES_LISTED 50

bool cli_chooser_may_tell(struct cli_chooser *chooser)
{
    if (++chooser->n_notices == MOST_NOTICES + 1)
        cli_say("more notices about bridges and their dumps are left out");
    return chooser->n_notices <= MOST_NOTICES;
}

const char *cli_choice_place(struct cli_choice choice)
{
    return dps_dump_place(choice.bridges->input);
}

const char *cli_choice_title(struct cli_choice choice)
{
    bool has_title = choice.bridge->location.bridge.len || choice.bridges->list.n > 1;
    return has_title ? choice.bridge->label : "the bridge";
}

static void tell_guesses(struct cli_chooser *chooser, struct cli_choice choice)
{
    const struct dps_bridge *bridge = choice.bridge;
    const struct dps_input_section *first = bridge->dumps.n ? bridge->dumps.at[0] : NULL;
    if (first && first->is_unparted && cli_chooser_may_tell(chooser))
        cli_say("warning: %s:%u: the command dumps several bridges, but not all of them can be "
                "told apart; print each one's name before its flows",
                cli_choice_place(choice), first->line);
    else if (first && !bridge->location.bridge.len && choice.bridges->list.n > 1 &&
             cli_chooser_may_tell(chooser))
        cli_say("%s:%u: this dump names no bridge; it is kept apart as '%s'",
                cli_choice_place(choice), first->line, bridge->label);
    if (bridge->inferred_line && cli_chooser_may_tell(chooser))
        cli_say("%s:%u: judging by its flows, this dump is of the same bridge as that of line %u",
                cli_choice_place(choice), bridge->inferred_line, first ? first->line : 1);
}

static void tell_repeats(struct cli_chooser *chooser, struct cli_choice choice,
                         const struct dps_repeats *repeats)
{
    if (repeats->n_dumps && cli_chooser_may_tell(chooser))
        cli_say("%s: %s is dumped %s times; the later dump counts (line %u), and the view 'diff' "
                "shows what has changed",
                cli_choice_place(choice), cli_choice_title(choice),
                dps_human_exact(choice.bridge->dumps.n).text, repeats->line);
    if (repeats->n_flows && cli_chooser_may_tell(chooser))
        cli_say("%s: the dumps of %s repeat %s flow%s; the later dump counts",
                cli_choice_place(choice), cli_choice_title(choice),
                dps_human_exact(repeats->n_flows).text, dps_plural(repeats->n_flows));
    if (repeats->n_messages && cli_chooser_may_tell(chooser))
        cli_say("%s: the log repeats a flow %s time%s; the last message about each counts",
                cli_choice_place(choice), dps_human_exact(repeats->n_messages).text,
                dps_plural(repeats->n_messages));
}

/* An input that names no bridge goes by its alias, or by the name of its file. */
static bool has_name(struct cli_choice choice, const char *name)
{
    const struct dps_dump *input = choice.bridges->input;
    struct dps_location location = choice.bridge->location;
    if (!location.bridge.len && choice.bridges->list.n == 1)
        dps_location_set_file(&location, dps_slice_of(dps_dump_short_name(input)));
    struct dps_location wanted = { 0 };
    dps_location_set_target(&wanted, dps_slice_of(name));
    return location.bridge.len && dps_slice_equal(location.bridge, wanted.bridge);
}

static bool choose_in(struct cli_chooser *chooser, struct dps_bridges *bridges)
{
    const char *name = chooser->args->bridge;
    bool ok = true;
    DPS_EACH (bridge, &bridges->list) {
        struct cli_choice choice = { bridges, bridge };
        if (!name || !strcmp(bridge->label, name) || has_name(choice, name))
            ok &= dps_array_push(&chooser->chosen, choice);
    }
    return ok;
}

void cli_put_bridge_labels(struct dps_buf *text, const struct dps_bridges *bridges)
{
    if (bridges->list.n == 1 && !bridges->list.at->location.bridge.len) {
        dps_buf_printf(text, "%s names no bridge", dps_dump_place(bridges->input));
        return;
    }
    dps_buf_printf(text, "%s has ", dps_dump_place(bridges->input));
    for (size_t i = 0; i < DPS_MIN(bridges->list.n, MOST_NAMES_LISTED); i++)
        dps_buf_printf(text, "%s%s", i ? ", " : "", bridges->list.at[i].label);
    if (bridges->list.n > MOST_NAMES_LISTED)
        dps_buf_printf(text, " and %zu more", bridges->list.n - MOST_NAMES_LISTED);
}

static int reject_name(const struct cli_chooser *chooser, const struct dps_bridges *inputs,
                       size_t n_inputs, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    for (size_t i = 0; i < n_inputs; i++) {
        dps_buf_puts(&text, i ? "; " : "");
        cli_put_bridge_labels(&text, &inputs[i]);
    }
    dps_reject(err, -ENOENT, "there is no bridge '%s': %s", chooser->args->bridge,
               dps_buf_str(&text));
    dps_buf_free(&text);
    return -ENOENT;
}

static int choose(struct cli_chooser *chooser, struct dps_error *err)
{
    bool compares = chooser->args->chosen->compares;
    size_t n_named = 0;
    DPS_EACH (bridges, &chooser->inputs) {
        size_t n_before = chooser->chosen.n;
        if (!choose_in(chooser, bridges))
            return dps_no_memory(err);
        n_named += chooser->chosen.n - n_before;
        if (chooser->chosen.n > n_before)
            continue;
        /* The other side of a diff says which bridge a nameless one is. */
        bool is_nameless = bridges->list.n == 1 && !bridges->list.at->location.bridge.len;
        if (compares && !is_nameless)
            return reject_name(chooser, bridges, 1, err);
        if (compares &&
            !dps_array_push(&chooser->chosen, (struct cli_choice){ bridges, bridges->list.at }))
            return dps_no_memory(err);
        if (!compares && is_nameless && chooser->inputs.n > 1)
            cli_say("%s names no bridge, and is left out", dps_dump_place(bridges->input));
    }
    return n_named ? 0 : reject_name(chooser, chooser->inputs.at, chooser->inputs.n, err);
}

static bool name_dump(const struct cli_chooser *chooser, struct dps_dump *dump,
                      const struct dps_dump *input)
{
    if (!dump->label || chooser->inputs.n == 1)
        dump->name = strdup(dump->label ?: input->name);
    else if (asprintf(&dump->name, "%s in %s", dump->label, dps_dump_short_name(input)) < 0)
        dump->name = NULL;
    return dump->name;
}

int cli_chooser_add(struct cli_chooser *chooser, struct cli_choice choice, enum dps_moment moment,
                    struct dps_repeats *repeats, struct dps_error *err)
{
    cli_dumps *dumps = chooser->dumps;
    const struct dps_dump *before = dumps->n ? &dumps->at[dumps->n - 1] : NULL;
    struct dps_dump *input = choice.bridges->input;
    struct dps_dump empty = { .path = input->path,
                              .n_flows_before =
                                  before ? before->n_flows_before + before->flows.n : 0,
                              .is_absent = !choice.bridge };
    if (!dps_array_reserve(dumps, dumps->n + 1) || !dumps->at)
        return dps_no_memory(err);
    struct dps_dump *dump = &dumps->at[dumps->n++];
    *dump = empty;
    int rc = choice.bridge
                 ? dps_bridge_make_dump(choice.bridges, choice.bridge, moment, dump, repeats, err)
                 : 0;
    return rc ?: name_dump(chooser, dump, input) ? 0 : dps_no_memory(err);
}

int cli_chooser_add_latest(struct cli_chooser *chooser, struct cli_choice choice,
                           struct dps_error *err)
{
    struct dps_repeats repeats = { 0 };
    int rc = cli_chooser_add(chooser, choice, DPS_LATEST, &repeats, err);
    if (!rc)
        tell_repeats(chooser, choice, &repeats);
    return rc;
}

int cli_flows_divide(const struct cli_flows_args *args, cli_dumps *inputs, cli_dumps *dumps,
                     struct dps_error *err)
{
    struct cli_chooser chooser = { args, .dumps = dumps };
    int rc = dps_array_reserve(&chooser.inputs, inputs->n) ? 0 : dps_no_memory(err);
    for (size_t i = 0; !rc && i < inputs->n; i++) {
        struct dps_bridges *bridges = &chooser.inputs.at[chooser.inputs.n++];
        rc = dps_bridges_find(bridges, &inputs->at[i], args->view.kind, err);
        if (!rc && bridges->unused_statistics_line)
            cli_say("warning: %s:%u: left out the statistics of several bridges that have no names",
                    dps_dump_place(bridges->input), bridges->unused_statistics_line);
    }
    rc = rc ?: choose(&chooser, err);
    for (size_t i = 0; !rc && i < chooser.chosen.n; i++) {
        tell_guesses(&chooser, chooser.chosen.at[i]);
        if (!args->chosen->compares)
            rc = cli_chooser_add_latest(&chooser, chooser.chosen.at[i], err);
    }
    if (!rc && args->chosen->compares)
        rc = cli_chooser_add_pairs(&chooser, err);

    DPS_EACH (bridges, &chooser.inputs)
        dps_bridges_free(bridges);
    dps_array_free(&chooser.inputs);
    dps_array_free(&chooser.chosen);
    return rc;
}
