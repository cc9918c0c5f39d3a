/* The warnings about what is wrong in an input, though the rest of it can be used. */
#include "ovs/flow/parse/odd_keys.h"
#include "ovs/flow/session/session.h"
#include "render/units.h"

#define MOST_DAMAGES_TOLD 50
#define MOST_KEYS_TOLD 20
#define LONGEST_QUOTATION 60

static const char is_unknown[] = "is no key that a flow can match on, and is not taken as a field";
static const char is_in_match[] = "stands within the match, and is taken as the flow's counter";
static const char is_after_actions[] = "stands after the actions, and is not counted";

struct odd_key {
    const char *complaint; /* One of the three above. */
    struct dps_slice key;
    const struct dps_flow *first, *last;
    size_t n_flows;
};

struct odd_keys {
    struct dps_dissector dissector;
    struct odd_key at[MOST_KEYS_TOLD + 1]; /* The last stands for all further keys. */
    size_t n;
};

static void count_odd_key(struct odd_keys *keys, struct dps_slice key, const char *complaint)
{
    struct odd_key *odd = keys->at, *end = keys->at + keys->n;
    while (odd < end && !(odd->complaint == complaint && dps_slice_equal(odd->key, key)))
        odd++;
    if (odd == end && keys->n < MOST_KEYS_TOLD)
        keys->at[keys->n++] = (struct odd_key){ complaint, key, .first = keys->dissector.flow };
    odd->n_flows += odd->last != keys->dissector.flow;
    odd->last = keys->dissector.flow;
}

static void count_unknown_parts(struct odd_keys *keys, const struct dps_value *field)
{
    for (const struct dps_value *part = field->first; part; part = part->next) {
        if (dps_is_unknown_part(field, part))
            count_odd_key(keys, part->name, is_unknown);
        count_unknown_parts(keys, part);
    }
}

/* Counts what is odd in a flow, and on the rest of its line. */
static void count_odd_keys(struct odd_keys *keys, const struct dps_flow *flow)
{
    dps_dissector_start(&keys->dissector, flow);
    dps_items *head = dps_dissect_head(&keys->dissector);
    bool in_match = false;
    DPS_EACH (item, head) {
        enum dps_flow_role role = dps_flow_role_of(item->name);
        if (item->section == DPS_SECTION_UNKNOWN)
            count_odd_key(keys, item->pair.key, is_unknown);
        else if (item->section == DPS_SECTION_MATCH && flow->kind == DPS_DATAPATH)
            count_unknown_parts(keys, dps_item_value(&keys->dissector, item));
        else if (in_match && flow->kind == DPS_OPENFLOW &&
                 (role == DPS_FLOW_ROLE_PACKETS || role == DPS_FLOW_ROLE_BYTES))
            count_odd_key(keys, item->pair.key, is_in_match);
        /* The earliest switches wrote the priority before the counters. */
        in_match |= item->section == DPS_SECTION_MATCH && role != DPS_FLOW_ROLE_PRIORITY;
    }
    const char *end = flow->text + flow->len;
    struct dps_slice rest = { end, strnlen(end, DPS_FARTHEST_COUNTER) };
    struct dps_slice counter = dps_find_late_counter(flow->kind, dps_slice_cut(&rest, '\n'));
    if (counter.len && !flow->has_packets)
        count_odd_key(keys, counter, is_after_actions);
}

static bool warn_of_odd_keys(const struct dps_dump *input, dps_warn_fn *warn)
{
    struct odd_keys keys = { 0 };
    DPS_EACH (flow, &input->flows) {
        if (flow->has_odd_keys)
            count_odd_keys(&keys, flow);
    }
    const char *place = dps_dump_place(input);
    for (const struct odd_key *odd = keys.at; odd < keys.at + keys.n; odd++)
        dps_warnf(warn, NULL, "%s:%u: '%.*s' %s (%s flow%s)", place, odd->first->line,
                  DPS_SLICE_ARGS(dps_slice_take(odd->key, LONGEST_QUOTATION)), odd->complaint,
                  dps_human_exact(odd->n_flows).text, dps_plural(odd->n_flows));
    const struct odd_key *more = &keys.at[MOST_KEYS_TOLD];
    if (more->n_flows)
        dps_warnf(warn, NULL, "%s: more such keys are in %s flow%s, the last on line %u", place,
                  dps_human_exact(more->n_flows).text, dps_plural(more->n_flows), more->last->line);
    bool ok = !keys.dissector.failed;
    dps_dissector_free(&keys.dissector);
    return ok;
}

bool dps_warn_of_flaws(const struct dps_dump *input, dps_warn_fn *warn)
{
    const char *place = dps_dump_place(input);
    const dps_damages *damages = &input->damages;
    for (size_t i = 0; i < DPS_MIN(damages->n, MOST_DAMAGES_TOLD); i++) {
        const struct dps_damage *damage = &damages->at[i];
        struct dps_slice shown = dps_slice_take(dps_slice_trim(damage->culprit), LONGEST_QUOTATION);
        dps_warnf(warn, NULL, "%s:%u: skipped a damaged flow: %s%s%.*s%s", place, damage->line,
                  damage->problem, shown.len ? ": " : "", (int)shown.len, shown.len ? shown.at : "",
                  damage->culprit.len > LONGEST_QUOTATION ? "..." : "");
    }
    if (damages->n > MOST_DAMAGES_TOLD)
        dps_warnf(warn, NULL, "%s: skipped %s more, the last on line %u", place,
                  dps_human_exact(damages->n - MOST_DAMAGES_TOLD).text,
                  damages->at[damages->n - 1].line);
    if (input->n_mentioned)
        dps_warnf(warn, NULL, "%s: left out %s flow%s in commands or remarks beside the dump",
                  place, dps_human_exact(input->n_mentioned).text, dps_plural(input->n_mentioned));
    return warn_of_odd_keys(input, warn);
}

void dps_warn_of_unknown_cookies(const char *place, size_t n_unknown, size_t n_cookies,
                                 dps_warn_fn *warn)
{
    if (n_unknown)
        dps_warnf(warn, NULL, "%.500s: %s of %s cookies %s not in the Southbound database%s", place,
                  dps_human_exact(n_unknown).text, dps_human_exact(n_cookies).text,
                  n_unknown == 1 ? "is" : "are",
                  n_unknown > n_cookies / 2 ? " (is it of the same deployment and time?)" : "");
}
