#include "ovs/flow/analysis/diff_ports.h"

#include "ovs/flow/analysis/canonical_actions.h"
#include "ovs/flow/analysis/groups.h"

/* The ports of one flow, in the order of its text. */
struct sighting {
    DPS_ARRAY(struct dps_slice) ports;
    bool failed;
};

struct vote {
    uint32_t name, port;
    struct dps_slice number;
    size_t count;
};

struct port_diff_job {
    struct dps_port_numbers *result;
    dps_flow_list flows; /* Those of both dumps that have ports. */
    const struct dps_dump *named;
    struct dps_intern ballots; /* A name and a port; the id is an index of 'votes'. */
    DPS_ARRAY(struct vote) votes;
    struct dps_dissector dissector;
    struct dps_buf scratch;
    struct sighting sightings[2];
    bool failed;
};

static bool is_name(struct dps_slice text)
{
    uint64_t port;
    return !dps_read_port(text, &port);
}

static struct dps_slice note_port(void *arg, struct dps_slice text)
{
    struct sighting *sighting = arg;
    sighting->failed |= !dps_array_push(&sighting->ports, dps_unquote(text));
    return text;
}

static struct dps_slice hide_port(void *arg, struct dps_slice text)
{
    return DPS_SLICE("0");
}

static struct dps_slice number_port(void *arg, struct dps_slice text)
{
    const struct dps_port_numbers *ports = arg;
    uint32_t id = ports->n_found ? dps_intern_find(&ports->names, dps_unquote(text)) : DPS_NO_ID;
    return id != DPS_NO_ID && ports->numbers[id].len ? ports->numbers[id] : text;
}

static void sight(struct port_diff_job *job, const struct dps_flow *flow, struct sighting *sighting)
{
    const struct dps_port_reader reader = { note_port, sighting };
    sighting->ports.n = job->scratch.len = 0;
    dps_dissector_start(&job->dissector, flow);
    dps_put_match_key(&job->dissector, &reader, &job->scratch);
    dps_put_actions_key(&job->dissector, &reader, &job->scratch);
    job->failed |= sighting->failed || job->dissector.failed;
}

/* Lists the flows that match a port or output to one.  Returns whether any port has a name. */
static bool survey(struct port_diff_job *job, const struct dps_dump *dump)
{
    bool has_names = false;
    DPS_EACH (flow, &dump->flows) {
        if (flow->kind != DPS_OPENFLOW || (!dps_slice_find(dps_flow_match(flow), "in_port") &&
                                           !dps_slice_find(dps_flow_actions(flow), "output")))
            continue;
        job->failed |= !dps_array_push(&job->flows, flow);
        sight(job, flow, &job->sightings[0]);
        DPS_EACH (port, &job->sightings[0].ports)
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

static bool add_vote(struct port_diff_job *job, struct dps_slice name, struct dps_slice number)
{
    uint64_t port;
    if (!is_name(name) || !dps_read_u64(number, &port) || port > UINT16_MAX)
        return true;
    const uint32_t ballot[] = { dps_intern(&job->result->names, name), (uint32_t)port };
    uint32_t id = dps_intern(&job->ballots, DPS_BYTES_OF(ballot));
    if (ballot[0] == DPS_NO_ID || id == DPS_NO_ID)
        return false;
    if (id >= job->votes.n)
        return dps_array_push(&job->votes, (struct vote){ ballot[0], ballot[1], number, 1 });
    job->votes.at[id].count++;
    return true;
}

static int gather_votes(struct port_diff_job *job, bool with_cookie, struct dps_error *err)
{
    struct sighting *names = &job->sightings[0], *numbers = &job->sightings[1];
    struct dps_groups groups;
    int rc =
        dps_groups_make(&groups, job->flows.at, job->flows.n, key_without_ports, &with_cookie, err);
    for (size_t i = 0; !rc && i < groups.list.n; i++) {
        const struct dps_flow **flows = groups.list.at[i].flows;
        bool first_is_named = dps_dump_holds(job->named, flows[0]);
        if (groups.list.at[i].n_flows != 2 ||
            first_is_named == dps_dump_holds(job->named, flows[1]))
            continue;
        sight(job, flows[!first_is_named], names);
        sight(job, flows[first_is_named], numbers);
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

/* One name for one number, so that a flow that disagrees with the others still shows. */
static bool elect(struct port_diff_job *job)
{
    struct dps_port_numbers *result = job->result;
    result->numbers = calloc(result->names.keys.n + 1, sizeof *result->numbers);
    if (!result->numbers)
        return false;
    uint8_t taken[(UINT16_MAX + 1) / 8] = { 0 };
    dps_array_sort(&job->votes, compare_votes);
    DPS_EACH (vote, &job->votes) {
        if (result->numbers[vote->name].len || taken[vote->port / 8] >> vote->port % 8 & 1)
            continue;
        taken[vote->port / 8] |= 1U << vote->port % 8;
        result->numbers[vote->name] = vote->number;
        result->n_found++;
    }
    return true;
}

int dps_port_numbers_find(struct dps_port_numbers *ports, const struct dps_dump *one,
                          const struct dps_dump *other, struct dps_error *err)
{
    *ports = (struct dps_port_numbers){ { number_port, ports } };
    struct port_diff_job job = { ports };
    bool one_has_names = survey(&job, one);
    int rc = 0;
    if (one_has_names != survey(&job, other)) {
        job.named = one_has_names ? one : other;
        /* Cookies tell more flows apart, but two dumps need not have the same. */
        rc = gather_votes(&job, false, err) ?: gather_votes(&job, true, err);
        job.failed = job.failed || !elect(&job);
    }
    dps_array_free(&job.flows);
    dps_intern_free(&job.ballots);
    dps_array_free(&job.votes);
    dps_dissector_free(&job.dissector);
    dps_buf_free(&job.scratch);
    dps_array_free(&job.sightings[0].ports);
    dps_array_free(&job.sightings[1].ports);
    return !rc && job.failed ? dps_no_memory(err) : rc;
}

void dps_port_numbers_free(struct dps_port_numbers *ports)
{
    dps_intern_free(&ports->names);
    free(ports->numbers);
    ports->numbers = NULL;
}
