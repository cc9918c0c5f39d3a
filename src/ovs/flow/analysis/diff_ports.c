#include "ovs/flow/analysis/diff_ports.h"

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/groups.h"

/* The ports of one flow, in the order of its text. */
struct port_list {
    DPS_ARRAY(struct dps_port_ref) ports;
    bool failed;
};

/* How many pairs of flows show a name and a number for the same port. */
struct vote {
    uint32_t name, port; /* 'name' is an index of the result's numbers. */
    size_t count;
};

struct port_diff_job {
    struct dps_port_numbers *result;
    dps_flow_list flows; /* Those of both dumps that have ports. */
    const struct dps_dump *named;
    DPS_MAP(struct vote) votes; /* By name and port. */
    struct dps_dissector dissector;
    struct dps_buf scratch;
    struct port_list lists[2];
    bool failed;
};

static bool is_name(struct dps_port_ref port)
{
    return port.number & DPS_NAMED_PORT_BIT;
}

static uint64_t note_port(void *arg, struct dps_slice text, uint64_t port)
{
    struct port_list *list = arg;
    list->failed |= !dps_array_push(&list->ports, (struct dps_port_ref){ port, text });
    return port;
}

static uint64_t hide_port(void *arg, struct dps_slice text, uint64_t port)
{
    return 0;
}

static uint64_t number_port(void *arg, struct dps_slice text, uint64_t port)
{
    const struct dps_port_numbers *ports = arg;
    const uint32_t *number = port & DPS_NAMED_PORT_BIT ? dps_map_find(&ports->numbers, text) : NULL;
    return number && *number != DPS_NO_ID ? *number : port;
}

static void list_ports(struct port_diff_job *job, const struct dps_flow *flow,
                       struct port_list *list)
{
    const struct dps_port_reader reader = { note_port, list };
    list->ports.n = job->scratch.len = 0;
    dps_dissector_start(&job->dissector, flow);
    dps_put_match_key(&job->dissector, &reader, &job->scratch);
    dps_put_actions_key(&job->dissector, &reader, &job->scratch);
    job->failed |= list->failed || job->dissector.failed;
}

/* Lists the flows that match a port or output to one.  Returns whether any port has a name. */
static bool collect_flows(struct port_diff_job *job, const struct dps_dump *dump)
{
    bool has_names = false;
    DPS_EACH (flow, &dump->flows) {
        if (flow->kind != DPS_OPENFLOW || (!dps_slice_find(dps_flow_match(flow), "in_port") &&
                                           !dps_slice_find(dps_flow_actions(flow), "output")))
            continue;
        job->failed |= !dps_array_push(&job->flows, flow);
        list_ports(job, flow, &job->lists[0]);
        DPS_EACH (port, &job->lists[0].ports)
            has_names |= is_name(*port);
    }
    return has_names;
}

static void key_without_ports(const void *arg, struct dps_dissector *dissector, struct dps_buf *key)
{
    static const struct dps_port_reader reader = { hide_port };
    const struct dps_flow *flow = dissector->flow;
    const bool *with_cookie = arg;
    /* Each dump numbers its named tables in its own way. */
    const uint64_t head[] = { DPS_MIN(flow->table, DPS_FIRST_NAMED_TABLE), flow->priority,
                              *with_cookie ? flow->cookie : 0 };
    dps_buf_put_slice(key, DPS_BYTES_OF(head));
    dps_put_match_key(dissector, &reader, key);
    dps_put_actions_key(dissector, &reader, key);
}

static bool add_vote(struct port_diff_job *job, struct dps_port_ref name, struct dps_port_ref port)
{
    if (!is_name(name) || is_name(port))
        return true;
    const uint32_t *entry = dps_map_add(&job->result->numbers, name.text, DPS_NO_ID);
    if (!entry)
        return false;
    const uint32_t key[] = { (uint32_t)(entry - job->result->numbers.at), (uint32_t)port.number };
    struct vote *vote =
        dps_map_add(&job->votes, DPS_BYTES_OF(key), (struct vote){ key[0], key[1] });
    if (vote)
        vote->count++;
    return vote;
}

static int gather_votes(struct port_diff_job *job, bool with_cookie, struct dps_error *err)
{
    struct port_list *names = &job->lists[0], *numbers = &job->lists[1];
    struct dps_groups groups;
    int rc =
        dps_groups_make(&groups, job->flows.at, job->flows.n, key_without_ports, &with_cookie, err);
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_flow **flows = groups.list.at[i].flows;
        bool first_is_named = dps_dump_holds(job->named, flows[0]);
        if (groups.list.at[i].n_flows != 2 ||
            first_is_named == dps_dump_holds(job->named, flows[1]))
            continue;
        list_ports(job, flows[!first_is_named], names);
        list_ports(job, flows[first_is_named], numbers);
        for (size_t k = 0; !job->failed && k < DPS_MIN(names->ports.n, numbers->ports.n); k++)
            job->failed = !add_vote(job, names->ports.at[k], numbers->ports.at[k]);
    }
    dps_groups_free(&groups);
    return rc;
}

static int compare_votes(const void *left, const void *right)
{
    const struct vote *a = left, *b = right;
    return DPS_COMPARE(b->count, a->count)
               ?: DPS_COMPARE(a->name, b->name) ?: DPS_COMPARE(a->port, b->port);
}

/* Gives each name the number with the most votes, and each number to only one name, so that a flow
 * that disagrees with the others still shows as changed. */
static void elect(struct port_diff_job *job)
{
    struct dps_port_numbers *result = job->result;
    uint8_t taken[(UINT16_MAX + 1) / 8] = { 0 };
    dps_array_sort(&job->votes, compare_votes);
    DPS_EACH (vote, &job->votes) {
        if (result->numbers.at[vote->name] != DPS_NO_ID ||
            taken[vote->port / 8] >> vote->port % 8 & 1)
            continue;
        taken[vote->port / 8] |= 1U << vote->port % 8;
        result->numbers.at[vote->name] = vote->port;
        result->n_found++;
    }
}

int dps_port_numbers_find(struct dps_port_numbers *ports, const struct dps_dump *one,
                          const struct dps_dump *other, struct dps_error *err)
{
    *ports = (struct dps_port_numbers){ { number_port, ports } };
    struct port_diff_job job = { ports };
    bool one_has_names = collect_flows(&job, one);
    int rc = 0;
    if (one_has_names != collect_flows(&job, other)) {
        job.named = one_has_names ? one : other;
        /* Cookies tell more flows apart, but two dumps need not have the same. */
        rc = gather_votes(&job, false, err) ?: gather_votes(&job, true, err);
        elect(&job);
    }
    dps_array_free(&job.flows);
    dps_map_free(&job.votes);
    dps_dissector_free(&job.dissector);
    dps_buf_free(&job.scratch);
    dps_array_free(&job.lists[0].ports);
    dps_array_free(&job.lists[1].ports);
    return !rc && job.failed ? dps_no_memory(err) : rc;
}
