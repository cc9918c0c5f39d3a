#include "analysis/route/faults.h"

#include <math.h>

/* An address stands out if it is one of few, or has a large share of the fault's packets. */
#define FEW_ADDRESSES 8
#define LARGE_SHARE 0.2

/* The packets of a fault, or of one of its addresses. */
struct fault_tally {
    double packets;
    size_t n_addresses;
    struct dps_route_fault finding;
    bool is_listed; /* The address is in a finding's list. */
};

struct sorted_flow {
    struct dps_lost_flow *flow;
    const char *address;
    size_t of_fault, of_address, of_finding; /* Indexes of tallies. */
};

struct fault_sorting {
    DPS_MAP(struct fault_tally) tallies;
    DPS_ARRAY(struct sorted_flow) flows;
};

/* Returns the index of the tally, or SIZE_MAX if memory ran out. */
static size_t tally(struct fault_sorting *sorting, struct dps_buf *key, double packets)
{
    struct fault_tally *found =
        key->failed ? NULL
                    : dps_map_add(&sorting->tallies, dps_buf_slice(key), (struct fault_tally){ 0 });
    if (!found)
        return SIZE_MAX;
    found->packets += packets;
    return (size_t)(found - sorting->tallies.at);
}

static bool sort_flow(struct fault_sorting *sorting, struct dps_lost_flow *flow,
                      const char *address, struct dps_buf *key)
{
    dps_buf_putc(key, '\0');
    struct sorted_flow sorted = { flow, address, tally(sorting, key, flow->packets) };
    size_t n_before = sorting->tallies.n;
    sorted.of_address = sorted.of_fault;
    if (address && *address) {
        dps_buf_puts(key, address);
        sorted.of_address = tally(sorting, key, flow->packets);
    }
    if (sorted.of_fault == SIZE_MAX || sorted.of_address == SIZE_MAX)
        return false;
    sorting->tallies.at[sorted.of_fault].n_addresses += sorting->tallies.n - n_before;
    return dps_array_push(&sorting->flows, sorted);
}

static void add_to_finding(struct fault_sorting *sorting, struct sorted_flow *sorted,
                           const dps_route_answers *answers)
{
    struct fault_tally *all = &sorting->tallies.at[sorted->of_fault];
    struct fault_tally *own = &sorting->tallies.at[sorted->of_address];
    bool stands_out =
        all->n_addresses <= FEW_ADDRESSES || own->packets > LARGE_SHARE * all->packets;
    sorted->of_finding = stands_out ? sorted->of_address : sorted->of_fault;

    struct dps_route_fault *fault = &sorting->tallies.at[sorted->of_finding].finding;
    if (!fault->flow)
        *fault = (struct dps_route_fault){ sorted->flow, answers, NAN };
    if (!*fault->flow->destination && *sorted->flow->destination)
        fault->flow = sorted->flow;
    fault->largest_bytes = fmax(fault->largest_bytes, sorted->flow->largest_bytes);
    fault->has_others |= sorted->address && !*sorted->address;
    if (own != all && !own->is_listed && fault->n_addresses++ < DPS_FAULT_ADDRESSES)
        fault->addresses[fault->n_addresses - 1] = sorted->address;
    own->is_listed = true;
}

static void explain_kind(struct dps_loss_case *loss, const struct dps_fault_kind *kind)
{
    struct fault_sorting sorting = { 0 };
    dps_route_answers answers = { 0 };
    struct dps_buf key = { 0 };
    DPS_EACH (flow, &loss->flows) {
        if (flow->is_claimed || !kind->is(loss, flow))
            continue;
        if (!sorting.flows.n && !answers.n)
            answers = dps_route_answers_of(loss);
        dps_buf_clear(&key);
        const char *address = kind->identify(loss, flow, &answers, &key);
        loss->analyzer->findings->failed |= !sort_flow(&sorting, flow, address, &key);
    }
    DPS_EACH (sorted, &sorting.flows)
        add_to_finding(&sorting, sorted, &answers);
    for (size_t i = 0; i < sorting.tallies.n; i++) {
        if (!sorting.tallies.at[i].finding.flow)
            continue;
        DPS_EACH (sorted, &sorting.flows) {
            if (sorted->of_finding == i)
                dps_case_claim_flow(loss, sorted->flow);
        }
        dps_case_report(loss, kind->tell(loss, &sorting.tallies.at[i].finding));
    }
    dps_buf_free(&key);
    dps_array_free(&answers);
    dps_array_free(&sorting.flows);
    dps_map_free(&sorting.tallies);
}

void dps_faults_explain(struct dps_loss_case *loss, const struct dps_fault_kind *kinds,
                        size_t n_kinds)
{
    for (size_t i = 0; loss->netns && i < n_kinds; i++)
        explain_kind(loss, &kinds[i]);
}

void dps_fault_put_addresses(struct dps_buf *out, const struct dps_route_fault *fault,
                             const char *unknown)
{
    size_t n_shown = DPS_MIN(fault->n_addresses, (size_t)DPS_FAULT_ADDRESSES);
    for (size_t i = 0; i < n_shown; i++)
        dps_buf_printf(out, "%s%s", i ? ", " : "", fault->addresses[i]);
    if (!n_shown)
        dps_buf_puts(out, unknown);
    else if (fault->has_others)
        dps_buf_puts(out, " and others");
    else
        dps_put_more(out, fault->n_addresses, n_shown);
}

void dps_fault_name_addresses(struct dps_facts *whose, const struct dps_route_fault *fault)
{
    if (dps_fault_address(fault))
        dps_facts_text(whose, "address", dps_fault_address(fault));
    else
        dps_facts_texts(whose, "addresses", fault->addresses,
                        DPS_MIN(fault->n_addresses, (size_t)DPS_FAULT_ADDRESSES));
}
