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
    const struct dps_dump *dump;
    const dps_flow_list *flows;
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

static void put_names(struct dps_pretty *pretty, struct dps_flow_names names)
{
    const char *members[][2] = { { "stage", names.stage },
                                 { "switch", names.datapath },
                                 { "in_port", names.in_port },
                                 { "out_port", names.out_port } };
    dps_pretty_key(pretty, DPS_SLICE("ovn"));
    dps_pretty_open(pretty, '{');
    for (size_t i = 0; i < DPS_COUNT(members); i++) {
        if (members[i][1]) {
            dps_pretty_key(pretty, dps_slice_of(members[i][0]));
            dps_pretty_string(pretty, dps_slice_of(members[i][1]));
        }
    }
    dps_pretty_close(pretty, '}');
}

static void put_flow(void *arg, size_t worker, size_t index, struct dps_buf *buf)
{
    struct json_job *job = arg;
    struct dps_dissector *dissector = &job->workers[worker].dissector;
    struct dps_pretty pretty = { buf, job->pretty.depth, !index && job->pretty.first };
    dps_dissector_start(dissector, job->flows->at[index]);
    dps_items *head = dps_dissect_head(dissector), *tail = dps_dissect_tail(dissector);

    dps_pretty_next(&pretty);
    dps_pretty_open(&pretty, '{');
    put_original(&pretty, dissector->flow, !job->dump->path);
    if (has_section(head, DPS_SECTION_UFID))
        put_section(&pretty, dissector, head, DPS_SECTION_UFID);
    put_section(&pretty, dissector, head, DPS_SECTION_INFO);
    put_section(&pretty, dissector, head, DPS_SECTION_MATCH);
    if (has_section(head, DPS_SECTION_UNKNOWN))
        put_section(&pretty, dissector, head, DPS_SECTION_UNKNOWN);
    put_section(&pretty, dissector, tail, DPS_SECTION_ACTIONS);
    if (has_section(tail, DPS_SECTION_EXTRA))
        put_section(&pretty, dissector, tail, DPS_SECTION_EXTRA);
    if (job->dump->label) {
        dps_pretty_key(&pretty, DPS_SLICE("bridge"));
        dps_pretty_string(&pretty, dps_slice_of(job->dump->label));
    }
    if (job->view->owners)
        put_names(&pretty, dps_owners_names(dps_owners_of(job->view, job->dump), dissector));
    dps_pretty_close(&pretty, '}');
    buf->failed |= dissector->failed;
}

/* The flows of one bridge in one thread. */
struct json_piece {
    uint32_t thread;
    const struct dps_dump *dump;
    dps_flow_list flows;
};

/* The flows of one input.  All its bridges go into the same lists, so that scripts find the layout
 * of ovs-flowviz.  Each flow names its own bridge. */
struct json_pieces {
    DPS_ARRAY(struct json_piece) list; /* By thread, and then by bridge. */
    DPS_ARRAY(struct dps_threads) divided;
    struct dps_intern threads;
};

static int compare_pieces(const void *left, const void *right)
{
    const struct json_piece *a = left, *b = right;
    return DPS_COMPARE(a->thread, b->thread) ?: DPS_COMPARE(a->dump, b->dump);
}

static int find_pieces(struct json_pieces *pieces, const struct dps_dump *dumps, size_t n_dumps,
                       struct dps_error *err)
{
    int rc = dps_array_reserve(&pieces->divided, n_dumps) ? 0 : dps_no_memory(err);
    for (const struct dps_dump *dump = dumps; !rc && dump < dumps + n_dumps; dump++) {
        struct dps_threads *threads = &pieces->divided.at[pieces->divided.n++];
        rc = dps_threads_divide(threads, dump, &dump->selected, err);
        for (size_t i = 0; !rc && i < threads->list.n; i++) {
            struct json_piece piece = { dps_intern(&pieces->threads, threads->list.at[i].name),
                                        dump, threads->list.at[i].flows };
            if (piece.thread == DPS_NO_ID || !dps_array_push(&pieces->list, piece))
                rc = dps_no_memory(err);
        }
    }
    dps_array_sort(&pieces->list, compare_pieces);
    return rc;
}

static int write_pieces(struct json_job *job, const struct json_pieces *pieces,
                        struct dps_error *err)
{
    const struct dps_slice *names = pieces->threads.keys.at;
    bool named = pieces->threads.keys.n > 1 || names->len;
    int rc = 0;
    if (named)
        dps_pretty_open(&job->pretty, '{');
    for (size_t i = 0; !rc && i < pieces->list.n;) {
        uint32_t thread = pieces->list.at[i].thread;
        if (named)
            dps_pretty_key(&job->pretty, names[thread]);
        dps_pretty_open(&job->pretty, '[');
        for (; !rc && i < pieces->list.n && pieces->list.at[i].thread == thread; i++) {
            job->dump = pieces->list.at[i].dump;
            job->flows = &pieces->list.at[i].flows;
            rc = dps_parallel_write(job->out, job->flows->n, BATCH, put_flow, job, err);
            job->pretty.first &= !job->flows->n;
        }
        dps_pretty_close(&job->pretty, ']');
    }
    if (named)
        dps_pretty_close(&job->pretty, '}');
    return rc;
}

static int write_input(struct json_job *job, const struct dps_dump *dumps, size_t n_dumps,
                       struct dps_error *err)
{
    struct json_pieces pieces = { .threads.borrows = true };
    int rc = find_pieces(&pieces, dumps, n_dumps, err) ?: write_pieces(job, &pieces, err);
    DPS_EACH (threads, &pieces.divided)
        dps_threads_free(threads);
    dps_array_free(&pieces.divided);
    dps_array_free(&pieces.list);
    dps_intern_free(&pieces.threads);
    return rc;
}

static int write_listed(struct json_job *job, const struct dps_dump *dumps, size_t n_dumps,
                        struct dps_error *err)
{
    struct dps_pretty *pretty = &job->pretty;
    dps_pretty_next(pretty);
    dps_pretty_open(pretty, '{');
    dps_pretty_key(pretty, DPS_SLICE("name"));
    dps_pretty_string(pretty, dps_slice_of(dumps->input_name));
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
