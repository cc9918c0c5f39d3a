/* The summary of a profile as JSON. */
#include <math.h>

#include "render/json.h"
#include "view/profile/print.h"

/* The key of an interface's counter is its metric's name without the source. */
static const char *counter_key(size_t index)
{
    return strchr(dps_nic_counters[index], '.') + 1;
}

static void put_count(struct dps_buf *out, const char *key, double count)
{
    if (isnan(count))
        dps_json_null(out, key);
    else
        dps_json_u64(out, key, (uint64_t)(count + 0.5));
}

static void put_run(struct dps_buf *out, const struct dps_profile *profile)
{
    dps_json_names(out, "argv", &profile->command);
    dps_json_i64(out, "start_ns", profile->start_unix_ns);
    dps_json_i64(out, "duration_ns", profile->end_ns - profile->start_ns);
    put_count(out, "status", profile->ended ? (double)profile->status : NAN);
    put_count(out, "cpu_ns", profile->ended ? (double)profile->cpu_ns : NAN);
    put_count(out, "max_rss_bytes", profile->ended ? (double)profile->max_rss_bytes : NAN);
    dps_json_i64(out, "interval_ns", profile->interval_ns);
    dps_json_u64(out, "stacks", profile->functions.n_stacks);
    dps_json_open(out, "lost", '{');
    for (size_t i = 0; i < DPS_N_LOSSES; i++)
        dps_json_u64(out, dps_loss_names[i], profile->n_lost[i]);
    dps_json_u64(out, "ticks", profile->n_missed_ticks);
    dps_json_close(out, '}');
    dps_json_names(out, "warnings", &profile->warnings);
}

static void put_totals(struct dps_buf *out, const struct dps_profile *profile)
{
    dps_json_open(out, "interfaces", '{');
    DPS_EACH (interface, &profile->interfaces.list) {
        dps_json_open(out, interface->name, '{');
        for (size_t i = 0; i < DPS_NIC_COUNTERS; i++)
            put_count(out, counter_key(i), interface->counters[i].total);
        dps_json_bool(out, "reset",
                      interface->counters[DPS_RX_BYTES].n_resets ||
                          interface->counters[DPS_TX_BYTES].n_resets);
        dps_json_close(out, '}');
    }
    dps_json_close(out, '}');

    dps_json_open(out, "counters", '{');
    DPS_EACH (event, &profile->events.list) {
        dps_json_open(out, event->name, '{');
        put_count(out, "count", event->counters->ran ? event->counters->total : NAN);
        dps_json_bool(out, "scaled", event->counters->scaled);
        dps_json_bool(out, "reset", event->counters->n_resets);
        dps_json_close(out, '}');
    }
    dps_json_close(out, '}');
}

static void put_amount(struct dps_buf *out, const char *key, const struct dps_function *function,
                       const struct dps_counter_history *counter)
{
    struct dps_amount amount = dps_function_amount(function, counter);
    dps_json_open(out, key, '{');
    put_count(out, "least", amount.least);
    put_count(out, "estimate", amount.estimate);
    put_count(out, "most", amount.most);
    dps_json_close(out, '}');
}

static void put_meanwhile(struct dps_buf *out, const struct dps_profile *profile,
                          const struct dps_function *function)
{
    dps_json_open(out, "interfaces", '{');
    for (size_t i = 0; i < profile->n_busy_interfaces; i++) {
        const struct dps_counted_object *interface = &profile->interfaces.list.at[i];
        dps_json_open(out, interface->name, '{');
        for (size_t j = 0; j < DPS_NIC_COUNTERS; j++)
            put_amount(out, counter_key(j), function, &interface->counters[j]);
        dps_json_close(out, '}');
    }
    dps_json_close(out, '}');
    dps_json_open(out, "counters", '{');
    DPS_EACH (event, &profile->events.list)
        put_amount(out, event->name, function, event->counters);
    dps_json_close(out, '}');
}

static void put_called(struct dps_buf *out, const struct dps_profile *profile,
                       const struct dps_function *function)
{
    dps_json_u64(out, "calls", function->n_calls);
    dps_json_u64(out, "tail_calls", function->n_tail_calls);
    dps_json_i64(out, "total_ns", function->total_ns);
    dps_json_i64(out, "self_ns", function->self_ns);
    double n_seen = (double)(function->n_calls - dps_function_unseen(function));
    put_count(out, "min_ns", n_seen > 0 ? (double)function->shortest_ns : NAN);
    put_count(out, "mean_ns", n_seen > 0 ? (double)function->seen_ns / n_seen : NAN);
    put_count(out, "max_ns", n_seen > 0 ? (double)function->longest_ns : NAN);
    dps_json_open(out, "end_not_seen", '{');
    for (size_t i = 0; i < DPS_N_UNSEEN; i++)
        dps_json_u64(out, dps_unseen_names[i], function->n_unseen[i]);
    dps_json_close(out, '}');
    put_meanwhile(out, profile, function);
}

static void put_ranking(struct dps_buf *out, const char *key, const struct dps_profile *profile,
                        const dps_ranking *ranking)
{
    dps_json_open(out, key, '[');
    DPS_EACH (function, ranking) {
        dps_json_next_line(out);
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "name", (*function)->name);
        dps_json_u64(out, "stacks", (*function)->n_stacks);
        dps_json_u64(out, "self_stacks", (*function)->n_own_stacks);
        if (ranking == &profile->called)
            put_called(out, profile, *function);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

void dps_profile_put_json(struct dps_buf *out, const struct dps_profile *profile)
{
    dps_json_open(out, NULL, '{');
    put_run(out, profile);
    put_totals(out, profile);
    put_ranking(out, "instrumented", profile, &profile->called);
    put_ranking(out, "sampled", profile, &profile->sampled);
    dps_json_close(out, '}');
    dps_buf_putc(out, '\n');
}
