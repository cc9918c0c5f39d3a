/* An outline as folds with lists in them.  A tree is flat too, and its rows say how deep they are:
 * a list can be cut into chunks anywhere, which nested elements cannot. */
#include "ovs/flow/view/page_rows.h"

#include <math.h>

#include "base/deflate.h"
#include "ovs/flow/analysis/jumps.h"
#include "ovs/flow/view/page_answers.h"
#include "ovs/flow/view/tree.h"
#include "render/markup.h"
#include "render/parallel_write.h"

#define CHUNK_ROWS 200
#define LEAST_PACKED_ROWS 8
#define BATCH 4

/* A heading, or a run of other rows. */
struct row_range {
    uint32_t first, n_rows;
};

struct page_rows_worker {
    struct dps_painter painter; /* It comes first, so that link_value() can find the worker. */
    const struct dps_page_section *section;
    struct dps_jump_finder jumps;
    struct dps_buf rows, packed, key;

    /* These describe the action whose links are being written. */
    const struct dps_recirc_block *block; /* Only in a tree. */
    const char *written;
    struct dps_ink ink;
};

struct page_rows_job {
    const struct dps_page_section *section;
    DPS_ARRAY(struct row_range) pieces;
    struct page_rows_worker workers[DPS_MAX_WORKERS];
};

void dps_page_put_id_part(struct dps_buf *buf, struct dps_slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (dps_is_alnum(name.at[i]) || dps_is_one_of(name.at[i], " _-.:/"))
            dps_buf_putc(buf, name.at[i] == ' ' ? '_' : name.at[i]);
        else
            dps_buf_printf(buf, "~%02x", (unsigned char)name.at[i]);
    }
}

void dps_page_put_table_id(struct dps_buf *buf, const struct dps_page_section *section,
                           uint32_t table)
{
    struct dps_table_digits digits;
    dps_buf_puts(buf, "table_");
    dps_buf_puts(buf, section->anchor);
    dps_buf_putc(buf, '_');
    dps_page_put_id_part(buf, dps_dump_table_name(section->outline->dump, table, &digits));
}

static void put_node_id(struct dps_buf *buf, const struct dps_page_section *section, size_t node)
{
    dps_buf_printf(buf, "node_%zu_%zu", section->number, node);
}

int dps_page_heat(unsigned __int128 packets, unsigned __int128 most)
{
    return (int)(100 * (log1p((double)packets) / log1p((double)DPS_MAX(packets, most))));
}

/* Writes the action's value up to 'text', and then 'text' as a link.  The worker's key holds the id
 * of where that leads, or nothing if that is not on the page. */
static void put_link(struct page_rows_worker *worker, struct dps_slice text)
{
    struct dps_pen *pen = &worker->painter.pen;
    dps_pen_write(pen, worker->ink, dps_slice_span(worker->written, text.at));
    dps_pen_lift(pen);
    dps_buf_puts(pen->buf,
                 worker->key.len ? "<a href=\"#" : "<a title=\"No flow on this page is there");
    dps_buf_append(pen->buf, &worker->key);
    dps_buf_puts(pen->buf, "\">");
    dps_pen_write(pen, worker->ink, text);
    dps_pen_lift(pen);
    dps_buf_puts(pen->buf, "</a>");
    worker->written = dps_slice_end(text);
}

/* A group whose buckets lead to several tables links to the first. */
static void link_jump(void *arg, const struct dps_action *action, struct dps_table_ref target)
{
    struct page_rows_worker *worker = arg;
    const struct dps_page_section *section = worker->section;
    struct dps_slice text = target.text, rest = action->text;
    struct dps_kv pair;
    if ((action->type == DPS_ACTION_RESUBMIT || action->type == DPS_ACTION_GROUP) &&
        dps_kv_next(&rest, &pair))
        text = pair.value;
    if (!target.text.len || !text.len || text.at < worker->written)
        return;
    uint32_t table = dps_dump_resolve_table(section->outline->dump, target, DPS_NO_ID);
    worker->key.len = 0;
    if (dps_intern_find(section->tables, DPS_BYTES_OF(table)) != DPS_NO_ID)
        dps_page_put_table_id(&worker->key, section, table);
    put_link(worker, text);
}

static void link_recirculation(void *arg, const struct dps_value *action)
{
    struct page_rows_worker *worker = arg;
    if (dps_value_role(action) != DPS_FLOW_ROLE_RECIRC || !action->text.len ||
        action->text.at < worker->written)
        return;
    const struct dps_recirc *recirc = worker->section->outline->context;
    uint32_t node = dps_recirc_follow(recirc, worker->block, action->text, &worker->key);
    worker->key.len = 0;
    if (node != DPS_NO_ID && recirc->nodes.at[node].n_blocks)
        put_node_id(&worker->key, worker->section, node);
    put_link(worker, action->text);
}

/* Most actions are loads and moves, and this saves decoding them. */
static bool may_jump(const struct dps_flow_item *item)
{
    enum dps_action_type type = item->name ? item->name->key->action : DPS_ACTION_UNKNOWN;
    return item->pair.delimiter == '(' || type == DPS_ACTION_GOTO_TABLE || type == DPS_ACTION_GROUP;
}

static void link_value(struct dps_painter *painter, struct dps_flow_item *item, struct dps_ink ink)
{
    struct page_rows_worker *worker = (struct page_rows_worker *)painter;
    worker->written = item->pair.value.at;
    worker->ink = ink;
    if (worker->section->tables && may_jump(item)) {
        struct dps_flow alone = dps_flow_of_actions(item->pair.text);
        dps_each_jump(&worker->jumps, &alone, link_jump, worker);
    } else if (!worker->section->tables && item->pair.delimiter == '(') {
        dps_value_each_action(dps_item_value(&painter->dissector, item), link_recirculation,
                              worker);
    }
    dps_pen_write(&painter->pen, ink,
                  dps_slice_span(worker->written, dps_slice_end(item->pair.value)));
}

static void paint(struct page_rows_worker *worker, const struct dps_outline_row *row,
                  struct dps_buf *buf)
{
    worker->painter.pen.buf = buf;
    row->paint(&worker->painter, worker->section->outline, row);
    dps_pen_lift(&worker->painter.pen);
}

static void put_number(struct dps_buf *buf, const char *before, uint64_t number, const char *after)
{
    dps_buf_puts(buf, before);
    dps_buf_put_u64(buf, number);
    dps_buf_puts(buf, after);
}

static void put_owner_link(struct page_rows_worker *worker, uint32_t index, struct dps_buf *buf)
{
    const struct dps_owner *owner = &worker->section->charges->owners.at[index];
    if (!dps_page_names_owner(owner))
        return;
    put_number(buf, "  <a class=\"owner\" href=\"#owner_", worker->section->first_owner + index,
               "\">");
    worker->key.len = 0;
    dps_put_owner_briefly(&worker->key, owner);
    dps_markup_put(buf, dps_buf_slice(&worker->key));
    dps_buf_puts(buf, "</a>");
}

static void put_flow(struct page_rows_worker *worker, const struct dps_outline_row *row,
                     struct dps_buf *buf)
{
    const struct dps_page_section *section = worker->section;
    const struct dps_flow *flow = row->object;
    size_t serial = dps_flow_serial(section->outline->view, section->outline->dump, flow);
    bool in_tree = row->paint == dps_paint_match_row;
    put_number(buf, "<li id=\"flow_", serial, flow->packets || in_tree ? "\" class=\"" : "");
    if (flow->packets)
        put_number(buf, "hit heat", dps_page_heat(flow->packets, section->most_packets), " ");
    if (in_tree)
        put_number(buf, "tree depth", row->depth, "");
    const struct dps_charges *charges = section->charges;
    uint32_t owner = charges ? charges->owner_ids[flow - section->outline->dump->flows.at] : 0;
    if (charges)
        put_number(buf, "\" data-owner=\"", section->first_owner + owner, "");
    dps_buf_puts(buf, flow->drops ? "\" data-drops>" : "\">");
    paint(worker, row, buf);
    if (charges)
        put_owner_link(worker, owner, buf);
}

/* Leaves the tag open for more attributes. */
static void open_branch(struct dps_buf *buf, const struct dps_outline *outline,
                        const struct dps_outline_row *row, const char *class)
{
    bool folds = row + 1 < outline->rows.at + outline->rows.n && row[1].depth > row->depth;
    dps_buf_puts(buf, "<li class=\"");
    dps_buf_puts(buf, class);
    put_number(buf, " tree depth", row->depth, folds ? "\" tabindex=\"0\"" : "\"");
}

static void put_node(struct page_rows_worker *worker, const struct dps_outline_row *row,
                     struct dps_buf *buf)
{
    const struct dps_recirc *recirc = worker->section->outline->context;
    const struct dps_recirc_node *node = row->object;
    bool is_link = row->detail >= DPS_FIRST_REFERENCE && !node->missing;
    open_branch(buf, worker->section->outline, row, "node");
    if (!node->missing) {
        dps_buf_puts(buf, is_link ? "><a href=\"#" : " id=\"");
        put_node_id(buf, worker->section, (size_t)(node - recirc->nodes.at));
        dps_buf_putc(buf, '"');
    }
    dps_buf_putc(buf, '>');
    paint(worker, row, buf);
    dps_buf_puts(buf, is_link ? "</a>" : "");
}

/* Writes each row on one line, which the script relies on. */
static void put_rows(struct page_rows_worker *worker, const struct dps_outline_row *rows,
                     size_t n_rows, struct dps_buf *buf)
{
    for (const struct dps_outline_row *row = rows; row < rows + n_rows; row++) {
        if (row->paint == dps_paint_node_row) {
            put_node(worker, row, buf);
        } else if (row->paint == dps_paint_actions_row) {
            worker->block = row->object;
            open_branch(buf, worker->section->outline, row, "actions");
            dps_buf_putc(buf, '>');
            paint(worker, row, buf);
        } else {
            put_flow(worker, row, buf);
        }
        dps_buf_puts(buf, "</li>\n");
    }
}

/* With these the script finds the flows of a choice without unpacking all rows of the tables. */
static void put_chunk_contents(const struct dps_page_section *section,
                               const struct dps_outline_row *rows, size_t n_rows,
                               struct dps_buf *buf)
{
    const struct dps_outline *outline = section->outline;
    size_t least = SIZE_MAX, most = 0;
    uint32_t owners[CHUNK_ROWS];
    size_t n_owners = 0;
    dps_buf_puts(buf, " data-has-owners=\"");
    for (const struct dps_outline_row *row = rows; row < rows + n_rows; row++) {
        const struct dps_flow *flow = row->object;
        const size_t serial = dps_flow_serial(outline->view, outline->dump, flow);
        least = DPS_MIN(least, serial);
        most = DPS_MAX(most, serial);
        size_t i = 0;
        owners[n_owners] = section->charges->owner_ids[flow - outline->dump->flows.at];
        while (owners[i] != owners[n_owners])
            i++;
        if (i == n_owners)
            put_number(buf, "", section->first_owner + owners[n_owners++], " ");
    }
    dps_buf_printf(buf, "\" data-range=\"%zu %zu\"", least, most);
}

static void put_chunk(struct page_rows_worker *worker, const struct dps_outline_row *rows,
                      size_t n_rows, struct dps_buf *buf)
{
    dps_buf_printf(buf, "<ul data-rows=\"%zu\"", n_rows);
    if (worker->section->packed && n_rows >= LEAST_PACKED_ROWS) {
        if (worker->section->charges)
            put_chunk_contents(worker->section, rows, n_rows, buf);
        worker->rows.len = worker->packed.len = 0;
        put_rows(worker, rows, n_rows, &worker->rows);
        dps_buf_deflate(&worker->packed, dps_buf_slice(&worker->rows), DPS_DEFLATE_ZLIB);
        dps_buf_puts(buf, " data-packed=\"");
        dps_base64_put(buf, dps_buf_slice(&worker->packed));
        dps_buf_puts(buf, "\">");
    } else {
        dps_buf_puts(buf, ">\n");
        put_rows(worker, rows, n_rows, buf);
    }
    dps_buf_puts(buf, "</ul>\n");
}

static void put_piece(void *arg, size_t number, size_t index, struct dps_buf *buf)
{
    struct page_rows_job *job = arg;
    struct page_rows_worker *worker = &job->workers[number];
    const struct row_range *piece = &job->pieces.at[index];
    const struct dps_outline_row *row = &job->section->outline->rows.at[piece->first];
    if (row->depth)
        put_chunk(worker, row, piece->n_rows, buf);
    else
        dps_buf_printf(buf, "%s<details open><summary>%s</summary>\n", index ? "</details>\n" : "",
                       (const char *)row->object);
    buf->failed |= worker->painter.dissector.failed || worker->jumps.decoder.failed ||
                   worker->key.failed || worker->rows.failed || worker->packed.failed;
}

/* Cuts the rows into headings and chunks.  Returns false if memory ran out. */
static bool cut_into_pieces(struct page_rows_job *job)
{
    const struct dps_outline *outline = job->section->outline;
    const struct dps_outline_row *rows = outline->rows.at;
    for (uint32_t first = 0, end; first < outline->rows.n; first = end) {
        size_t limit = rows[first].depth ? DPS_MIN(first + CHUNK_ROWS, outline->rows.n) : 0;
        end = first + 1;
        while (end < limit && rows[end].depth)
            end++;
        if (!dps_array_push(&job->pieces, (struct row_range){ first, end - first }))
            return false;
    }
    return !outline->failed;
}

int dps_page_write_rows(const struct dps_page_section *section, struct dps_output *out,
                        struct dps_error *err)
{
    const struct dps_flow_view *view = section->outline->view;
    struct page_rows_job job = { section };
    for (size_t i = 0; i < DPS_MAX_WORKERS; i++)
        job.workers[i] = (struct page_rows_worker){ .painter = { .pen.theme = view->theme,
                                                                 .highlight = view->highlight,
                                                                 .link = link_value },
                                                    .section = section,
                                                    .jumps.dump = section->outline->dump };

    int rc = cut_into_pieces(&job)
                 ? dps_parallel_write(out, job.pieces.n, BATCH, put_piece, &job, err)
                 : dps_no_memory(err);
    dps_buf_puts(&out->buf, job.pieces.n ? "</details>\n" : "");
    for (struct page_rows_worker *worker = job.workers; worker < job.workers + DPS_MAX_WORKERS;
         worker++) {
        dps_dissector_free(&worker->painter.dissector);
        dps_jump_finder_free(&worker->jumps);
        dps_buf_free(&worker->rows);
        dps_buf_free(&worker->packed);
        dps_buf_free(&worker->key);
    }
    dps_array_free(&job.pieces);
    return rc;
}
