/* Decides what diff compares with what. */
#include "cli/flows/bridges.h"
#include "render/units.h"

static int add_pair(struct cli_chooser *chooser, struct cli_choice old, struct cli_choice new,
                    struct dps_error *err)
{
    return cli_chooser_add_latest(chooser, old, err) ?: cli_chooser_add_latest(chooser, new, err);
}

static void drop_last_dump(cli_dumps *dumps)
{
    dps_dump_free(&dumps->at[--dumps->n]);
}

/* Adds the first and the last dump of a bridge, unless its dumps are only parts of one. */
static int add_repeat(struct cli_chooser *chooser, struct cli_choice choice, struct dps_error *err)
{
    struct dps_repeats first, last;
    int rc = cli_chooser_add(chooser, choice, DPS_EARLIEST, &first, err)
                 ?: cli_chooser_add(chooser, choice, DPS_LATEST, &last, err);
    if (!rc && !last.n_dumps && !last.n_flows) {
        drop_last_dump(chooser->dumps);
        drop_last_dump(chooser->dumps);
    } else if (!rc && choice.bridge->dumps.n > 2 && cli_chooser_may_tell(chooser)) {
        cli_say("%s: %s is dumped %s times; the first (line %u) is compared with the last "
                "(line %u)",
                cli_choice_place(choice), cli_choice_title(choice),
                dps_human_exact(choice.bridge->dumps.n).text, first.line, last.line);
    }
    return rc;
}

static int pair_in_one_input(struct cli_chooser *chooser, struct dps_error *err)
{
    const cli_choices *chosen = &chooser->chosen;
    cli_choices single = { 0 };
    int rc = 0;
    for (size_t i = 0; !rc && i < chosen->n; i++) {
        size_t n_before = chooser->dumps->n;
        if (chosen->at[i].bridge->dumps.n > 1)
            rc = add_repeat(chooser, chosen->at[i], err);
        if (!rc && chooser->dumps->n == n_before && !dps_array_push(&single, chosen->at[i]))
            rc = dps_no_memory(err);
    }
    for (size_t i = 0; chooser->dumps->n && i < single.n && cli_chooser_may_tell(chooser); i++)
        cli_say("%s: %s is dumped only once, and is left out", cli_choice_place(single.at[i]),
                cli_choice_title(single.at[i]));
    dps_array_free(&single);
    if (rc || chooser->dumps->n || chosen->n != 2)
        return rc;
    cli_say("%s: no bridge is dumped twice, so '%s' is compared with '%s'",
            cli_choice_place(chosen->at[0]), chosen->at[0].bridge->label,
            chosen->at[1].bridge->label);
    return add_pair(chooser, chosen->at[0], chosen->at[1], err);
}

/* Pairs those of the first 'n_old' choices with those of the others that have the same label, or
 * else the same name; bridges without a name go by their order.  'partners' is by choice. */
static bool find_partners(const cli_choices *chosen, size_t n_old, size_t *partners)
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

static int pair_two_inputs(struct cli_chooser *chooser, struct dps_error *err)
{
    const cli_choices *chosen = &chooser->chosen;
    if (chosen->n == 2)
        return add_pair(chooser, chosen->at[0], chosen->at[1], err);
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
        cli_put_bridge_labels(&text, &chooser->inputs.at[0]);
        dps_buf_puts(&text, "; ");
        cli_put_bridge_labels(&text, &chooser->inputs.at[1]);
        rc =
            dps_reject(err, -EINVAL, "the inputs have no bridge in common: %s", dps_buf_str(&text));
        dps_error_remedy(err, "choose one with --bridge");
        dps_buf_free(&text);
    }
    for (size_t i = 0; !rc && i < chosen->n; i++) {
        struct cli_choice other = { &chooser->inputs.at[i < n_old] };
        if (i < n_old)
            rc = add_pair(chooser, chosen->at[i],
                          partners[i] == SIZE_MAX ? other : chosen->at[partners[i]], err);
        else if (partners[i] == SIZE_MAX)
            rc = add_pair(chooser, other, chosen->at[i], err);
    }
    free(partners);
    return rc;
}

int cli_chooser_add_pairs(struct cli_chooser *chooser, struct dps_error *err)
{
    return chooser->inputs.n == 1 ? pair_in_one_input(chooser, err) : pair_two_inputs(chooser, err);
}
