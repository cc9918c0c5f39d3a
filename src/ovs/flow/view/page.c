/* The view "html": the frame of the page, with each dump's totals, answers and graph. */
#include "render/page.h"
#include "ovs/flow/assets.h"
#include "ovs/flow/style/color.h"
#include "ovs/flow/view/graph.h"
#include "ovs/flow/view/owners.h"
#include "ovs/flow/view/page_answers.h"
#include "ovs/flow/view/page_rows.h"
#include "ovs/flow/view/tree.h"
#include "render/markup.h"
#include "render/text.h"
#include "render/units.h"

/* A browser shows this many flows without a pause.  The rows of a larger page are compressed. */
#define MOST_UNPACKED 5000
#define MOST_UNPACKED_TREE_ROWS 15000

/* Each graph takes a run of Graphviz. */
#define MOST_GRAPHS 32

struct flow_page {
    const struct dps_flow_view *view;
    struct dps_output *out;
    struct dps_page_section section;
    struct dps_intern anchors;
    struct dps_buf nav;
    struct dps_buf id, name, heading; /* Of the fold that is being added. */
    unsigned __int128 all_packets;
    size_t n_graphs;
};

/* The page's policy admits no style attributes, so each value that rows need has a class. */
static void put_style(struct dps_buf *buf, const struct dps_theme *theme)
{
    dps_buf_puts(buf, dps_asset_page_css);
    for (int heat = 0; heat <= 100; heat++)
        dps_buf_printf(buf, ".heat%d { --heat: %d; }\n", heat, heat);
    for (int depth = 1; depth <= DPS_MAX_OUTLINE_DEPTH; depth++)
        dps_buf_printf(buf, ".depth%d { --depth: %d; }\n", depth, depth);
    for (int hue = 0; hue < 360; hue += DPS_HUE_STEP)
        dps_buf_printf(buf, ".hue%d { color: hsl(%d 70%% var(--id-lightness)); }\n", hue, hue);
    for (size_t i = 0; i < theme->looks.n; i++) {
        const char *color = theme->looks.at[i].css;
        if (color)
            dps_buf_printf(buf, ".s%zu { color: %s; }\n", i + 1, color);
        if (color && i + 1 == theme->background)
            dps_buf_printf(buf, "body { --paper: %s; }\n", color);
        if (color && i + 1 == theme->plain)
            dps_buf_printf(buf, "body { --ink: %s; }\n", color);
    }
}

static void put_head(struct dps_buf *buf, struct dps_page_shell shell,
                     const struct dps_flow_view *view)
{
    struct dps_buf title = { 0 }, style = { 0 };
    struct dps_slice input = dps_slice_of(view->dumps->input_name);
    dps_slice_eat(&input, DPS_FILE_LABEL);
    dps_buf_printf(&title, "%s - dpscope flows", input.at);
    put_style(&style, view->theme);
    shell.title = dps_buf_str(&title);
    shell.style = dps_buf_str(&style);
    dps_page_begin(buf, &shell);
    dps_buf_printf(buf, "<body class=\"heat%s\">\n%s<main>\n", view->owners ? " named" : "",
                   dps_asset_toolbar_html);
    dps_scratch_free(&title, buf);
    dps_scratch_free(&style, buf);
}

static void put_totals(struct dps_buf *buf, const struct dps_flow_totals *totals)
{
    dps_buf_puts(buf, dps_human_counted(totals->n_flows, "flow").text);
    if (totals->n_counted)
        dps_buf_printf(buf, ", %s hit, %s packet%s", dps_human_exact(totals->n_hit).text,
                       dps_human_count((double)totals->packets).text,
                       totals->packets == 1 ? "" : "s");
}

static void put_title(struct flow_page *page, const struct dps_dump *dump)
{
    struct dps_buf *buf = &page->out->buf;
    struct dps_flow_totals totals = dps_totals_of_dumps(dump, 1);
    dps_html_put(buf, "<h1>", dump->name, "</h1>\n<p class=\"totals\">");
    put_totals(buf, &totals);
    page->all_packets = totals.packets;
    if (page->view->filtered)
        dps_buf_printf(buf, "; chosen by a filter from %s", dps_human_exact(dump->flows.n).text);
    if (dump->damages.n)
        dps_buf_printf(buf, "; <strong>%s damaged and skipped</strong>",
                       dps_human_exact(dump->damages.n).text);
    dps_buf_puts(buf, "</p>\n");
}

static void put_nav_title(struct flow_page *page, struct dps_slice title)
{
    dps_buf_puts(&page->nav, "<p>");
    dps_markup_put(&page->nav, title);
    dps_buf_puts(&page->nav, "</p>\n");
}

/* Adds a fold and a link to it.  It takes the texts in 'page->id' and 'page->name'. */
static void add_fold(struct flow_page *page, struct dps_outline *outline,
                     const struct dps_flow_totals *totals)
{
    struct dps_buf *heading = &page->heading, *nav = &page->nav;
    const char *id = dps_scratch_take(&page->id), *name = dps_scratch_take(&page->name);
    dps_buf_printf(heading, "<h2 id=\"%s\"", id);
    dps_html_put(heading, ">", name, " <small>");
    put_totals(heading, totals);
    dps_buf_puts(heading, "</small></h2>");
    dps_outline_add_text(outline, 0, dps_scratch_take(heading), false);
    outline->failed |= page->id.failed || page->name.failed || heading->failed;

    dps_buf_printf(nav, "<a href=\"#%s\"", id);
    if (totals->packets)
        dps_buf_printf(nav, " class=\"hit heat%d\"",
                       dps_page_heat(totals->packets, page->all_packets));
    dps_html_put(nav, "><span>", name, "</span>");
    dps_buf_printf(nav, " <small>%s</small></a>\n", dps_human_exact(totals->n_flows).text);
}

static void start_packing(struct flow_page *page)
{
    if (!page->section.packed)
        dps_buf_puts(&page->out->buf,
                     "<noscript>A page with so many flows needs JavaScript.</noscript>\n");
    page->section.packed = true;
}

static int write_tables(struct flow_page *page, struct dps_outline *outline, struct dps_error *err)
{
    const struct dps_dump *dump = outline->dump;
    struct dps_groups tables;
    int rc =
        dps_groups_make(&tables, dump->selected.at, dump->selected.n, dps_key_table, NULL, err);
    struct dps_page_section section = page->section;
    section.outline = outline;
    section.tables = &tables.keys;
    DPS_EACH (group, &tables.list) {
        struct dps_flow_totals totals = dps_flow_totals_of(group->flows, group->n_flows);
        struct dps_table_digits digits;
        struct dps_slice name = dps_dump_table_name(dump, group->flows[0]->table, &digits);
        dps_page_put_table_id(&page->id, &section, group->flows[0]->table);
        dps_buf_printf(&page->name, "Table %.*s", DPS_SLICE_ARGS(name));
        dps_put_stages(&page->name, dps_owners_of(page->view, dump), name);
        add_fold(page, outline, &totals);
        dps_outline_add_flows(outline, 1, group->flows, group->n_flows);
    }
    rc = rc ?: dps_page_write_rows(&section, page->out, err);
    dps_groups_free(&tables);
    return rc;
}

/* Each root has a fold.  The orphans follow them in one fold, because they can be very many. */
static size_t end_of_fold(const struct dps_outline *tree, size_t first)
{
    const struct dps_outline_row *rows = tree->rows.at;
    size_t end = first + 1;
    while (end < tree->rows.n && (rows[first].detail == DPS_ORPHAN || rows[end].depth > 1 ||
                                  rows[end].detail == DPS_CONTINUED))
        end++;
    return end;
}

static void add_tree_fold(struct flow_page *page, struct dps_outline *outline,
                          const struct dps_outline_row *rows, size_t n_rows)
{
    struct dps_flow_totals totals = { 0 };
    for (size_t i = 0; i < n_rows; i++) {
        if (rows[i].paint == dps_paint_match_row)
            dps_flow_totals_add(&totals, rows[i].object);
    }
    dps_buf_printf(&page->id, "paths_%zu_%zu", page->section.number, outline->rows.n);
    if (rows->detail == DPS_ORPHAN)
        dps_buf_puts(&page->name, "Orphans");
    else
        dps_buf_printf(&page->name, "Port %.*s",
                       DPS_SLICE_ARGS(dps_recirc_port_name(rows->object)));
    add_fold(page, outline, &totals);
    for (size_t i = 0; i < n_rows; i++)
        dps_outline_add(outline, rows[i]);
}

static int write_thread(void *arg, struct dps_outline *tree, struct dps_slice thread,
                        struct dps_error *err)
{
    struct flow_page *page = arg;
    page->section.number++;
    if (thread.len) {
        put_nav_title(page, thread);
        dps_buf_puts(&page->out->buf, "<h2 class=\"thread\">");
        dps_markup_put(&page->out->buf, thread);
        dps_buf_puts(&page->out->buf, "</h2>\n");
    }
    /* A filter that chooses few flows still keeps all that lead to them. */
    if (tree->rows.n > MOST_UNPACKED_TREE_ROWS)
        start_packing(page);

    struct dps_outline outline = { tree->view, tree->dump, .context = tree->context };
    for (size_t first = 1, end; first < tree->rows.n; first = end) {
        end = end_of_fold(tree, first);
        add_tree_fold(page, &outline, tree->rows.at + first, end - first);
    }
    struct dps_page_section section = page->section;
    section.outline = &outline;
    int rc = dps_page_write_rows(&section, page->out, err);
    dps_outline_free(&outline);
    return rc;
}

/* Names that differ only in what an id cannot have must still give different ids. */
static bool choose_anchor(struct flow_page *page, const struct dps_dump *dump,
                          struct dps_buf *anchor)
{
    dps_page_put_id_part(anchor, dps_slice_of(dump->name));
    while (!dps_is_first_sight(&page->anchors, dps_buf_slice(anchor), &anchor->failed) &&
           !anchor->failed)
        dps_buf_putc(anchor, '-');
    page->section.anchor = dps_buf_str(anchor);
    return !anchor->failed;
}

static void put_figure(struct flow_page *page, struct dps_slice svg)
{
    struct dps_buf *buf = &page->out->buf;
    dps_buf_puts(buf,
                 page->view->kind == DPS_OPENFLOW ? "<figure class=\"tables\">\n" : "<figure>\n");
    dps_buf_put_slice(buf, svg);
    dps_buf_puts(buf, "</figure>\n");
}

/* A failure is only a warning, since the page is worth having without its graph. */
static void draw_graph(struct flow_page *page, const struct dps_dump *dump)
{
    if (++page->n_graphs > MOST_GRAPHS) {
        if (page->n_graphs == MOST_GRAPHS + 1)
            page->view->warn("the page has the graphs of only the first %d bridges", MOST_GRAPHS);
        return;
    }
    const struct dps_flow_view alone = dps_view_of_dump(page->view, dump);
    struct dps_buf drawing = { 0 };
    struct dps_error err;
    if (dps_draw_graph(&alone, true, &drawing, &err))
        page->view->warn("the page has no graph: %s", err.text);
    else
        put_figure(page, dps_buf_slice(&drawing));
    dps_buf_free(&drawing);
}

static int put_answers(struct flow_page *page, const struct dps_dump *dump,
                       struct dps_charges *charges, struct dps_error *err)
{
    int rc = dps_page_put_drops(&page->out->buf, page->view, dump, err)
                 ?: dps_charges_make(charges, dump, dps_owners_of(page->view, dump), err);
    if (!rc)
        dps_page_put_owners(&page->out->buf, charges, page->section.first_owner);
    page->section.charges = charges;
    return rc;
}

static int write_dump(struct flow_page *page, const struct dps_dump *dump, struct dps_slice drawing,
                      struct dps_error *err)
{
    const dps_flow_list *flows = &dump->selected;
    struct dps_outline outline = { page->view, dump };
    struct dps_buf anchor = { 0 };
    page->section.most_packets = dps_heat_of(flows).packets.most;
    put_title(page, dump);
    put_nav_title(page, dps_slice_of(dps_dump_short_name(dump)));
    /* The picture of a datapath says more at a glance than its drops, which have no names. */
    bool starts_with_drops = page->view->kind == DPS_OPENFLOW;
    struct dps_charges charges = { 0 };
    int rc = starts_with_drops ? put_answers(page, dump, &charges, err) : 0;
    if (drawing.len && page->view->n_dumps == 1)
        put_figure(page, drawing);
    else if (!drawing.len && flows->n)
        draw_graph(page, dump);
    if (!starts_with_drops)
        rc = dps_page_put_drops(&page->out->buf, page->view, dump, err);

    if (!rc && !choose_anchor(page, dump, &anchor))
        rc = dps_no_memory(err);
    if (!rc && page->view->kind == DPS_DATAPATH)
        rc = dps_tree_each(&outline, drawing.len, write_thread, page, err);
    else if (!rc)
        rc = write_tables(page, &outline, err);
    page->section.first_owner += charges.owners.n;
    page->section.charges = NULL;
    dps_charges_free(&charges);
    dps_buf_free(&anchor);
    dps_outline_free(&outline);
    return rc;
}

/* The page has the graph of each dump before its flows, where Graphviz can draw it.  'drawing' is
 * empty, or one graph for all dumps; a datapath's threads are then merged as they are in it. */
static int write_page(const struct dps_flow_view *view, struct dps_slice drawing,
                      struct dps_output *out, struct dps_error *err)
{
    struct flow_page page = { .view = view, .out = out };
    size_t n_flows = 0;
    for (size_t i = 0; i < view->n_dumps; i++)
        n_flows += view->dumps[i].selected.n;

    const struct dps_page_shell shell = { .script = dps_asset_page_js,
                                          .theme = view->theme->built_in ?: "own" };
    put_head(&out->buf, shell, view);
    if (n_flows > MOST_UNPACKED)
        start_packing(&page);
    if (drawing.len && view->n_dumps > 1)
        put_figure(&page, drawing);
    dps_dump_list dumps = { 0 };
    int rc = dps_list_largest_first(&dumps, view, err);
    DPS_EACH (dump, &dumps)
        rc = rc ?: write_dump(&page, *dump, drawing, err);
    dps_array_free(&dumps);
    dps_buf_puts(&out->buf, "</main>\n<nav>\n");
    dps_buf_append(&out->buf, &page.nav);
    dps_buf_puts(&out->buf, "</nav>\n");
    dps_page_end(&out->buf, &shell);
    dps_buf_free(&page.nav);
    dps_buf_free(&page.heading);
    dps_buf_free(&page.name);
    dps_buf_free(&page.id);
    dps_intern_free(&page.anchors);
    return rc;
}

int dps_write_flow_page(const struct dps_flow_view *view, struct dps_output *out,
                        struct dps_error *err)
{
    return write_page(view, DPS_SLICE(""), out, err);
}

int dps_write_flow_graph_page(const struct dps_flow_view *view, struct dps_output *out,
                              struct dps_error *err)
{
    struct dps_buf drawing = { 0 };
    int rc = dps_has_several_graphs(view) ? 0 : dps_draw_graph(view, true, &drawing, err);
    rc = rc ?: write_page(view, dps_buf_slice(&drawing), out, err);
    dps_buf_free(&drawing);
    return rc;
}
