/* The view "trace": follows one packet, or each of a file, through a model of the switch. */
#include "ovs/flow/view/trace.h"

#include "base/ascii_punct.h"
#include "cli/flows/run.h"
#include "cli/flows/trace_query.h"
#include "cli/same_file.h"
#include "ovs/flow/trace/connections.h"
#include "ovs/flow/trace/notes.h"
#include "ovs/flow/trace/packet_text.h"

struct trace_run {
    struct cli_flows_run *run;
    struct dps_switch model;
    struct dps_connections connections;
    struct cli_trace_reader reader;
    struct dps_trace trace;
    struct dps_trace_view view;
    struct dps_buf packet_text;
};

static int choose_bridge(struct trace_run *job, const char *name, struct dps_error *err)
{
    size_t n_found = 0;
    struct dps_buf names = { 0 };
    DPS_EACH (bridge, &job->model.bridges) {
        const char *label = bridge->dump->label ?: bridge->name;
        dps_buf_printf(&names, "%s%s", names.len ? ", " : "", label ?: "a bridge without a name");
        if ((label && !strcmp(label, name)) || (bridge->name && !strcmp(bridge->name, name))) {
            job->reader.chosen = bridge;
            n_found++;
        }
    }
    if (n_found != 1)
        dps_reject(err, -ENOENT, "there is %s bridge '%.100s': the input has %.500s",
                   n_found ? "more than one" : "no", name, dps_buf_str(&names));
    dps_buf_free(&names);
    return n_found == 1 ? 0 : -ENOENT;
}

/* A dump of conntrack may be large, so it is read only when a packet or a note needs it. */
static int follow(struct trace_run *job, bool has_notes, struct dps_error *err)
{
    struct dps_trace_query *query = &job->reader.query;
    if (!query->connections && (has_notes || query->n_ct_next)) {
        query->connections = &job->connections;
        if (!dps_connections_read(&job->connections, job->run->conntrack))
            return dps_no_memory(err);
    }
    return dps_trace_run(&job->trace, &job->model, query, err);
}

static int trace_one(struct trace_run *job, struct dps_output *out, struct dps_error *err)
{
    const struct cli_flows_args *args = &job->run->args;
    job->reader.query.wants_changes = !args->json;
    int rc = cli_trace_read_arguments(&job->reader, err);
    job->run->is_misused = rc == -EINVAL;
    if (rc || (rc = follow(job, true, err)))
        return rc;
    if (!dps_note_trace(&job->reader.notes, &job->trace, &job->model, &job->reader.query,
                        job->view.ovn))
        return dps_no_memory(err);
    dps_put_packet(&job->packet_text, job->reader.query.bridge, &job->reader.query.packet);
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
    bool has_packet = false;
    for (size_t number = 1; !rc && text.len; number++) {
        struct dps_slice line = dps_slice_cut(&text, '\n');
        line = dps_slice_trim(dps_slice_strip_right(dps_slice_cut(&line, '#'), "\r"));
        if (!line.len)
            continue;
        has_packet = true;
        if ((rc = cli_trace_read_line(&job->reader, line, err))) {
            dps_buf_clear(&job->packet_text);
            dps_buf_printf(&job->packet_text, "%.300s:%zu", place, number);
            dps_error_prefix(err, dps_buf_str(&job->packet_text));
        }
        if (rc || !out || (rc = follow(job, false, err)))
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
    return has_packet ? rc : dps_reject(err, -EBADMSG, "%.300s: there is no packet in it", place);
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
    struct trace_run job = { run };
    job.reader = (struct cli_trace_reader){ &args->trace, &job.model,
                                            .query.length = (uint32_t)args->trace.length };
    job.view = (struct dps_trace_view){ &job.trace, .notes = &job.reader.notes,
                                        .shows_all = args->trace.shows_all,
                                        .width = cli_terminal_width(out->fd) };
    out->color = cli_use_color(args->color, out->fd);
    /* --bridge says where the packet enters.  The other bridges stay, behind their patch ports. */
    int rc = cli_flows_read_inputs(run, NULL, err);
    if (!rc && cli_flows_wants_ovn(run) && !(rc = cli_flows_load_ovn(run, err)))
        job.view.ovn = job.reader.ovn = &run->ovn;
    rc = rc ?: dps_switch_make(&job.model, run->session.dumps.at, run->session.dumps.n, err);
    if (!rc && args->bridge)
        rc = choose_bridge(&job, args->bridge, err);
    if (!rc)
        rc = args->trace.file ? trace_file(&job, args->trace.file, out, err)
                              : trace_one(&job, out, err);

    dps_trace_free(&job.trace);
    dps_switch_free(&job.model);
    dps_buf_free(&job.packet_text);
    dps_connections_free(&job.connections);
    cli_trace_reader_free(&job.reader);
    return rc;
}
