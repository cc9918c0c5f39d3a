/* Takes a dump through the steps of charging, and sums up. */
#include "ovs/flow/analysis/owners_charge.h"

#include "ovs/flow/analysis/owners_job.h"
#include "ovs/flow/drop/ovn_flows.h"
#include "render/units.h"

#define N_TABLES 256
#define MOST_SHARERS_NAMED 2

struct charger {
    struct dps_charge_job job;
    struct dps_conjunctions conjunctions;
    struct dps_clause_reader reader;
    bool checks_port_security[N_TABLES];
    struct dps_slice harmless_actions; /* The latest that have been found to fail no check. */
    bool *is_clause;                   /* By flow. */
    DPS_ARRAY(uint32_t) sharers;
};

/* The UUIDs of two records may start alike.  A logical flow's priority is that of its flows. */
static const struct dps_ovn_record *find_record(const struct dps_ovn *ovn,
                                                const struct dps_flow *flow)
{
    struct dps_ovn_records found = dps_ovn_find(ovn, flow->cookie);
    if (found.n <= 1)
        return found.at;
    const struct dps_ovn_record *logical = NULL, *other = NULL;
    size_t n_logical = 0, n_others = 0;
    DPS_EACH (record, &found) {
        if (!dps_record_is(record, "Logical_Flow")) {
            other = record;
            n_others++;
        } else if (dps_ovn_integer(record, "priority") == flow->priority) {
            logical = record;
            n_logical++;
        }
    }
    return n_logical == 1 ? logical : !n_logical && n_others == 1 ? other : NULL;
}

static struct dps_flow_batch new_batch(struct dps_charge_job *job, const struct dps_flow *flow)
{
    struct dps_flow_batch batch = { flow, job->ovn ? find_record(job->ovn, flow) : NULL };
    if (dps_record_is(batch.record, "Logical_Flow")) {
        batch.stage = dps_record_id(batch.record, "stage-name");
        dps_survey_logical_batch(job, &batch);
    } else if (dps_record_is(batch.record, "Load_Balancer")) {
        uint32_t hint = dps_hint_for(batch.record);
        job->failed |= !dps_map_add(&job->balancers, DPS_BYTES_OF(hint), batch.record);
    }
    return batch;
}

/* The numbers of tables change from release to release, but a table of port security has flows that
 * do nothing but fail the check. */
static void look_for_port_security(struct charger *charger, const struct dps_flow *flow)
{
    const struct dps_slice text = dps_flow_actions(flow);
    if (flow->table >= N_TABLES || charger->checks_port_security[flow->table] ||
        dps_slice_chr(text, ',') || dps_slice_equal(text, charger->harmless_actions))
        return;
    struct dps_action_decoder *decoder = &charger->reader.decoder;
    dps_arena_clear(&decoder->arena);
    struct dps_actions actions = dps_decode_actions(decoder, flow);
    charger->checks_port_security[flow->table] =
        actions.n == 1 && actions.at->type == DPS_ACTION_SET && !actions.at->is_garbled &&
        dps_ovn_marks_of_write(actions.at->set.bits) & DPS_OVN_FAILS_PORT_SECURITY;
    if (!charger->checks_port_security[flow->table])
        charger->harmless_actions = text;
}

/* NULL if memory ran out. */
static const struct dps_flow_batch *batch_of(struct dps_charge_job *job,
                                             const struct dps_flow *flow)
{
    const struct dps_flow_batch *batch =
        job->ovn ? dps_map_find(&job->batches, DPS_BYTES_OF(flow->cookie)) : NULL;
    if (batch)
        return batch;
    size_t n_records = job->ovn ? dps_ovn_find(job->ovn, flow->cookie).n : 0;
    const uint64_t key[] = { flow->cookie,
                             (uint64_t)flow->table << 16 | (n_records ? flow->priority : 0) };
    return dps_map_add(&job->batches, n_records == 1 ? DPS_BYTES_OF(*key) : DPS_BYTES_OF(key),
                       new_batch(job, flow));
}

/* Leaves the index of each flow's batch where that of its owner will be. */
static void make_batches(struct charger *charger)
{
    struct dps_charge_job *job = &charger->job;
    for (size_t i = 0; i < job->dump->flows.n && !job->failed; i++) {
        const struct dps_flow *flow = &job->dump->flows.at[i];
        const struct dps_flow_batch *batch = batch_of(job, flow);
        job->failed |= !batch || (!job->ovn && !dps_conjunctions_add(&charger->conjunctions, flow));
        if (!batch)
            return;
        job->charges->owner_ids[i] = (uint32_t)(batch - job->batches.at);
        if (batch->record && !batch->stage)
            look_for_port_security(charger, flow);
    }
}

static void settle_batch(struct dps_charge_job *job, struct dps_flow_batch *batch)
{
    if (batch->stage)
        dps_settle_logical_batch(job, batch);
    else if (batch->record)
        batch->owner = dps_add_physical_owner(job, batch);
    else if (batch->first->cookie)
        batch->owner = dps_add_unknown_owner(job, batch->first);
    else
        batch->method = DPS_CHARGE_NO_COOKIE;
}

static uint32_t charge_to_port(struct charger *charger, struct dps_flow_batch *batch,
                               const struct dps_flow *flow)
{
    if (flow->table >= N_TABLES || !charger->checks_port_security[flow->table])
        return batch->owner;
    if (!batch->security_owner)
        batch->security_owner = dps_add_security_owner(&charger->job, batch->owner);
    return batch->security_owner;
}

static const struct dps_conjunctions *conjunctions_of(const struct charger *charger)
{
    return charger->job.ovn ? &charger->job.owners->conjunctions : &charger->conjunctions;
}

/* The clauses without a cookie wait for the owners of their conjunctions, as DPS_NO_ID. */
static void charge_flows(struct charger *charger)
{
    struct dps_charge_job *job = &charger->job;
    for (size_t i = 0; i < job->dump->flows.n; i++) {
        const struct dps_flow *flow = &job->dump->flows.at[i];
        uint32_t *id = &job->charges->owner_ids[i];
        struct dps_flow_batch *batch = &job->batches.at[*id];
        charger->is_clause[i] = dps_clause_read(&charger->reader, conjunctions_of(charger), flow);
        if (batch->method == DPS_CHARGE_TO_OWNER)
            *id = batch->owner;
        else if (batch->method == DPS_CHARGE_TO_PORT)
            *id = charge_to_port(charger, batch, flow);
        else if (batch->method != DPS_CHARGE_NO_COOKIE)
            *id = dps_charge_logical_flow(job, batch, flow);
        else
            *id = charger->is_clause[i] ? DPS_NO_ID : dps_charge_without_cookie(job, flow);
    }
}

static int compare_ids(const void *left, const void *right)
{
    return DPS_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* The owner of the clauses that exactly the charger's sharers have in common. */
static uint32_t add_shared_owner(struct charger *charger)
{
    struct dps_charge_job *job = &charger->job;
    const uint32_t *ids = charger->sharers.at;
    size_t n = charger->sharers.n, n_before = job->charges->owners.n;
    dps_buf_puts(&job->key, "clauses shared by");
    dps_buf_add(&job->key, ids, n * sizeof *ids);
    uint32_t id = dps_add_owner(job, job->charges->owners.at[*ids].kind);
    if (job->charges->owners.n == n_before)
        return id;

    dps_buf_puts(&job->name, "clauses shared by ");
    for (size_t i = 0; i < MOST_SHARERS_NAMED; i++) {
        dps_buf_puts(&job->name, !i ? "" : i + 1 == n ? " and " : ", ");
        dps_put_owner_briefly(&job->name, &job->charges->owners.at[ids[i]]);
    }
    dps_put_more(&job->name, n, MOST_SHARERS_NAMED);
    struct dps_slice name = dps_buf_slice(&job->name);
    struct dps_owner *owner = &job->charges->owners.at[id];
    uint32_t *copy = dps_arena_alloc(&job->charges->arena, n * sizeof *ids);
    owner->name = dps_slices_join(&job->charges->arena, &name, 1).at;
    owner->sharers.at = copy ? memcpy(copy, ids, n * sizeof *ids) : NULL;
    owner->sharers.n = copy ? n : 0;
    job->failed |= !copy || !owner->name || job->name.failed;
    job->name.len = 0;
    return id;
}

static uint32_t charge_clause(struct charger *charger, const struct dps_flow *flow)
{
    struct dps_charge_job *job = &charger->job;
    dps_clause_read(&charger->reader, conjunctions_of(charger), flow);
    charger->sharers.n = 0;
    DPS_EACH (target, &charger->reader.targets) {
        size_t index = (size_t)(*target - job->dump->flows.at);
        job->failed |= !charger->is_clause[index] &&
                       !dps_array_push(&charger->sharers, job->charges->owner_ids[index]);
    }
    dps_array_sort(&charger->sharers, compare_ids);
    uint32_t last = DPS_NO_ID;
    dps_array_keep(id, &charger->sharers, *id != last && (last = *id, true));
    if (!charger->sharers.n)
        return dps_add_unknown_owner(job, flow);
    return charger->sharers.n == 1 ? *charger->sharers.at : add_shared_owner(charger);
}

static int compare_owners(const void *left, const void *right)
{
    const struct dps_owner *a = *(const struct dps_owner *const *)left;
    const struct dps_owner *b = *(const struct dps_owner *const *)right;
    return DPS_COMPARE(b->totals.n_flows, a->totals.n_flows)
               ?: DPS_COMPARE(b->totals.packets, a->totals.packets) ?: DPS_COMPARE(a, b);
}

static void sum_up(struct charger *charger)
{
    struct dps_charge_job *job = &charger->job;
    struct dps_charges *charges = job->charges;
    DPS_EACH (flow, &job->dump->selected) {
        size_t index = (size_t)(*flow - job->dump->flows.at);
        struct dps_owner *owner = &charges->owners.at[charges->owner_ids[index]];
        dps_flow_totals_add(&owner->totals, *flow);
        owner->n_clauses += charger->is_clause[index];
    }
    DPS_EACH (owner, &charges->owners) {
        if (owner->is_in_several)
            owner->datapath_key = 0;
        owner->datapath =
            owner->datapath_key ? dps_ovn_name(job->ovn, owner->datapath_key, 0) : NULL;
        if (!owner->totals.n_flows)
            continue;
        DPS_EACH (id, &owner->sharers)
            charges->owners.at[*id].n_shared += owner->totals.n_flows;
        struct dps_owner_kind_sum *sum = &charges->kinds[owner->kind];
        dps_flow_totals_merge(&sum->totals, &owner->totals);
        sum->n_owners += !owner->sharers.n;
        sum->n_clauses += owner->n_clauses;
        dps_flow_totals_merge(&charges->totals, &owner->totals);
        charges->n_clauses += owner->n_clauses;
        job->failed |= !dps_array_push(&charges->ranking, owner);
    }
    dps_array_sort(&charges->ranking, compare_owners);
}

static void charge(struct charger *charger)
{
    struct dps_charge_job *job = &charger->job;
    /* This is the owner that a lack of memory falls back on. */
    dps_add_owner(job, DPS_OWNER_UNKNOWN);
    make_batches(charger);
    if (job->failed)
        return;
    DPS_EACH (batch, &job->batches)
        settle_batch(job, batch);
    if (job->failed)
        return;
    charge_flows(charger);
    for (size_t i = 0; i < job->dump->flows.n; i++) {
        if (job->charges->owner_ids[i] == DPS_NO_ID)
            job->charges->owner_ids[i] = charge_clause(charger, &job->dump->flows.at[i]);
    }
    if (!job->failed)
        sum_up(charger);
}

int dps_charges_make(struct dps_charges *charges, const struct dps_dump *dump,
                     const struct dps_owners *owners, struct dps_error *err)
{
    *charges = (struct dps_charges){ .owner_ids = calloc(dump->flows.n + 1, sizeof(uint32_t)) };
    for (enum dps_owner_kind kind = 0; kind < DPS_N_OWNER_KINDS; kind++)
        charges->kinds[kind].kind = kind;
    bool is_ovn = owners && owners->n_unknown < owners->n_cookies;
    struct charger charger = { { charges, dump, is_ovn ? owners->ovn : NULL, owners },
                               .is_clause = calloc(dump->flows.n + 1, sizeof(bool)) };
    struct dps_charge_job *job = &charger.job;
    job->failed = !charges->owner_ids || !charger.is_clause;
    if (!job->failed)
        charge(&charger);
    if (!is_ovn)
        charges->lack = owners ? DPS_LACKS_COOKIES : DPS_LACKS_SOUTHBOUND;
    else if (job->evidence.n && !job->n_explained_hints)
        charges->lack = DPS_LACKS_NORTHBOUND;

    bool failed = job->failed || charger.reader.decoder.failed;
    dps_map_free(&job->batches);
    dps_map_free(&job->evidence);
    dps_map_free(&job->hint_owners);
    dps_map_free(&job->address_owners);
    dps_map_free(&job->local_rules);
    dps_map_free(&job->balancers);
    dps_intern_free(&job->redirect_ports);
    dps_buf_free(&job->key);
    dps_buf_free(&job->name);
    dps_buf_free(&job->rule);
    dps_conjunctions_free(&charger.conjunctions);
    dps_clause_reader_free(&charger.reader);
    dps_array_free(&charger.sharers);
    free(charger.is_clause);
    return failed ? dps_no_memory(err) : 0;
}

void dps_charges_free(struct dps_charges *charges)
{
    dps_map_free(&charges->owners);
    dps_array_free(&charges->ranking);
    dps_arena_free(&charges->arena);
    free(charges->owner_ids);
}

static int compare_kinds(const void *left, const void *right)
{
    const struct dps_owner_kind_sum *a = left, *b = right;
    return DPS_COMPARE(b->totals.n_flows, a->totals.n_flows) ?: DPS_COMPARE(a->kind, b->kind);
}

size_t dps_rank_owner_kinds(struct dps_owner_kind_sum kinds[DPS_N_OWNER_KINDS])
{
    qsort(kinds, DPS_N_OWNER_KINDS, sizeof *kinds, compare_kinds);
    size_t n = 0;
    while (n < DPS_N_OWNER_KINDS && kinds[n].totals.n_flows)
        n++;
    return n;
}
