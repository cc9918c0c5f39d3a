/* Turns inputs into the dumps that a view shows: one for each bridge, or two for diff. */
#include <stdio.h>

#include "base/map.h"
#include "ovs/flow/bridge/bridges.h"
#include "ovs/flow/config/place.h"
#include "ovs/flow/session/session.h"
#include "render/units.h"

#define MOST_NOTICES 10
#define MOST_NAMES_LISTED 50

/* The names in an error end at this length, which leaves room for "and N more" and a remedy. */
#define LONGEST_LISTING (sizeof(struct dps_error) - 64)

/* A bridge of one of the inputs. */
struct choice {
    struct dps_bridges *bridges;
    const struct dps_input_bridge *bridge; /* NULL for one that this side of a diff lacks. */
    struct choice *partner; /* What diff compares it with, which may be itself; or NULL. */
};

struct divider {
    struct dps_flow_session *session;
    DPS_ARRAY(struct dps_bridges) inputs;   /* Those that have dumps. */
    DPS_ARRAY(struct dps_bridges) listings; /* Those that have only ports, groups and the like. */
    DPS_ARRAY(struct choice) chosen;        /* In the order of the inputs. */
    size_t n_notices;
};

/* Warns, unless there have been so many notices that they would bury the output. */
#define NOTICE(divider, ...) \
    (count_notice(divider) ? dps_warnf((divider)->session->warn, NULL, __VA_ARGS__) : (void)0)

static bool count_notice(struct divider *divider)
{
    if (++divider->n_notices == MOST_NOTICES + 1)
        dps_warnf(divider->session->warn, NULL,
                  "more notices about bridges and their dumps are left out");
    return divider->n_notices <= MOST_NOTICES;
}

static bool is_one_nameless_bridge(const struct dps_bridges *bridges)
{
    return bridges->list.n == 1 && !bridges->list.at->location.bridge.len;
}

/* What messages call the input of a bridge. */
static const char *place_of(const struct choice *choice)
{
    return dps_dump_place(choice->bridge && choice->bridge->dumps.n
                              ? choice->bridge->dumps.at[choice->bridge->dumps.n - 1]->input
                              : choice->bridges->input);
}

/* What messages call the bridge itself.  It comes from the input and may be of any length, so they
 * print only its start, or else dps_warnf() would cut off what they say about it. */
static const char *title_of(const struct choice *choice)
{
    return is_one_nameless_bridge(choice->bridges) ? "the bridge" : choice->bridge->label;
}

/* Ends the message in 'err' with the bridges that the inputs have.  Each input gets an equal share
 * of the room. */
static void list_bridges(const struct dps_bridges *inputs, size_t n_inputs, struct dps_error *err)
{
    struct dps_buf text = { 0 };
    dps_buf_puts(&text, err->text);
    for (size_t i = 0; i < n_inputs; i++) {
        const struct dps_input_bridge *list = inputs[i].list.at;
        size_t n_names = is_one_nameless_bridge(&inputs[i]) ? 0 : inputs[i].list.n, n_listed = 1;
        size_t limit = LONGEST_LISTING * (i + 1) / n_inputs;
        dps_buf_printf(&text, "%s %s %s%s", i ? ";" : ":", dps_dump_place(inputs[i].input),
                       n_names ? "has " : "names no bridge", n_names ? list->label : "");
        while (n_listed < DPS_MIN(n_names, MOST_NAMES_LISTED) &&
               text.len + strlen(list[n_listed].label) < limit)
            dps_buf_printf(&text, ", %s", list[n_listed++].label);
        dps_put_more(&text, n_names, n_listed);
    }
    snprintf(err->text, sizeof err->text, "%s", dps_buf_str(&text));
    dps_buf_free(&text);
}

static int reject_name(const char *name, const struct dps_bridges *inputs, size_t n_inputs,
                       struct dps_error *err)
{
    dps_reject(err, -ENOENT, "there is no bridge '%s'", name);
    list_bridges(inputs, n_inputs, err);
    return -ENOENT;
}

/* An input that names no bridge goes by its alias, or by the name of its file. */
static bool has_name(const struct dps_bridges *bridges, const struct dps_input_bridge *bridge,
                     const char *name)
{
    struct dps_location own = bridge->location, wanted = { 0 };
    if (is_one_nameless_bridge(bridges))
        dps_location_set_file(&own, dps_slice_of(dps_dump_short_name(bridges->input)));
    dps_location_set_target(&wanted, dps_slice_of(name));
    return !strcmp(bridge->label, name) ||
           (own.bridge.len && dps_slice_equal(own.bridge, wanted.bridge));
}

static int choose_bridges(struct divider *divider, const char *name, bool in_pairs,
                          struct dps_error *err)
{
    bool found_name = false, ok = true;
    DPS_EACH (bridges, &divider->inputs) {
        bool found_here = false;
        DPS_EACH (bridge, &bridges->list) {
            bool is_asked_for = !name || has_name(bridges, bridge, name);
            found_here |= is_asked_for;
            /* The other side of a diff says which bridge a nameless one is. */
            if (is_asked_for || (in_pairs && is_one_nameless_bridge(bridges)))
                ok &= dps_array_push(&divider->chosen, (struct choice){ bridges, bridge });
        }
        found_name |= found_here;
        if (!found_here && in_pairs && !is_one_nameless_bridge(bridges))
            return reject_name(name, bridges, 1, err);
        if (!found_here && !in_pairs && is_one_nameless_bridge(bridges) && divider->inputs.n > 1)
            dps_warnf(divider->session->warn, NULL, "%s names no bridge, and is left out",
                      dps_dump_place(bridges->input));
    }
    if (!ok)
        return dps_no_memory(err);
    return found_name ? 0 : reject_name(name, divider->inputs.at, divider->inputs.n, err);
}

static void warn_of_guesses(struct divider *divider, const struct choice *choice)
{
    const struct dps_input_bridge *bridge = choice->bridge;
    const struct dps_input_section *first = bridge->dumps.n ? bridge->dumps.at[0] : NULL;
    if (first && first->mixes_bridges)
        NOTICE(divider,
               "warning: %s:%u: the command dumps several bridges, but not all of them can be "
               "told apart; print each one's name before its flows",
               place_of(choice), first->line);
    else if (first && !bridge->location.bridge.len && choice->bridges->list.n > 1)
        NOTICE(divider, "%s:%u: this dump names no bridge; it is kept apart as '%s'",
               place_of(choice), first->line, bridge->label);
    /* Of dumps in several members, add_latest() names the files. */
    if (bridge->inferred_line && first &&
        first->input == bridge->dumps.at[bridge->dumps.n - 1]->input)
        NOTICE(divider,
               "%s:%u: judging by its flows, this dump is of the same bridge as that of line %u",
               place_of(choice), bridge->inferred_line, first ? first->line : 1);
}

/* Appends a dump of the chosen bridge, or an empty one if its input lacks it. */
static int add_dump(struct divider *divider, const struct choice *choice, enum dps_moment moment,
                    struct dps_repeats *repeats, struct dps_error *err)
{
    dps_dumps *dumps = &divider->session->dumps;
    const struct dps_dump *input = choice->bridges->input;
    struct dps_dump empty = {
        .path = input->path,
        .is_absent = !choice->bridge,
    };
    if (!dps_array_push(dumps, empty) || !dumps->at)
        return dps_no_memory(err);
    struct dps_dump *dump = &dumps->at[dumps->n - 1];
    if (dumps->n > 1)
        dump->n_flows_before = dump[-1].n_flows_before + dump[-1].flows.n;
    int rc = 0;
    if (choice->bridge)
        rc = dps_bridge_make_dump(choice->bridges, choice->bridge, moment, dump, repeats, err);
    if (!dump->label || divider->inputs.n == 1)
        dump->name = strdup(dump->label ?: input->name);
    else if (asprintf(&dump->name, "%s in %s", dump->label, dps_dump_short_name(input)) < 0)
        dump->name = NULL;
    return dump->name ? rc : dps_no_memory(err);
}

/* Appends the latest state of a bridge, and warns of the dumps and flows that this leaves out. */
static int add_latest(struct divider *divider, const struct choice *choice, struct dps_error *err)
{
    struct dps_repeats repeats = { 0 };
    int rc = add_dump(divider, choice, DPS_LATEST, &repeats, err);
    if (rc || !choice->bridge)
        return rc;
    if (repeats.other_input)
        NOTICE(divider, "the flows of %.200s are those in %s, not those in %s", title_of(choice),
               dps_dump_place(repeats.input),
               dps_slice_after_last(dps_slice_of(dps_dump_place(repeats.other_input)), '/').at);
    if (repeats.n_dumps)
        NOTICE(
            divider,
            "%s: %.200s is dumped %s times; the later dump counts (line %u), and the view 'diff' "
            "shows what has changed",
            place_of(choice), title_of(choice), dps_human_exact(choice->bridge->dumps.n).text,
            repeats.line);
    if (repeats.n_flows)
        NOTICE(divider, "%s: the dumps of %.200s repeat %s flow%s; the later dump counts",
               place_of(choice), title_of(choice), dps_human_exact(repeats.n_flows).text,
               dps_plural(repeats.n_flows));
    if (repeats.n_messages)
        NOTICE(divider, "%s: the log repeats a flow %s time%s; the last message about each counts",
               place_of(choice), dps_human_exact(repeats.n_messages).text,
               dps_plural(repeats.n_messages));
    return 0;
}

static int add_pair(struct divider *divider, const struct choice *old, const struct choice *new,
                    struct dps_error *err)
{
    return add_latest(divider, old, err) ?: add_latest(divider, new, err);
}

/* Appends the first and the last dump of a bridge, unless its dumps are only parts of one. */
static int pair_with_itself(struct divider *divider, struct choice *choice, struct dps_error *err)
{
    struct dps_repeats first = { 0 }, last = { 0 };
    int rc = add_dump(divider, choice, DPS_EARLIEST, &first, err);
    if (rc || (rc = add_dump(divider, choice, DPS_LATEST, &last, err)))
        return rc;
    if (!last.n_dumps && !last.n_flows && !last.other_input) {
        dps_dumps *dumps = &divider->session->dumps;
        dps_dump_free(&dumps->at[--dumps->n]);
        dps_dump_free(&dumps->at[--dumps->n]);
        return 0;
    }
    choice->partner = choice;
    if (choice->bridge->dumps.n > 2)
        NOTICE(divider,
               "%s: %.200s is dumped %s times; the first (line %u) is compared with the last (line "
               "%u)",
               place_of(choice), title_of(choice), dps_human_exact(choice->bridge->dumps.n).text,
               first.line, last.line);
    return 0;
}

static int pair_in_one_input(struct divider *divider, struct dps_error *err)
{
    DPS_EACH (choice, &divider->chosen) {
        int rc = choice->bridge->dumps.n > 1 ? pair_with_itself(divider, choice, err) : 0;
        if (rc)
            return rc;
    }
    DPS_EACH (choice, &divider->chosen) {
        if (divider->session->dumps.n && !choice->partner)
            NOTICE(divider, "%s: %.200s is dumped only once, and is left out", place_of(choice),
                   title_of(choice));
    }
    if (divider->session->dumps.n || divider->chosen.n != 2)
        return 0;
    const struct choice *old = &divider->chosen.at[0], *new = &divider->chosen.at[1];
    dps_warnf(divider->session->warn, NULL,
              "%s: no bridge is dumped twice, so '%.200s' is compared with '%s'", place_of(old),
              old->bridge->label, new->bridge->label);
    return add_pair(divider, old, new, err);
}

/* Gives the bridges that have no partner yet one in the other input, which has the same label, or
 * with 'by_name' the same name on any host.  Bridges without a name go by their order. */
static bool find_partners(struct divider *divider, bool by_name)
{
    DPS_MAP(struct choice *) firsts = { 0 };
    struct dps_buf key = { 0 };
    size_t n_nameless[2] = { 0 };
    bool ok = true;
    DPS_EACH (choice, &divider->chosen) {
        struct dps_slice name = choice->bridge->location.bridge;
        dps_buf_clear(&key);
        if (name.len)
            dps_buf_put_slice(&key, by_name ? name : dps_slice_of(choice->bridge->label));
        else
            dps_buf_printf(&key, "\n%zu", n_nameless[choice->bridges != divider->inputs.at]++);
        if (choice->partner)
            continue;
        struct choice **first = dps_map_add(&firsts, dps_buf_slice(&key), choice);
        ok &= first && !key.failed;
        if (ok && (*first)->bridges != choice->bridges && !(*first)->partner) {
            (*first)->partner = choice;
            choice->partner = *first;
        }
    }
    dps_map_free(&firsts);
    dps_buf_free(&key);
    return ok;
}

static int pair_two_inputs(struct divider *divider, struct dps_error *err)
{
    if (divider->chosen.n == 2)
        return add_pair(divider, &divider->chosen.at[0], &divider->chosen.at[1], err);
    if (!find_partners(divider, false) || !find_partners(divider, true))
        return dps_no_memory(err);
    bool has_pair = false;
    DPS_EACH (choice, &divider->chosen)
        has_pair |= choice->partner != NULL;
    if (!has_pair) {
        dps_reject(err, -EINVAL, "the inputs have no bridge in common");
        list_bridges(divider->inputs.at, 2, err);
        dps_error_remedy(err, "choose one with --bridge");
        return -EINVAL;
    }
    const struct choice no_old = { &divider->inputs.at[0] }, no_new = { &divider->inputs.at[1] };
    int rc = 0;
    DPS_EACH (choice, &divider->chosen) {
        if (choice->bridges == no_old.bridges)
            rc = rc ?: add_pair(divider, choice, choice->partner ?: &no_new, err);
        else if (!choice->partner)
            rc = rc ?: add_pair(divider, &no_old, choice, err);
    }
    return rc;
}

static int reject_listings(const struct dps_flow_session *session, struct dps_error *err)
{
    const struct dps_dump *first = session->inputs.at;
    if (session->inputs.n == 1 || first->is_bundle)
        dps_reject(err, -EBADMSG, "%s: there is no flow in it", dps_dump_place(first));
    else
        dps_reject(err, -EBADMSG, "there is no flow in any of the inputs");
    dps_error_remedy(err, session->kind == DPS_DATAPATH
                              ? "add the output of ovs-appctl dpctl/dump-flows with another -i"
                              : "add the output of ovs-ofctl dump-flows with another -i");
    return -EBADMSG;
}

/* Finds the bridges of each input, and gives them the listings of all. */
static int find_bridges(struct divider *divider, struct dps_error *err)
{
    struct dps_flow_session *session = divider->session;
    dps_dumps *inputs = &session->inputs;
    bool has_dumps = false;
    if (!dps_array_reserve(&divider->inputs, inputs->n) ||
        !dps_array_reserve(&divider->listings, inputs->n))
        return dps_no_memory(err);
    for (size_t i = 0, end; i < inputs->n; i = end) {
        for (end = i + 1; end < inputs->n && inputs->at[end].is_member;)
            end++;
        struct dps_bridges *bridges = &divider->inputs.at[divider->inputs.n++];
        if (dps_bridges_read(bridges, &inputs->at[i], end - i, err))
            return -ENOMEM;
        has_dumps |= bridges->has_dumps;
    }
    bool by_groups = !has_dumps && session->accepts_groups && session->kind != DPS_DATAPATH;
    DPS_EACH (bridges, &divider->inputs) {
        if (dps_bridges_find(bridges, session->kind, by_groups, err))
            return -ENOMEM;
        if (bridges->unused_statistics_line)
            dps_warnf(
                session->warn, NULL,
                "warning: %s:%u: left out the statistics of several bridges that have no names",
                dps_dump_place(bridges->input), bridges->unused_statistics_line);
    }
    if (!dps_place_listings(divider->inputs.at, divider->inputs.n, session->kind, session->warn))
        return dps_no_memory(err);
    DPS_EACH (bridges, &divider->inputs) {
        if (dps_bridges_label(bridges, err))
            return -ENOMEM;
    }
    DPS_EACH (bridges, &divider->inputs) {
        if (!bridges->has_dumps)
            divider->listings.at[divider->listings.n++] = *bridges;
    }
    dps_array_keep(bridges, &divider->inputs, bridges->has_dumps);
    return 0;
}

int dps_divide_inputs(struct dps_flow_session *session, const char *bridge, bool in_pairs,
                      struct dps_error *err)
{
    struct divider divider = { session };
    int rc = find_bridges(&divider, err);
    if (!rc && !divider.inputs.n && !session->datapaths.n)
        rc = reject_listings(session, err);
    session->n_hosts = divider.listings.n && !in_pairs ? 1 : divider.inputs.n;
    if (!rc && divider.inputs.n)
        rc = choose_bridges(&divider, bridge, in_pairs, err);
    for (size_t i = 0; !rc && i < divider.chosen.n; i++) {
        warn_of_guesses(&divider, &divider.chosen.at[i]);
        rc = in_pairs ? 0 : add_latest(&divider, &divider.chosen.at[i], err);
    }
    if (!rc && in_pairs && divider.inputs.n <= 2)
        rc = divider.inputs.n == 1 ? pair_in_one_input(&divider, err)
                                   : pair_two_inputs(&divider, err);

    DPS_EACH (bridges, &divider.inputs)
        dps_bridges_free(bridges);
    DPS_EACH (bridges, &divider.listings)
        dps_bridges_free(bridges);
    dps_array_free(&divider.inputs);
    dps_array_free(&divider.listings);
    dps_array_free(&divider.chosen);
    return rc;
}
