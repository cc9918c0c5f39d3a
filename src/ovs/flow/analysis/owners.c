#include "ovs/flow/analysis/owners.h"

/* Finds the next 'prefix' that a number follows, and goes past both. */
static bool next_number(struct dps_slice *rest, const char *prefix, uint64_t *number)
{
    const char *found = dps_slice_find(*rest, prefix);
    if (!found)
        return false;
    *rest = dps_slice_span(found + strlen(prefix), dps_slice_end(*rest));
    return dps_read_u64(dps_slice_cut(rest, ','), number);
}

static bool add_conjunction(struct dps_owners *owners, const struct dps_flow *flow)
{
    struct dps_slice match = dps_flow_match(flow);
    uint64_t key[] = { flow->table, flow->priority, 0 };
    if (!next_number(&match, "conj_id=", &key[2]))
        return true;
    uint32_t id = dps_intern(&owners->conjunctions, DPS_BYTES_OF(key));
    return id != DPS_NO_ID && (id < owners->conjunction_cookies.n ||
                               dps_array_push(&owners->conjunction_cookies, flow->cookie));
}

static void insert_stage(struct dps_stages *stages, const char *name)
{
    size_t at = 0;
    while (at < stages->n && strcmp(stages->names[at], name) > 0)
        at++;
    if (stages->n == DPS_COUNT(stages->names) ||
        (at < stages->n && !strcmp(stages->names[at], name)))
        return;
    for (size_t i = stages->n++; i > at; i--)
        stages->names[i] = stages->names[i - 1];
    stages->names[at] = name;
}

static bool add_stage(struct dps_owners *owners, const struct dps_dump *dump,
                      const struct dps_flow *flow)
{
    const char *name = dps_ovn_stage(owners->ovn, flow->cookie);
    if (!name)
        return true;
    struct dps_table_digits digits;
    uint32_t id = dps_intern(&owners->tables, dps_dump_table_name(dump, flow->table, &digits));
    if (id == DPS_NO_ID ||
        (id == owners->stages.n && !dps_array_push(&owners->stages, (struct dps_stages){ 0 })))
        return false;
    insert_stage(&owners->stages.at[id], name);
    return true;
}

/* A logical flow has one stage, so the first flow of its cookie is enough. */
static bool add_cookie(struct dps_owners *owners, struct dps_intern *seen,
                       const struct dps_dump *dump, const struct dps_flow *flow)
{
    uint32_t id = dps_intern(seen, DPS_BYTES_OF(flow->cookie));
    if (id != owners->n_cookies)
        return id != DPS_NO_ID;
    owners->n_cookies++;
    owners->n_unknown += !dps_ovn_find(owners->ovn, flow->cookie).n;
    return add_stage(owners, dump, flow);
}

int dps_owners_make(struct dps_owners *owners, const struct dps_ovn *ovn,
                    const struct dps_dump *dump, struct dps_error *err)
{
    *owners = (struct dps_owners){ ovn };
    struct dps_intern seen = { 0 };
    bool ok = true;
    DPS_EACH (flow, &dump->flows) {
        if (ok && flow->kind == DPS_OPENFLOW && flow->cookie)
            ok = add_cookie(owners, &seen, dump, flow) && add_conjunction(owners, flow);
    }
    dps_intern_free(&seen);
    /* Switches and ports go by their numbers, which another deployment uses for others. */
    static const struct dps_ovn empty;
    if (owners->n_cookies && owners->n_unknown == owners->n_cookies)
        owners->ovn = &empty;
    return ok ? 0 : dps_no_memory(err);
}

void dps_owners_free(struct dps_owners *owners)
{
    dps_intern_free(&owners->tables);
    dps_array_free(&owners->stages);
    dps_intern_free(&owners->conjunctions);
    dps_array_free(&owners->conjunction_cookies);
}

void dps_owners_each(const struct dps_owners *owners, const struct dps_flow *flow,
                     void (*visit)(void *arg, uint64_t cookie), void *arg)
{
    if (flow->cookie) {
        visit(arg, flow->cookie);
        return;
    }
    uint64_t key[] = { flow->table, flow->priority, 0 };
    for (struct dps_slice rest = dps_flow_actions(flow);
         next_number(&rest, "conjunction(", &key[2]);) {
        uint32_t id = dps_intern_find(&owners->conjunctions, DPS_BYTES_OF(key));
        if (id != DPS_NO_ID)
            visit(arg, owners->conjunction_cookies.at[id]);
    }
}

struct dps_stages dps_owners_stages(const struct dps_owners *owners, struct dps_slice table)
{
    uint32_t id = owners ? dps_intern_find(&owners->tables, table) : DPS_NO_ID;
    return id == DPS_NO_ID ? (struct dps_stages){ 0 } : owners->stages.at[id];
}

void dps_put_stages(struct dps_buf *buf, const struct dps_owners *owners, struct dps_slice table)
{
    struct dps_stages stages = dps_owners_stages(owners, table);
    for (size_t i = 0; i < stages.n; i++)
        dps_buf_printf(buf, "%s%s", i ? ", " : " (", stages.names[i]);
    dps_buf_puts(buf, stages.n ? ")" : "");
}

/* 0 unless the flow matches the whole field. */
static uint64_t matched_key(struct dps_dissector *dissector, const char *field)
{
    const struct dps_flow_item *item = dps_dissect_find(dissector, field);
    uint64_t key;
    return item && dps_read_u64(item->pair.value, &key) ? key : 0;
}

struct dps_flow_names dps_owners_names(const struct dps_owners *owners,
                                       struct dps_dissector *dissector)
{
    const struct dps_ovn *ovn = owners->ovn;
    uint64_t datapath = matched_key(dissector, "metadata"), in = matched_key(dissector, "reg14"),
             out = matched_key(dissector, "reg15");
    return (struct dps_flow_names){
        .stage = dps_ovn_stage(ovn, dissector->flow->cookie),
        .datapath = datapath ? dps_ovn_name(ovn, datapath, 0) : NULL,
        .in_port = in ? dps_ovn_name(ovn, datapath, in) : NULL,
        .out_port = out ? dps_ovn_name(ovn, datapath, out) : NULL,
    };
}
