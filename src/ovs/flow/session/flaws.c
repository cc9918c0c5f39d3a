#include "ovs/flow/session/flaws.h"

#include "ovs/flow/parse/odd_keys.h"
#include "render/units.h"

#define MOST_DAMAGES_TOLD 50
#define MOST_KEYS_TOLD 20
#define LONGEST_QUOTATION 60

struct odd_key {
    enum dps_oddity oddity;
    struct dps_slice key;
    const struct dps_flow *first, *last;
    size_t n_flows;
};

struct odd_keys {
    struct dps_dissector dissector;
    struct odd_key at[MOST_KEYS_TOLD + 1]; /* The last stands for all further keys. */
    size_t n;
};

static void count_odd_key(void *arg, enum dps_oddity oddity, struct dps_slice key)
{
    struct odd_keys *keys = arg;
    struct odd_key *odd = keys->at, *end = keys->at + keys->n;
    while (odd < end && !(odd->oddity == oddity && dps_slice_equal(odd->key, key)))
        odd++;
    if (odd == end && keys->n < MOST_KEYS_TOLD)
        keys->at[keys->n++] = (struct odd_key){ oddity, key, .first = keys->dissector.flow };
    odd->n_flows += odd->last != keys->dissector.flow;
    odd->last = keys->dissector.flow;
}

static bool warn_of_odd_keys(const struct dps_dump *input, dps_warn_fn *warn)
{
    static const char *const complaints[] = {
        [DPS_UNKNOWN_KEY] = "is no key that a flow can match on, and is not taken as a field",
        [DPS_COUNTER_IN_MATCH] = "stands within the match, and is taken as the flow's counter",
        [DPS_COUNTER_AFTER_ACTIONS] = "stands after the actions, and is not counted",
    };
    struct odd_keys keys = { 0 };
    DPS_EACH (flow, &input->flows) {
        if (!flow->has_odd_keys)
            continue;
        dps_dissector_start(&keys.dissector, flow);
        dps_each_oddity(&keys.dissector, count_odd_key, &keys);
    }
    const char *place = dps_dump_place(input);
    for (const struct odd_key *odd = keys.at; odd < keys.at + keys.n; odd++)
        dps_warnf(warn, NULL, "%s:%u: '%.*s' %s (%s flow%s)", place, odd->first->line,
                  DPS_SLICE_ARGS(dps_slice_take(odd->key, LONGEST_QUOTATION)),
                  complaints[odd->oddity], dps_human_exact(odd->n_flows).text,
                  dps_plural(odd->n_flows));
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
        dps_warnf(warn, NULL, "%s: %s of %s cookies %s not in the Southbound database%s", place,
                  dps_human_exact(n_unknown).text, dps_human_exact(n_cookies).text,
                  n_unknown == 1 ? "is" : "are",
                  n_unknown > n_cookies / 2 ? " (is it of the same deployment and time?)" : "");
}
