#include "cli/flows/odd_keys.h"

#include "cli/flows/flows.h"
#include "ovs/flow/parse/odd_keys.h"
#include "render/units.h"

#define MOST_KEYS_TOLD 20
#define LONGEST_KEY_TOLD 60

struct odd_key {
    enum dps_oddity oddity;
    struct dps_slice key;
    const struct dps_flow *first, *last;
    size_t n_flows;
};

struct odd_key_counts {
    struct dps_dissector dissector;
    struct odd_key keys[MOST_KEYS_TOLD];
    size_t n_keys;
    struct odd_key untold; /* All beyond those. */
};

static void count(void *arg, enum dps_oddity oddity, struct dps_slice key)
{
    struct odd_key_counts *tally = arg;
    size_t i = 0;
    while (i < tally->n_keys &&
           !(tally->keys[i].oddity == oddity && dps_slice_equal(tally->keys[i].key, key)))
        i++;
    if (i == tally->n_keys && i < MOST_KEYS_TOLD)
        tally->keys[tally->n_keys++] = (struct odd_key){ oddity, key, tally->dissector.flow };
    struct odd_key *odd = i < MOST_KEYS_TOLD ? &tally->keys[i] : &tally->untold;
    odd->n_flows += odd->last != tally->dissector.flow;
    odd->last = tally->dissector.flow;
}

bool cli_flows_tell_odd_keys(const struct dps_dump *dump)
{
    static const char *const complaints[] = {
        [DPS_UNKNOWN_KEY] = "is no key that a flow can match on, and is not taken as a field",
        [DPS_COUNTER_IN_MATCH] = "stands within the match, and is taken as the flow's counter",
        [DPS_COUNTER_AFTER_ACTIONS] = "stands after the actions, and is not counted",
    };
    struct odd_key_counts tally = { 0 };
    DPS_EACH (flow, &dump->flows) {
        if (!flow->has_odd_keys)
            continue;
        dps_dissector_start(&tally.dissector, flow);
        dps_each_oddity(&tally.dissector, count, &tally);
    }
    const char *place = dps_dump_place(dump);
    for (const struct odd_key *odd = tally.keys; odd < tally.keys + tally.n_keys; odd++)
        cli_say("%s:%u: '%.*s' %s (%s flow%s)", place, odd->first->line,
                DPS_SLICE_ARGS(dps_slice_take(odd->key, LONGEST_KEY_TOLD)), complaints[odd->oddity],
                dps_human_exact(odd->n_flows).text, dps_plural(odd->n_flows));
    if (tally.untold.n_flows)
        cli_say("%s: more such keys are in %s flow%s, the last on line %u", place,
                dps_human_exact(tally.untold.n_flows).text, dps_plural(tally.untold.n_flows),
                tally.untold.last->line);
    bool ok = !tally.dissector.failed;
    dps_dissector_free(&tally.dissector);
    return ok;
}
