#include "cli/flows/trace_query.h"

#include <stdio.h>

#include "ovs/flow/endpoint/endpoint.h"
#include "ovs/flow/explain/datapath_packet.h"
#include "ovs/flow/trace/packet_text.h"

#define QUOTES "'\""
#define LONGEST_NAME 1024

static bool is_no_blank(char c)
{
    return c != ' ' && c != '\t';
}

static bool is_in_value(char c)
{
    return is_no_blank(c) && !dps_is_one_of(c, QUOTES);
}

static bool is_in_name(char c)
{
    return is_in_value(c) && !dps_is_one_of(c, ",=");
}

static int add_state(struct cli_trace_reader *reader, struct dps_slice text, struct dps_error *err)
{
    struct dps_match_term term = { DPS_SLOT_CT_STATE, .mask = UINT64_MAX };
    int rc = dps_read_ct_state(text, &term.value, err);
    if (rc)
        dps_error_prefix(err, "--ct-next");
    return rc ?: dps_array_push(&reader->states, term) ? 0 : dps_no_memory(err);
}

/* A packet's own states replace those of the command line. */
static int settle_states(struct cli_trace_reader *reader, struct dps_error *err)
{
    const size_t n_common = reader->states.n ? 0 : reader->args->ct_next.n;
    int rc = 0;
    for (size_t i = 0; !rc && i < n_common; i++)
        rc = add_state(reader, dps_slice_of(reader->args->ct_next.at[i]), err);
    reader->ct_next.n = 0;
    DPS_EACH (state, &reader->states) {
        if (!rc && !dps_array_push(&reader->ct_next, (struct dps_terms){ state, 1 }))
            rc = dps_no_memory(err);
    }
    reader->query.ct_next = reader->ct_next.at;
    reader->query.n_ct_next = reader->ct_next.n;
    return rc;
}

/* As for ofproto/trace, the name of the bridge may precede the packet. */
static struct dps_bridge *take_bridge(const struct cli_trace_reader *reader, struct dps_slice *text)
{
    struct dps_slice rest = *text, word = dps_slice_cut_while(&rest, is_in_name);
    DPS_EACH (bridge, &reader->model->bridges) {
        if (bridge->name && dps_slice_is(word, bridge->name)) {
            *text = dps_slice_skip_any(rest, ", \t");
            return bridge;
        }
    }
    return NULL;
}

static int read_packet(struct cli_trace_reader *reader, struct dps_slice text,
                       struct dps_error *err)
{
    struct dps_trace_query *query = &reader->query;
    query->fills_ct_tuple = false;
    query->bridge = take_bridge(reader, &text) ?: reader->chosen;
    if (dps_is_datapath_packet(text))
        return dps_read_datapath_packet(query, reader->model, text, err);
    int rc = dps_read_packet(query, reader->model, text, err);
    if (rc == -EINVAL && !dps_slice_chr(text, '='))
        dps_error_remedy(err, "a packet is like in_port=1,tcp,nw_dst=10.0.0.2,tp_dst=22, or like "
                              "--from A --to B tcp:22");
    return rc;
}

static int read_ends(struct cli_trace_reader *reader, const char *from, const char *to,
                     struct dps_slice words, struct dps_error *err)
{
    struct dps_endpoint_query ends = { from, to, words, reader->ovn, reader->chosen };
    dps_buf_clear(&reader->made);
    int rc = dps_make_endpoint_packet(&ends, reader->model, &reader->made, &reader->notes, err);
    reader->query.bridge = ends.bridge;
    reader->query.fills_ct_tuple = true;
    return rc ?: dps_read_packet(&reader->query, reader->model, dps_buf_slice(&reader->made), err);
}

int cli_trace_read_arguments(struct cli_trace_reader *reader, struct dps_error *err)
{
    const struct cli_trace_args *args = reader->args;
    struct dps_slice words = dps_buf_slice(&args->packet);
    if (!args->from && !words.len)
        return dps_reject(err, -EINVAL, "trace needs a PACKET, --from and --to, or --packets");
    return settle_states(reader, err)
               ?: args->from ? read_ends(reader, args->from, args->to, words, err)
                             : read_packet(reader, words, err);
}

/* Takes the value of an option off the text that follows its name. */
static struct dps_slice take_value(struct dps_slice *text)
{
    *text = dps_slice_skip_any(*text, "= \t" QUOTES);
    struct dps_slice value = dps_slice_cut_while(text, is_in_value);
    *text = dps_slice_skip_any(*text, QUOTES);
    return value;
}

int cli_trace_read_line(struct cli_trace_reader *reader, struct dps_slice line,
                        struct dps_error *err)
{
    char from[LONGEST_NAME] = "", to[LONGEST_NAME] = "";
    if (dps_slice_find(line, "ofproto/trace "))
        dps_slice_cut_at(&line, "ofproto/trace ");
    reader->states.n = 0;
    dps_names_free(&reader->notes);
    dps_buf_clear(&reader->words);

    int rc = 0;
    while (!rc && (line = dps_slice_trim(line)).len) {
        if (!dps_slice_eat(&line, "--")) {
            dps_buf_put_slice(&reader->words, dps_slice_cut_while(&line, is_no_blank));
            dps_buf_putc(&reader->words, ' ');
            continue;
        }
        struct dps_slice name = dps_slice_cut_while(&line, is_in_name), value = take_value(&line);
        if (dps_slice_is(name, "ct-next"))
            rc = add_state(reader, value, err);
        else if (dps_word_in(name, "from to") && value.len < LONGEST_NAME)
            snprintf(dps_slice_is(name, "to") ? to : from, LONGEST_NAME, "%.*s",
                     DPS_SLICE_ARGS(value));
        else
            rc = dps_reject(err, -EINVAL,
                            "a line may have --from, --to and --ct-next, but not --%.*s",
                            DPS_SLICE_ARGS(dps_slice_take(name, 100)));
    }
    if (!rc && !*from != !*to)
        rc = dps_reject(err, -EINVAL, "--from and --to go together");
    if (rc || (rc = settle_states(reader, err)) || reader->words.failed)
        return rc ?: dps_no_memory(err);
    struct dps_slice words = dps_slice_trim(dps_buf_slice(&reader->words));
    return *from ? read_ends(reader, from, to, words, err) : read_packet(reader, words, err);
}

void cli_trace_reader_free(struct cli_trace_reader *reader)
{
    dps_names_free(&reader->notes);
    dps_array_free(&reader->states);
    dps_array_free(&reader->ct_next);
    dps_buf_free(&reader->words);
    dps_buf_free(&reader->made);
}
