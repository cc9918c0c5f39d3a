#include "ovs/flow/analysis/owners.h"

#include "base/regex.h"
#include "ovs/flow/analysis/groups.h"
#include "ovs/flow/drop/ovn_flows.h"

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
    struct dps_stages *stages = dps_map_add(
        &owners->stages, dps_dump_table_name(dump, flow->table, &digits), (struct dps_stages){ 0 });
    if (stages)
        insert_stage(stages, name);
    return stages;
}

int dps_owners_make(struct dps_owners *owners, const struct dps_ovn *ovn,
                    const struct dps_dump *dump, struct dps_error *err)
{
    *owners = (struct dps_owners){ ovn };
    struct dps_intern seen = { 0 };
    bool failed = false;
    uint64_t last_cookie = 0;
    DPS_EACH (flow, &dump->flows) {
        if (flow->kind != DPS_OPENFLOW || !flow->cookie)
            continue;
        /* A logical flow has one stage, so the first flow of its cookie is enough. */
        if (flow->cookie != last_cookie &&
            dps_is_first_sight(&seen, DPS_BYTES_OF(flow->cookie), &failed)) {
            owners->n_unknown += !dps_ovn_find(ovn, flow->cookie).n;
            failed |= !add_stage(owners, dump, flow);
        }
        last_cookie = flow->cookie;
        failed |= !dps_conjunctions_add(&owners->conjunctions, flow);
    }
    owners->n_cookies = seen.keys.n;
    dps_intern_free(&seen);
    /* A database that has none of the cookies is of another deployment, where the same tunnel keys
     * mean other switches and ports. */
    static const struct dps_ovn empty;
    if (owners->n_cookies && owners->n_unknown == owners->n_cookies)
        owners->ovn = &empty;
    return failed ? dps_no_memory(err) : 0;
}

void dps_owners_free(struct dps_owners *owners)
{
    dps_map_free(&owners->stages);
    dps_conjunctions_free(&owners->conjunctions);
}

void dps_owners_find_cookies(const struct dps_owners *owners, const struct dps_flow *flow,
                             struct dps_clause_reader *reader)
{
    reader->targets.n = 0;
    if (flow->cookie)
        reader->decoder.failed |= !dps_array_push(&reader->targets, flow);
    else
        dps_clause_read(reader, &owners->conjunctions, flow);
}

struct owner_filter {
    const struct dps_owners *owners;
    struct dps_regex regex;
    DPS_MAP(bool) matches; /* By cookie. */
    struct dps_clause_reader reader;
    struct dps_buf text;
    int rc;
    struct dps_error *err;
};

static bool records_match(struct owner_filter *filter, uint64_t cookie)
{
    struct dps_buf *text = &filter->text;
    dps_buf_clear(text);
    dps_ovn_quote(filter->owners->ovn, cookie, text);
    for (size_t i = 0; i < text->len; i++)
        text->data[i] = (char)(text->data[i] ?: '\n');
    int found = text->len ? dps_regex_match(&filter->regex, dps_buf_slice(text), filter->err) : 0;
    if (found < 0 || text->failed)
        filter->rc = text->failed ? dps_no_memory(filter->err) : found;
    return found > 0;
}

static bool has_matching_owner(struct owner_filter *filter, const struct dps_flow *flow)
{
    dps_owners_find_cookies(filter->owners, flow, &filter->reader);
    if (filter->reader.decoder.failed)
        filter->rc = dps_no_memory(filter->err);
    DPS_EACH (target, &filter->reader.targets) {
        uint64_t cookie = (*target)->cookie;
        const bool *matches =
            dps_map_add(&filter->matches, DPS_BYTES_OF(cookie), records_match(filter, cookie));
        if (!matches)
            filter->rc = dps_no_memory(filter->err);
        else if (*matches)
            return true;
    }
    return false;
}

int dps_owners_select(const struct dps_owners *owners, struct dps_dump *dump, const char *regex,
                      struct dps_error *err)
{
    struct owner_filter filter = { .owners = owners, .err = err };
    filter.rc = dps_regex_compile(&filter.regex, regex, err);
    dps_array_keep(flow, &dump->selected, !filter.rc && has_matching_owner(&filter, *flow));
    dps_regex_free(&filter.regex);
    dps_map_free(&filter.matches);
    dps_clause_reader_free(&filter.reader);
    dps_buf_free(&filter.text);
    return filter.rc;
}

struct dps_stages dps_owners_stages(const struct dps_owners *owners, struct dps_slice table)
{
    const struct dps_stages *stages = owners ? dps_map_find(&owners->stages, table) : NULL;
    return stages ? *stages : (struct dps_stages){ 0 };
}

void dps_put_stages(struct dps_buf *buf, const struct dps_owners *owners, struct dps_slice table)
{
    struct dps_stages stages = dps_owners_stages(owners, table);
    for (size_t i = 0; i < stages.n; i++)
        dps_buf_printf(buf, "%s%s", i ? ", " : " (", stages.names[i]);
    dps_buf_puts(buf, stages.n ? ")" : "");
}

struct dps_flow_names dps_owners_names(const struct dps_owners *owners,
                                       struct dps_dissector *dissector)
{
    const struct dps_ovn *ovn = owners->ovn;
    struct dps_ovn_match match = dps_ovn_match_read(dissector->flow);
    uint64_t datapath = match.datapath, in = match.in_port, out = match.out_port;
    return (struct dps_flow_names){
        .stage = dps_ovn_stage(ovn, dissector->flow->cookie),
        .datapath = datapath ? dps_ovn_name(ovn, datapath, 0) : NULL,
        .in_port = in ? dps_ovn_name(ovn, datapath, in) : NULL,
        .out_port = out ? dps_ovn_name(ovn, datapath, out) : NULL,
    };
}
