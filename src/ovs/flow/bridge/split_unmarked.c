/* Finds where a dump begins that has no command, heading or header.  The flows themselves tell: a
 * table cannot hold a match twice, and a dump lists its tables in order. */
#include <math.h>

#include "ovs/flow/bridge/splitter.h"

static bool has_blanked_out_value(struct dps_slice match)
{
    return dps_slice_find(match, ".x") || dps_slice_find(match, ":x") ||
           dps_slice_chr(match, 'X') || dps_slice_chr(match, '*') || dps_slice_chr(match, '<');
}

/* Flows that a person has edited may look alike, though the switch tells them apart. */
static bool is_unedited(const struct dps_flow *flow)
{
    return flow->has_packets && !flow->has_odd_keys &&
           !has_blanked_out_value(dps_flow_match(flow)) &&
           (flow->kind == DPS_DATAPATH || !isnan(dps_flow_duration(flow)));
}

static struct dps_slice key_of(struct dps_splitter *splitter, const struct dps_flow *flow)
{
    struct dps_buf *key = &splitter->seen.key;
    const uint32_t head[] = { flow->table, flow->priority };
    dps_buf_clear(key);
    dps_buf_put_slice(key, DPS_BYTES_OF(head));
    dps_buf_put_slice(key, dps_flow_match(flow));
    splitter->failed |= key->failed;
    return dps_buf_slice(key);
}

static void see_flows(struct dps_splitter *splitter, const struct dps_flow *first,
                      const struct dps_flow *end)
{
    struct dps_seen_flows *seen = &splitter->seen;
    if (seen->first != first) {
        dps_map_free(&seen->flows);
        seen->first = seen->end = first;
    }
    for (; seen->end < end && !splitter->failed; seen->end++)
        splitter->failed |= !dps_map_add(&seen->flows, key_of(splitter, seen->end), seen->end);
}

static bool differ_in_age(const struct dps_flow *a, const struct dps_flow *b)
{
    return a->kind == DPS_OPENFLOW && fabs(dps_flow_duration(a) - dps_flow_duration(b)) > 0;
}

/* Whether the section has 'flow' already: from another moment, or as a copy that would add its
 * packets a second time. */
static bool is_repeat(struct dps_splitter *splitter, const struct dps_flow *flow)
{
    const struct dps_flow **seen = dps_map_find(&splitter->seen.flows, key_of(splitter, flow));
    return seen && is_unedited(flow) &&
           (flow->kind == DPS_DATAPATH || differ_in_age(flow, *seen) ||
            (flow->packets && dps_slice_equal(dps_flow_text(flow), dps_flow_text(*seen))));
}

/* Whether the flows on consecutive lines from 'start' on repeat those of their section.  Several
 * threads of a datapath may have a flow with one match, so there most flows must repeat. */
static bool paragraph_repeats(struct dps_splitter *splitter, const struct dps_flow *first,
                              const struct dps_flow *start, const char *end)
{
    const dps_flows *flows = &splitter->input->flows;
    const struct dps_flow *flow = start;
    size_t n_repeats = 0;
    see_flows(splitter, first, start);
    do {
        n_repeats += is_repeat(splitter, flow);
    } while (++flow < flows->at + flows->n && flow->text < end && flow->line <= flow[-1].line + 1);
    if (start->kind == DPS_OPENFLOW)
        return n_repeats;
    return n_repeats > 1 && n_repeats > (size_t)(flow - start) / 2;
}

/* Whether 'flow' is the first of its section once more: at another age, in the next round of a
 * loop, or as the start of a copy of the whole dump. */
static bool repeats_first(const struct dps_splitter *splitter, const struct dps_flow *first,
                          const struct dps_flow *flow)
{
    if (flow->table != first->table || flow->priority != first->priority ||
        !dps_slice_equal(dps_flow_match(flow), dps_flow_match(first)) || !is_unedited(flow))
        return false;
    if (differ_in_age(flow, first) || (flow->kind == DPS_DATAPATH && splitter->command.is_loop))
        return true;
    const dps_flows *flows = &splitter->input->flows;
    return flow + 1 < flows->at + flows->n &&
           !dps_slice_equal(dps_flow_text(first), dps_flow_text(first + 1)) &&
           dps_slice_equal(dps_flow_text(flow), dps_flow_text(first)) &&
           dps_slice_equal(dps_flow_text(flow + 1), dps_flow_text(first + 1));
}

bool dps_splitter_starts_dump(struct dps_splitter *splitter,
                              const struct dps_input_section *section, const struct dps_flow *flow,
                              const char *end)
{
    const struct dps_flow *first = section->first_flow;
    if (section->type == DPS_CALL_STATISTICS || section->type == DPS_CALL_ADD)
        return section->type == DPS_CALL_STATISTICS || flow->dumped;
    if (!first || !flow->dumped || section->has_threads)
        return false;
    if (flow->kind == DPS_OPENFLOW && !flow->names_table && flow->table < flow[-1].table &&
        !section->has_reply && !splitter->has_headings &&
        dps_dumps_several_bridges(&splitter->command))
        return true;
    /* The flows of a section are neighbours only if no lines with other labels are among them. */
    bool starts_paragraph = flow->line > flow[-1].line + 1 && splitter->streams.n == 1 &&
                            splitter->header_line <= flow[-1].line;
    return repeats_first(splitter, first, flow) ||
           (starts_paragraph && paragraph_repeats(splitter, first, flow, end));
}
