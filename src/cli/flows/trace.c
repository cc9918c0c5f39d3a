/* The view "trace": follows one packet, or each of a file, through a model of the switch. */
#include "ovs/flow/view/trace.h"

#include "base/ascii_punct.h"
#include "cli/flows/run.h"
#include "cli/same_file.h"
#include "ovs/flow/endpoint/endpoint.h"
#include "ovs/flow/explain/datapath_packet.h"
#include "ovs/flow/trace/notes.h"
#include "ovs/flow/trace/packet_text.h"

#define CT_NEXT "--ct-next"

struct trace_run {
    struct cli_flows_run *run;
    struct dps_switch model;
    struct dps_bridge *chosen; /* By --bridge, or NULL. */
    struct dps_trace_query query;
    struct dps_trace trace;
    struct dps_trace_view view;
    struct dps_buf packet_text;
    dps_names notes;

    DPS_ARRAY(struct dps_match_term) states;
    DPS_ARRAY(struct dps_terms) ct_next; /* Each is one of 'states'. */
};

static int choose_bridge(struct trace_run *job, const char *name, struct dps_error *err)
{
    size_t n_found = 0;
    struct dps_buf names = { 0 };
    DPS_EACH (bridge, &job->model.bridges) {
        const char *label = bridge->dump->label ?: bridge->name;
        dps_buf_printf(&names, "%s%s", names.len ? ", " : "", label ?: "a bridge without a name");
        if ((label && !strcmp(label, name)) || (bridge->name && !strcmp(bridge->name, name))) {
            job->chosen = bridge;
            n_found++;
        }
    }
    if (n_found != 1)
        dps_reject(err, -ENOENT, "there is %s bridge '%.100s': the input has %.500s",
                   n_found ? "more than one" : "no", name, dps_buf_str(&names));
    dps_buf_free(&names);
    return n_found == 1 ? 0 : -ENOENT;
}

static int add_state(struct trace_run *job, struct dps_slice text, struct dps_error *err)
{
    struct dps_match_term term = { DPS_SLOT_CT_STATE, .mask = UINT64_MAX };
    int rc = dps_read_ct_state(text, &term.value, err);
    if (rc)
        dps_error_prefix(err, CT_NEXT);
    return rc ?: dps_array_push(&job->states, term) ? 0 : dps_no_memory(err);
}

/* A packet's own states, which follow it as they would on the command line, replace the options'.
 */
static int read_states(struct trace_run *job, struct dps_slice own, struct dps_error *err)
{
    const dps_names *common = &job->run->args.trace.ct_next;
    int rc = 0;
    job->states.n = job->ct_next.n = 0;
    for (size_t i = 0; !rc && !own.len && i < common->n; i++)
        rc = add_state(job, dps_slice_of(common->at[i]), err);
    while (!rc && own.len) {
        struct dps_slice state = dps_slice_skip_any(dps_slice_cut_at(&own, CT_NEXT), "= \t'\"");
        rc = add_state(job, dps_slice_strip_right(state, " \t'\""), err);
    }
    for (size_t i = 0; !rc && i < job->states.n; i++)
        rc = dps_array_push(&job->ct_next, (struct dps_terms){ &job->states.at[i], 1 })
                 ? 0
                 : dps_no_memory(err);
    job->query.ct_next = job->ct_next.at;
    job->query.n_ct_next = job->ct_next.n;
    return rc;
}

static int read_query(struct trace_run *job, struct dps_slice text, struct dps_error *err)
{
    struct dps_slice packet = dps_slice_cut_at(&text, CT_NEXT);
    job->query.bridge = job->chosen;
    return read_states(job, text, err)
               ?: (dps_is_datapath_packet(packet) ? dps_read_datapath_packet : dps_read_packet)(
                      &job->query, &job->model, packet, err);
}

/* Reads the packet that the command line gives, as such or by its two ends. */
static int read_own_query(struct trace_run *job, struct dps_error *err)
{
    const struct cli_trace_args *args = &job->run->args.trace;
    if (!args->from && !args->packet.len) {
        dps_reject(err, -EINVAL, "trace needs a PACKET, --from and --to, or --packets");
        return -EINVAL;
    }
    if (!args->from)
        return read_query(job, dps_buf_slice(&args->packet), err);
    struct dps_endpoint_query ends = { args->from, args->to, dps_buf_slice(&args->packet),
                                       job->view.ovn, job->chosen };
    struct dps_buf packet = { 0 };
    int rc = dps_make_endpoint_packet(&ends, &job->model, &packet, &job->notes, err);
    job->chosen = ends.bridge;
    rc = rc ?: read_query(job, dps_buf_slice(&packet), err);
    dps_buf_free(&packet);
    return rc;
}

static int trace_one(struct trace_run *job, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &job->run->args;
    job->query.wants_changes = !args->json;
    int rc = read_own_query(job, err);
    job->run->is_misused = rc == -EINVAL;
    if (rc || (rc = dps_trace_run(&job->trace, &job->model, &job->query, err)))
        return rc;
    if (!dps_note_trace(&job->notes, &job->trace, &job->query, job->view.ovn, job->run->conntrack))
        return dps_no_memory(err);
    dps_put_packet(&job->packet_text, job->query.bridge, &job->query.packet);
    job->view.packet = dps_buf_str(&job->packet_text);
    if (args->json) {
        dps_put_trace_json(&job->view, &out->buf);
        dps_buf_putc(&out->buf, '\n');
    } else {
        (args->html ? dps_write_trace_page : dps_write_trace)(&job->view, out);
    }
    return job->packet_text.failed ? dps_no_memory(err) : 0;
}

/* With 'out' NULL, this only checks the lines, so that a bad one leaves no partial result. */
static int trace_lines(struct trace_run *job, struct dps_slice text, const char *place,
                       struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    for (size_t number = 1; !rc && text.len; number++) {
        struct dps_slice line = dps_slice_cut(&text, '\n');
        line = dps_slice_trim(dps_slice_strip_right(dps_slice_cut(&line, '#'), "\r"));
        if (!line.len)
            continue;
        if ((rc = read_query(job, line, err))) {
            dps_buf_clear(&job->packet_text);
            dps_buf_printf(&job->packet_text, "%.300s:%zu", place, number);
            dps_error_prefix(err, dps_buf_str(&job->packet_text));
        }
        if (rc || !out || (rc = dps_trace_run(&job->trace, &job->model, &job->query, err)))
            continue;
        job->packet_text.len = 0;
        dps_buf_put_slice(&job->packet_text, line);
        job->view.packet = dps_buf_str(&job->packet_text);
        if (job->run->args.json) {
            dps_put_trace_json(&job->view, &out->buf);
            dps_buf_putc(&out->buf, '\n');
        } else {
            dps_write_trace_line(&job->view, out);
        }
        rc = job->packet_text.failed ? dps_no_memory(err) : dps_output_drain(out, err);
    }
    return rc;
}

static int trace_file(struct trace_run *job, const char *file, struct dps_output *out,
                      struct dps_error *err)
{
    const char *path = strcmp(file, "-") ? file : NULL;
    struct dps_loaded loaded = { 0 };
    int rc = cli_declare_input(file, "a list of packets", err)
                 ?: cli_flows_load_text(&loaded, path, err);
    if (rc)
        return rc;
    struct dps_slice text = { loaded.text, dps_ascii_punct_file(loaded.text, loaded.len) };
    dps_slice_eat(&text, "\xef\xbb\xbf");
    rc = trace_lines(job, text, path ?: "stdin", NULL, err)
             ?: trace_lines(job, text, path ?: "stdin", out, err);
    dps_loaded_free(&loaded);
    return rc;
}

int cli_flows_trace(struct cli_flows_run *run, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &run->args;
    struct trace_run job = { run, .query.length = (uint32_t)args->trace.length };
    job.view = (struct dps_trace_view){ &job.trace, .notes = &job.notes,
                                        .shows_all = args->trace.shows_all,
                                        .width = cli_terminal_width(out->fd) };
    out->color = cli_use_color(args->color, out->fd);
    /* --bridge says where the packet enters.  The other bridges stay, behind their patch ports. */
    int rc = cli_flows_read_inputs(run, NULL, err);
    if (!rc && cli_flows_wants_ovn(run) && !(rc = cli_flows_load_ovn(run, err)))
        job.view.ovn = &run->ovn;
    rc = rc ?: dps_switch_make(&job.model, run->session.dumps.at, run->session.dumps.n, err);
    if (!rc && args->bridge)
        rc = choose_bridge(&job, args->bridge, err);
    if (!rc)
        rc = args->trace.file ? trace_file(&job, args->trace.file, out, err)
                              : trace_one(&job, out, err);

    dps_trace_free(&job.trace);
    dps_switch_free(&job.model);
    dps_buf_free(&job.packet_text);
    dps_names_free(&job.notes);
    dps_array_free(&job.states);
    dps_array_free(&job.ct_next);
    return rc;
}
