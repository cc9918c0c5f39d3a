/* Turns the inputs into the dumps that a view shows: one for each bridge, or for diff two. */
#include "flow/bridge/bridges.h"

#include "base/units.h"
#include "cli/flows/flows.h"

#define MOST_NOTICES 10
#define MOST_NAMES_LISTED 50

/* A bridge of one of the inputs. */
struct choice {
    struct dps_bridges *bridges;
    const struct dps_bridge *bridge; /* NULL for one that a side of a diff lacks. */
};

typedef DPS_ARRAY(struct choice) choices;

struct chooser {
    const struct cli_flows_args *args;
    DPS_ARRAY(struct dps_bridges) inputs;
    choices chosen; /* In the order of the inputs. */
    cli_dumps *dumps;
    size_t n_notices;
};

/* An input with thousands of bridges must not bury the output under its notices. */
static bool may_tell(struct chooser *chooser)
{
    if (++chooser->n_notices == MOST_NOTICES + 1)
        cli_say("more notices about bridges and their dumps are left out");
    return chooser->n_notices <= MOST_NOTICES;
}

static const char *place_of(struct choice choice)
{
    return dps_dump_place(choice.bridges->input);
}

static const char *title_of(struct choice choice)
{
    bool has_title = choice.bridge->location.bridge.len || choice.bridges->list.n > 1;
    return has_title ? choice.bridge->label : "the bridge";
}

static void tell_guesses(struct chooser *chooser, struct choice choice)
{
    const struct dps_bridge *bridge = choice.bridge;
    const struct dps_input_section *first = bridge->dumps.n ? bridge->dumps.at[0] : NULL;
    if (first && first->is_unparted && may_tell(chooser))
        cli_say("warning: %s:%u: the command dumps several bridges, but not all of them can be "
                "told apart; print each one's name before its flows",
                place_of(choice), first->line);
    else if (first && !bridge->location.bridge.len && choice.bridges->list.n > 1 &&
             may_tell(chooser))
        cli_say("%s:%u: this dump names no bridge; it is kept apart as '%s'", place_of(choice),
                first->line, bridge->label);
    if (bridge->inferred_line && may_tell(chooser))
        cli_say("%s:%u: judging by its flows, this dump is of the same bridge as that of line %u",
                place_of(choice), bridge->inferred_line, first ? first->line : 1);
}

static void tell_repeats(struct chooser *chooser, struct choice choice,
                         const struct dps_repeats *repeats)
{
    if (repeats->n_dumps && may_tell(chooser))
        cli_say("%s: %s is dumped %s times; the later dump counts (line %u), and the view 'diff' "
                "shows what has changed",
                place_of(choice), title_of(choice), dps_human_exact(choice.bridge->dumps.n).text,
                repeats->line);
    if (repeats->n_flows && may_tell(chooser))
        cli_say("%s: the dumps of %s repeat %s flow%s; the later dump counts", place_of(choice),
                title_of(choice), dps_human_exact(repeats->n_flows).text,
                dps_plural(repeats->n_flows));
}

/* An input that names no bridge goes by its alias, or by the name of its file. */
static bool has_name(struct choice choice, const char *name)
{
    const struct dps_dump *input = choice.bridges->input;
    struct dps_location location = choice.bridge->location;
    if (!location.bridge.len && choice.bridges->list.n == 1)
        dps_location_set_file(&location, dps_slice_of(dps_dump_short_name(input)));
    struct dps_location wanted = { 0 };
    dps_location_set_target(&wanted, dps_slice_of(name));
    return location.bridge.len && dps_slice_equal(location.bridge, wanted.bridge);
}

static bool choose_in(struct chooser *chooser, struct dps_bridges *bridges)
{
    const char *name = chooser->args->bridge;
    bool ok = true;
    DPS_EACH (bridge, &bridges->list) {
        struct choice choice = { bridges, bridge };
        if (!name || !strcmp(bridge->label, name) || has_name(choice, name))
            ok &= dps_array_push(&chooser->chosen, choice);
    }
    return ok;
}

static void put_labels(struct dps_buf *text, const struct dps_bridges *bridges)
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

static int reject_name(const struct chooser *chooser, const struct dps_bridges *inputs,
                       size_t n_inputs, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    for (size_t i = 0; i < n_inputs; i++) {
        dps_buf_puts(&text, i ? "; " : "");
        put_labels(&text, &inputs[i]);
    }
    dps_reject(err, -ENOENT, "there is no bridge '%s': %s", chooser->args->bridge,
               dps_buf_str(&text));
    dps_buf_free(&text);
    return -ENOENT;
}

static int choose(struct chooser *chooser, struct dps_error *err)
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
            !dps_array_push(&chooser->chosen, (struct choice){ bridges, bridges->list.at }))
            return dps_no_memory(err);
        if (!compares && is_nameless && chooser->inputs.n > 1)
            cli_say("%s names no bridge, and is left out", dps_dump_place(bridges->input));
    }
    return n_named ? 0 : reject_name(chooser, chooser->inputs.at, chooser->inputs.n, err);
}

static bool name_dump(const struct chooser *chooser, struct dps_dump *dump,
                      const struct dps_dump *input)
{
    if (dump->label && chooser->inputs.n > 1)
        return asprintf(&dump->name, "%s in %s", dump->label, dps_dump_short_name(input)) >= 0 ||
               (dump->name = NULL);
    return (dump->name = strdup(dump->label ?: input->name));
}

static int add_dump(struct chooser *chooser, struct choice choice, enum dps_moment moment,
                    struct dps_repeats *repeats, struct dps_error *err)
{
    cli_dumps *dumps = chooser->dumps;
    const struct dps_dump *before = dumps->n ? &dumps->at[dumps->n - 1] : NULL;
    struct dps_dump *input = choice.bridges->input;
    struct dps_dump empty = { .path = input->path,
                              .n_flows_before =
                                  before ? before->n_flows_before + before->flows.n : 0,
                              .is_absent = !choice.bridge };
    if (!dps_array_push(dumps, empty))
        return dps_no_memory(err);
    struct dps_dump *dump = &dumps->at[dumps->n - 1];
    int rc = choice.bridge
                 ? dps_bridge_make_dump(choice.bridges, choice.bridge, moment, dump, repeats, err)
                 : 0;
    return rc ?: name_dump(chooser, dump, input) ? 0 : dps_no_memory(err);
}

static int add_latest(struct chooser *chooser, struct choice choice, struct dps_error *err)
{
    struct dps_repeats repeats = { 0 };
    int rc = add_dump(chooser, choice, DPS_LATEST, &repeats, err);
    if (!rc)
        tell_repeats(chooser, choice, &repeats);
    return rc;
}

static void drop_last_dump(cli_dumps *dumps)
{
    dps_dump_free(&dumps->at[--dumps->n]);
}

/* Adds the first and the last dump of a bridge, unless its dumps are only parts of one. */
static int add_repeat(struct chooser *chooser, struct choice choice, struct dps_error *err)
{
    struct dps_repeats first, last;
    int rc = add_dump(chooser, choice, DPS_EARLIEST, &first, err)
                 ?: add_dump(chooser, choice, DPS_LATEST, &last, err);
    if (!rc && !last.n_dumps && !last.n_flows) {
        drop_last_dump(chooser->dumps);
        drop_last_dump(chooser->dumps);
    } else if (!rc && choice.bridge->dumps.n > 2 && may_tell(chooser)) {
        cli_say("%s: %s is dumped %s times; the first (line %u) is compared with the last "
                "(line %u)",
                place_of(choice), title_of(choice), dps_human_exact(choice.bridge->dumps.n).text,
                first.line, last.line);
    }
    return rc;
}

static int pair_in_one_input(struct chooser *chooser, struct dps_error *err)
{
    const choices *chosen = &chooser->chosen;
    choices single = { 0 };
    int rc = 0;
    for (size_t i = 0; !rc && i < chosen->n; i++) {
        size_t n_before = chooser->dumps->n;
        if (chosen->at[i].bridge->dumps.n > 1)
            rc = add_repeat(chooser, chosen->at[i], err);
        if (!rc && chooser->dumps->n == n_before && !dps_array_push(&single, chosen->at[i]))
            rc = dps_no_memory(err);
    }
    for (size_t i = 0; chooser->dumps->n && i < single.n && may_tell(chooser); i++)
        cli_say("%s: %s is dumped only once, and is left out", place_of(single.at[i]),
                title_of(single.at[i]));
    dps_array_free(&single);
    if (rc || chooser->dumps->n || chosen->n != 2)
        return rc;
    cli_say("%s: no bridge is dumped twice, so '%s' is compared with '%s'", place_of(chosen->at[0]),
            chosen->at[0].bridge->label, chosen->at[1].bridge->label);
    return add_latest(chooser, chosen->at[0], err) ?: add_latest(chooser, chosen->at[1], err);
}

/* Pairs those of the first 'n_old' choices with those of the others that have the same label, or
 * else the same name; bridges without a name go by their order.  'partners' is by choice. */
static bool find_partners(const choices *chosen, size_t n_old, size_t *partners)
{
    struct dps_intern keys = { 0 };
    DPS_ARRAY(size_t) owners = { 0 };
    struct dps_buf key = { 0 };
    bool ok = true;
    for (int by_name = 0; by_name < 2; by_name++) {
        for (size_t i = 0, n_nameless = 0; ok && i < chosen->n; i++) {
            const struct dps_bridge *bridge = chosen->at[i].bridge;
            n_nameless = i == n_old ? 0 : n_nameless;
            dps_buf_clear(&key);
            if (!bridge->location.bridge.len)
                dps_buf_printf(&key, "nameless %zu", n_nameless++);
            else if (by_name)
                dps_buf_printf(&key, "name %.*s", DPS_SLICE_ARGS(bridge->location.bridge));
            else
                dps_buf_printf(&key, "label %s", bridge->label);
            if (partners[i] != SIZE_MAX)
                continue;
            uint32_t id = dps_intern(&keys, dps_buf_slice(&key));
            ok = id != DPS_NO_ID && !key.failed && (id < owners.n || dps_array_push(&owners, i));
            size_t owner = ok ? owners.at[id] : i;
            if (i >= n_old && owner < n_old && partners[owner] == SIZE_MAX) {
                partners[owner] = i;
                partners[i] = owner;
            }
        }
    }
    dps_intern_free(&keys);
    dps_array_free(&owners);
    dps_buf_free(&key);
    return ok;
}

static int pair_two_inputs(struct chooser *chooser, struct dps_error *err)
{
    const choices *chosen = &chooser->chosen;
    if (chosen->n == 2)
        return add_latest(chooser, chosen->at[0], err) ?: add_latest(chooser, chosen->at[1], err);
    size_t n_old = 0, n_paired = 0, *partners = malloc(chosen->n * sizeof *partners);
    for (size_t i = 0; partners && i < chosen->n; i++) {
        n_old += chosen->at[i].bridges == chooser->inputs.at;
        partners[i] = SIZE_MAX;
    }
    int rc = partners && find_partners(chosen, n_old, partners) ? 0 : dps_no_memory(err);
    for (size_t i = 0; !rc && i < n_old; i++)
        n_paired += partners[i] != SIZE_MAX;
    if (!rc && !n_paired) {
        struct dps_buf text = { 0 };
        put_labels(&text, &chooser->inputs.at[0]);
        dps_buf_puts(&text, "; ");
        put_labels(&text, &chooser->inputs.at[1]);
        rc =
            dps_reject(err, -EINVAL, "the inputs have no bridge in common: %s", dps_buf_str(&text));
        dps_error_remedy(err, "choose one with --bridge");
        dps_buf_free(&text);
    }
    for (size_t i = 0; !rc && i < chosen->n; i++) {
        struct choice other = { &chooser->inputs.at[i < n_old] };
        if (i < n_old)
            rc = add_latest(chooser, chosen->at[i], err)
                     ?: add_latest(chooser,
                                   partners[i] == SIZE_MAX ? other : chosen->at[partners[i]], err);
        else if (partners[i] == SIZE_MAX)
            rc = add_latest(chooser, other, err) ?: add_latest(chooser, chosen->at[i], err);
    }
    free(partners);
    return rc;
}

int cli_flows_divide(const struct cli_flows_args *args, cli_dumps *inputs, cli_dumps *dumps,
                     struct dps_error *err)
{
    struct chooser chooser = { args, .dumps = dumps };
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
            rc = add_latest(&chooser, chooser.chosen.at[i], err);
    }
    if (!rc && args->chosen->compares)
        rc = inputs->n == 1 ? pair_in_one_input(&chooser, err) : pair_two_inputs(&chooser, err);

    DPS_EACH (bridges, &chooser.inputs)
        dps_bridges_free(bridges);
    dps_array_free(&chooser.inputs);
    dps_array_free(&chooser.chosen);
    return rc;
}
