/* Every flow, taken apart, in the layout of ovs-flowviz. */
#include "render/json.h"

#include "ovs/flow/view/json_value.h"
#include "ovs/flow/view/threads.h"
#include "ovs/flow/view/view.h"
#include "render/parallel_write.h"

#define BATCH 128

struct json_job {
    struct dps_output *out;
    struct dps_pretty pretty; /* For all but the flows. */
    const struct dps_flow_view *view;
    const struct dps_thread_flows *thread; /* The flows that are being written. */
    struct DPS_PER_WORKER {
        struct dps_dissector dissector;
    } workers[DPS_MAX_WORKERS];
};

static bool has_section(const dps_items *items, enum dps_section section)
{
    DPS_EACH (item, items) {
        if (item->section == section)
            return true;
    }
    return false;
}

static void put_section(struct dps_pretty *pretty, struct dps_dissector *dissector,
                        dps_items *items, enum dps_section section)
{
    static const char *const names[] = { "ufid",    "info",          "match",
                                         "actions", "dp_extra_info", "unknown" };
    bool is_list = section == DPS_SECTION_ACTIONS;
    dps_pretty_key(pretty, dps_slice_of(names[section]));
    dps_pretty_open(pretty, is_list ? '[' : '{');
    for (size_t i = 0; i < items->n; i++) {
        if (items->at[i].section != section)
            continue;
        const struct dps_value *value = dps_item_value(dissector, &items->at[i]);
        if (is_list) {
            dps_pretty_element(pretty, value);
        } else {
            dps_pretty_key(pretty, value->name);
            dps_pretty_value(pretty, value);
        }
    }
    dps_pretty_close(pretty, is_list ? ']' : '}');
}

/* ovs-flowviz trims the lines of its standard input, but not those of a file. */
static void put_original(struct dps_pretty *pretty, const struct dps_flow *flow, bool trimmed)
{
    dps_pretty_key(pretty, DPS_SLICE("orig"));
    dps_buf_putc(pretty->buf, '"');
    dps_buf_repeat(pretty->buf, " ", trimmed ? 0 : flow->indent);
    dps_json_escape(pretty->buf, dps_flow_text(flow), true);
    dps_buf_puts(pretty->buf, trimmed ? "\"" : "\\n\"");
}

/* Writes nothing if 'text' is NULL. */
static void put_text(struct dps_pretty *pretty, const char *key, const char *text)
{
    if (!text)
        return;
    dps_pretty_key(pretty, dps_slice_of(key));
    dps_pretty_string(pretty, dps_slice_of(text));
}

static void put_names(struct dps_pretty *pretty, struct dps_flow_names names)
{
    dps_pretty_key(pretty, DPS_SLICE("ovn"));
    dps_pretty_open(pretty, '{');
    put_text(pretty, "stage", names.stage);
    put_text(pretty, "switch", names.datapath);
    put_text(pretty, "in_port", names.in_port);
    put_text(pretty, "out_port", names.out_port);
    dps_pretty_close(pretty, '}');
}

static void put_flow(void *arg, size_t worker, size_t index, struct dps_buf *buf)
{
    struct json_job *job = arg;
    struct dps_dissector *dissector = &job->workers[worker].dissector;
    struct dps_pretty pretty = { buf, job->pretty.depth, !index && job->pretty.first };
    const struct dps_dump *dump = job->thread->dump;
    dps_dissector_start(dissector, job->thread->flows.at[index]);
    dps_items *head = dps_dissect_head(dissector), *tail = dps_dissect_tail(dissector);

    dps_pretty_next(&pretty);
    dps_pretty_open(&pretty, '{');
    put_original(&pretty, dissector->flow, !dump->path);
    if (has_section(head, DPS_SECTION_UFID))
        put_section(&pretty, dissector, head, DPS_SECTION_UFID);
    put_section(&pretty, dissector, head, DPS_SECTION_INFO);
    put_section(&pretty, dissector, head, DPS_SECTION_MATCH);
    if (has_section(head, DPS_SECTION_UNKNOWN))
        put_section(&pretty, dissector, head, DPS_SECTION_UNKNOWN);
    put_section(&pretty, dissector, tail, DPS_SECTION_ACTIONS);
    if (has_section(tail, DPS_SECTION_EXTRA))
        put_section(&pretty, dissector, tail, DPS_SECTION_EXTRA);
    put_text(&pretty, "bridge", dump->label);
    if (job->view->owners)
        put_names(&pretty, dps_owners_names(dps_owners_of(job->view, dump), dissector));
    dps_pretty_close(&pretty, '}');
    buf->failed |= dissector->failed;
}

static int compare_threads(const void *left, const void *right)
{
    const struct dps_thread_flows *a = left, *b = right;
    return DPS_COMPARE(a->id, b->id) ?: DPS_COMPARE(a->dump, b->dump);
}

/* Brings the threads that have one name together, in the order in which the names first appear. */
static int sort_threads(dps_threads *threads, struct dps_error *err)
{
    struct dps_intern names = { .borrows = true };
    bool ok = true;
    DPS_EACH (thread, threads)
        ok &= (thread->id = dps_intern(&names, thread->name)) != DPS_NO_ID;
    dps_array_sort(threads, compare_threads);
    dps_intern_free(&names);
    return ok ? 0 : dps_no_memory(err);
}

static int write_threads(struct json_job *job, const dps_threads *threads, struct dps_error *err)
{
    const struct dps_thread_flows *end = threads->at + threads->n;
    bool named = false;
    DPS_EACH (thread, threads)
        named |= thread->name.len > 0;
    int rc = 0;
    if (named)
        dps_pretty_open(&job->pretty, '{');
    for (job->thread = threads->at; !rc && job->thread < end;) {
        if (named)
            dps_pretty_key(&job->pretty, job->thread->name);
        dps_pretty_open(&job->pretty, '[');
        for (uint32_t id = job->thread->id; !rc && job->thread < end && job->thread->id == id;
             job->thread++) {
            rc = dps_parallel_write(job->out, job->thread->flows.n, BATCH, put_flow, job, err);
            job->pretty.first &= !job->thread->flows.n;
        }
        dps_pretty_close(&job->pretty, ']');
    }
    if (named)
        dps_pretty_close(&job->pretty, '}');
    return rc;
}

/* All bridges of an input go into the same lists, so that scripts find the layout of ovs-flowviz.
 * Each flow names its own bridge. */
static int write_input(struct json_job *job, const struct dps_dump *dumps, size_t n_dumps,
                       struct dps_error *err)
{
    dps_threads threads = { 0 };
    int rc = 0;
    for (size_t i = 0; !rc && i < n_dumps; i++)
        rc = dps_threads_add(&threads, &dumps[i], &dumps[i].selected, err);
    rc = rc ?: sort_threads(&threads, err);
    rc = rc ?: write_threads(job, &threads, err);
    dps_threads_free(&threads);
    return rc;
}

static int write_listed(struct json_job *job, const struct dps_dump *dumps, size_t n_dumps,
                        struct dps_error *err)
{
    struct dps_pretty *pretty = &job->pretty;
    dps_pretty_next(pretty);
    dps_pretty_open(pretty, '{');
    put_text(pretty, "name", dumps->input_name);
    dps_pretty_key(pretty, DPS_SLICE("flows"));
    int rc = write_input(job, dumps, n_dumps, err);
    dps_pretty_close(pretty, '}');
    return rc;
}

/* The number of dumps, from 'first' on, that are of one input. */
static size_t count_bridges(const struct dps_flow_view *view, size_t first)
{
    size_t end = first + 1;
    while (end < view->n_dumps && view->dumps[end].input_name == view->dumps[first].input_name)
        end++;
    return end - first;
}

static int write_several(struct json_job *job, const struct dps_flow_view *view,
                         struct dps_error *err)
{
    bool keyed = view->kind == DPS_DATAPATH;
    int rc = 0;
    dps_pretty_open(&job->pretty, keyed ? '{' : '[');
    for (size_t i = 0, n; !rc && i < view->n_dumps; i += n) {
        n = count_bridges(view, i);
        if (keyed)
            dps_pretty_key(&job->pretty, dps_slice_of(view->dumps[i].input_name));
        rc = (keyed ? write_input : write_listed)(job, &view->dumps[i], n, err);
    }
    dps_pretty_close(&job->pretty, keyed ? '}' : ']');
    return rc;
}

int dps_write_flow_json(const struct dps_flow_view *view, struct dps_output *out,
                        struct dps_error *err)
{
    struct json_job job = { .out = out, .pretty.buf = &out->buf, .view = view };
    int rc = count_bridges(view, 0) == view->n_dumps
                 ? write_input(&job, view->dumps, view->n_dumps, err)
                 : write_several(&job, view, err);
    dps_buf_putc(&out->buf, '\n');
    for (size_t i = 0; i < DPS_MAX_WORKERS; i++)
        dps_dissector_free(&job.workers[i].dissector);
    return rc;
}
