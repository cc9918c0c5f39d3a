#include "ovs/flow/view/outline.h"

#include "ovs/flow/analysis/groups.h"
#include "render/parallel_write.h"
#include "render/text.h"
#include "render/wrap.h"

#define BATCH 512
#define DRAIN_ROWS 16384
#define GUIDE_WIDTH 4
#define HANGING_WIDTH 2

struct guides {
    const char *branch, *last_branch, *trunk, *stem;
};

struct outline_job {
    const struct dps_outline *outline;
    const struct guides *guides;
    struct outline_worker {
        struct dps_painter painter;
        struct dps_buf text, margin;
    } workers[DPS_MAX_WORKERS];
};

/* The row's object is a string, and its detail tells whether that is bold. */
static void paint_text_row(struct dps_painter *painter, const struct dps_outline *outline,
                           const struct dps_outline_row *row)
{
    dps_pen_write(&painter->pen, (struct dps_ink){ .bold = !row->depth || row->detail },
                  dps_slice_of(row->object));
}

/* Adds a remark after the painter's flow: its stage, switch or router, and ports in OVN. */
static void paint_ovn_names(struct dps_painter *painter, const struct dps_owners *owners)
{
    struct dps_flow_names names = dps_owners_names(owners, &painter->dissector);
    const char *parts[][2] = { { " ", names.stage },
                               { " in ", names.datapath },
                               { " from ", names.in_port },
                               { " to ", names.out_port } };
    bool started = false;
    for (size_t i = 0; i < DPS_COUNT(parts); i++) {
        if (!parts[i][1])
            continue;
        dps_paint_plain(painter, dps_slice_of(started ? "" : "  #"));
        dps_paint_plain(painter, dps_slice_of(parts[i][0]));
        dps_paint_bold(painter, dps_slice_of(parts[i][1]));
        started = true;
    }
}

void dps_paint_flow_row(struct dps_painter *painter, const struct dps_outline *outline,
                        const struct dps_outline_row *row)
{
    const struct dps_flow *flow = row->object;
    if (!row->depth)
        dps_buf_repeat(painter->pen.buf, " ", flow->indent);
    dps_painter_start(painter, flow);
    dps_paint_flow(painter);
    if (outline->view->owners)
        paint_ovn_names(painter, dps_owners_of(outline->view, outline->dump));
}

void dps_outline_add_title(struct dps_outline *outline, const char *title)
{
    DPS_OUTLINE_ADD(outline, paint_text_row, title);
}

void dps_outline_add_text(struct dps_outline *outline, uint8_t depth, const char *text,
                          bool is_bold)
{
    uint32_t id = dps_intern(&outline->texts, (struct dps_slice){ text, strlen(text) + 1 });
    outline->failed |= id == DPS_NO_ID;
    if (id != DPS_NO_ID)
        DPS_OUTLINE_ADD(outline, paint_text_row, outline->texts.keys.at[id].at, .detail = is_bold,
                        .depth = depth);
}

void dps_outline_add_flows(struct dps_outline *outline, uint8_t depth,
                           const struct dps_flow *const *flows, size_t n_flows)
{
    for (size_t i = 0; i < n_flows; i++)
        DPS_OUTLINE_ADD(outline, dps_paint_flow_row, flows[i], .depth = depth);
}

void dps_outline_add_owners(struct dps_outline *outline, uint8_t depth,
                            const struct dps_flow *const *flows, size_t n_flows)
{
    const struct dps_owners *owners = dps_owners_of(outline->view, outline->dump);
    if (!owners)
        return;
    struct dps_intern seen = { 0 };
    struct dps_buf text = { 0 };
    struct dps_clause_reader reader = { 0 };
    for (size_t i = 0; i < n_flows; i++) {
        dps_owners_find_cookies(owners, flows[i], &reader);
        DPS_EACH (target, &reader.targets) {
            uint64_t cookie = (*target)->cookie;
            if (dps_is_first_sight(&seen, DPS_BYTES_OF(cookie), &text.failed))
                dps_ovn_describe(owners->ovn, cookie, &text);
        }
    }
    if (text.len)
        dps_outline_add_text(outline, depth, "OVN Info", false);
    for (struct dps_slice rest = dps_buf_slice(&text); rest.len;) {
        struct dps_slice line = dps_slice_trim(dps_slice_cut(&rest, '\n'));
        text.data[dps_slice_end(line) - text.data] = '\0';
        dps_outline_add_text(outline, depth + 1, line.at, false);
    }
    outline->failed |= text.failed || reader.decoder.failed;
    dps_clause_reader_free(&reader);
    dps_intern_free(&seen);
    dps_buf_free(&text);
}

void dps_outline_put_heading(const struct dps_outline *outline, struct dps_slice thread,
                             struct dps_output *out)
{
    dps_outline_put_title(outline, dps_slice_of(outline->dump->name), thread, out);
}

void dps_outline_put_title(const struct dps_outline *outline, struct dps_slice name,
                           struct dps_slice thread, struct dps_output *out)
{
    struct dps_pen pen = { &out->buf, outline->view->theme };
    const struct dps_slice parts[] = { DPS_SLICE("### "), name,
                                       thread.len ? DPS_SLICE(" (") : thread, thread,
                                       thread.len ? DPS_SLICE(") ###") : DPS_SLICE(" ###") };
    dps_buf_putc(&out->buf, '\n');
    for (size_t i = 0; i < DPS_COUNT(parts); i++)
        dps_pen_write(&pen, (struct dps_ink){ .bold = true }, parts[i]);
    dps_pen_lift(&pen);
    dps_buf_putc(&out->buf, '\n');
}

static void find_open_depths(struct dps_outline *outline, uint32_t open)
{
    for (size_t i = outline->rows.n; i--;) {
        struct dps_outline_row *row = &outline->rows.at[i];
        uint32_t own = UINT32_C(1) << row->depth;
        row->open = open;
        if (!row->continues)
            open = (open & (own - 1)) | own;
    }
}

static void put_guides(struct dps_buf *buf, const struct guides *guides,
                       const struct dps_outline_row *row, bool with_branch)
{
    for (int depth = 1; depth <= row->depth; depth++) {
        bool open = row->open >> depth & 1;
        if (depth == row->depth && with_branch)
            dps_buf_puts(buf, open ? guides->branch : guides->last_branch);
        else
            dps_buf_puts(buf, open ? guides->trunk : "    ");
    }
}

static void put_wrapped(struct outline_job *job, struct outline_worker *worker, size_t index,
                        struct dps_buf *buf)
{
    const struct dps_outline *outline = job->outline;
    const struct dps_outline_row *row = &outline->rows.at[index];
    bool has_children = index + 1 < outline->rows.n && row[1].depth > row->depth;
    put_guides(&worker->margin, job->guides, row, false);
    dps_buf_puts(&worker->margin, has_children ? job->guides->stem : "  ");
    struct dps_wrap_opts opts = { .width = outline->view->width - GUIDE_WIDTH * row->depth,
                                  .indent = HANGING_WIDTH,
                                  .margin = dps_scratch_take(&worker->margin),
                                  .is_code = true };
    dps_wrap(buf, dps_scratch_take(&worker->text), &opts);
    buf->failed |= worker->text.failed || worker->margin.failed;
}

static void put_row(void *arg, size_t number, size_t index, struct dps_buf *buf)
{
    struct outline_job *job = arg;
    struct outline_worker *worker = &job->workers[number];
    const struct dps_outline_row *row = &job->outline->rows.at[index];
    /* Without guides to keep clear, the terminal's own wrapping is better for copying. */
    bool wraps = job->outline->view->width && row->depth;
    put_guides(buf, job->guides, row, !row->continues);
    worker->painter.pen.buf = wraps ? &worker->text : buf;
    row->paint(&worker->painter, job->outline, row);
    dps_pen_lift(&worker->painter.pen);
    if (wraps)
        put_wrapped(job, worker, index, buf);
    dps_buf_putc(buf, '\n');
    buf->failed |= worker->painter.dissector.failed;
}

static int draw(struct dps_outline *outline, uint32_t open_after, struct dps_output *out,
                struct dps_error *err)
{
    static const struct guides unicode = { "├── ", "└── ", "│   ", "│ " };
    static const struct guides ascii = { "|-- ", "`-- ", "|   ", "| " };
    if (outline->failed)
        return dps_no_memory(err);
    const struct dps_flow_view *view = outline->view;
    struct outline_job job = { outline, dps_text_unicode() ? &unicode : &ascii };
    for (size_t i = 0; i < DPS_MAX_WORKERS; i++)
        job.workers[i].painter = (struct dps_painter){ .pen.theme = view->theme,
                                                       .highlight = view->highlight,
                                                       .heat = outline->heat };

    find_open_depths(outline, open_after);
    int rc = dps_parallel_write(out, outline->rows.n, BATCH, put_row, &job, err);
    for (size_t i = 0; i < DPS_MAX_WORKERS; i++) {
        dps_dissector_free(&job.workers[i].painter.dissector);
        dps_buf_free(&job.workers[i].text);
        dps_buf_free(&job.workers[i].margin);
    }
    outline->rows.n = 0;
    return rc;
}

int dps_outline_write(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    return draw(outline, 0, out, err);
}

int dps_outline_drain(struct dps_outline *outline, struct dps_output *out, struct dps_error *err)
{
    return outline->rows.n < DRAIN_ROWS ? 0 : draw(outline, 1U << 1, out, err);
}

void dps_outline_free(struct dps_outline *outline)
{
    dps_array_free(&outline->rows);
    dps_intern_free(&outline->texts);
}

int dps_outline_each(const struct dps_flow_view *view, dps_outline_writer *write,
                     struct dps_output *out, struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < view->n_dumps; i++) {
        struct dps_outline outline = { view, &view->dumps[i] };
        struct dps_heat heat;
        if (view->heat_map) {
            heat = dps_heat_of(&outline.dump->selected);
            outline.heat = &heat;
        }
        rc = write(&outline, out, err);
        dps_outline_free(&outline);
    }
    return rc;
}
