#include "ovs/flow/analysis/diagram.h"

#include "ovs/flow/analysis/groups.h"

/* The rows that lose the most are shown, however few packets they have. */
#define LOSING_ROWS_OF_BOX 3

/* The eye cannot follow more arrows than this, so they then join whole boxes and not rows. */
#define MOST_ARROWS_TO_ROWS 12

static void add_share(struct dps_flow_traffic *traffic, struct dps_diagram_share share)
{
    traffic->packets += share.packets;
    traffic->lost += share.lost;
    traffic->n_flows += traffic->last != share.flow;
    traffic->is_counted |= share.flow->has_packets;
    traffic->is_upper_bound |= share.is_upper_bound && share.packets;
    traffic->last = share.flow;
}

/* The key of a box within its kind, or of a row within its box. */
static struct dps_slice key_of(struct dps_diagram *diagram, uint32_t owner, struct dps_slice name)
{
    dps_buf_clear(&diagram->key);
    dps_buf_put_slice(&diagram->key, DPS_BYTES_OF(owner));
    dps_buf_put_slice(&diagram->key, name);
    diagram->failed |= diagram->key.failed;
    return dps_buf_slice(&diagram->key);
}

/* The copy of the name in the key that was added last. */
static struct dps_slice newest_name(const struct dps_intern *keys)
{
    return dps_slice_skip(dps_newest_key(keys), sizeof(uint32_t));
}

struct dps_diagram_place dps_diagram_box(struct dps_diagram *diagram, enum dps_box_kind kind,
                                         struct dps_slice title)
{
    const struct dps_diagram_box *box =
        dps_map_add(&diagram->boxes, key_of(diagram, kind, title),
                    (struct dps_diagram_box){ kind, newest_name(&diagram->boxes.keys) });
    diagram->failed |= !box;
    return (struct dps_diagram_place){ box ? box - diagram->boxes.at : 0, DPS_NO_ID };
}

struct dps_diagram_place dps_diagram_row(struct dps_diagram *diagram, struct dps_diagram_place box,
                                         struct dps_slice name)
{
    const struct dps_diagram_row *row =
        dps_map_add(&diagram->rows, key_of(diagram, box.box, name),
                    (struct dps_diagram_row){ newest_name(&diagram->rows.keys), .box = box.box,
                                              .shown_as = DPS_NO_ID });
    diagram->failed |= !row;
    return (struct dps_diagram_place){ box.box, row ? row - diagram->rows.at : 0 };
}

void dps_diagram_add_to_row(struct dps_diagram *diagram, struct dps_diagram_place row,
                            struct dps_diagram_share share)
{
    if (diagram->failed)
        return;
    add_share(&diagram->rows.at[row.row].traffic, share);
    add_share(&diagram->boxes.at[row.box].traffic, share);
    diagram->failed =
        !dps_array_push(&diagram->entries, (struct dps_diagram_entry){ share, row.row });
}

/* NULL if memory ran out. */
static struct dps_flow_traffic *
find_arrow(struct dps_diagram *diagram, struct dps_diagram_place from, struct dps_diagram_place to)
{
    const struct dps_diagram_place ends[] = { from, to };
    struct dps_diagram_arrow *arrow =
        dps_map_add(&diagram->arrows, DPS_BYTES_OF(ends), (struct dps_diagram_arrow){ from, to });
    diagram->failed |= !arrow;
    return diagram->failed ? NULL : &arrow->traffic;
}

void dps_diagram_add_to_arrow(struct dps_diagram *diagram, struct dps_diagram_place from,
                              struct dps_diagram_place to, struct dps_diagram_share share)
{
    struct dps_flow_traffic *traffic = find_arrow(diagram, from, to);
    if (traffic)
        add_share(traffic, share);
}

static int compare_by_packets(const void *left, const void *right, void *arg)
{
    const struct dps_diagram_row *rows = arg;
    const struct dps_diagram_row *a = &rows[*(const uint32_t *)left];
    const struct dps_diagram_row *b = &rows[*(const uint32_t *)right];
    int order = DPS_COMPARE(a->box, b->box) ?: DPS_COMPARE(b->traffic.packets, a->traffic.packets);
    order = order ?: DPS_COMPARE(b->traffic.n_flows, a->traffic.n_flows);
    return order ?: dps_slice_compare(a->name, b->name);
}

/* Marks the row that loses the most among those not yet shown.  False if none loses any. */
static bool show_worst(struct dps_diagram_row *rows, const uint32_t *ids, size_t n_ids)
{
    uint32_t worst = DPS_NO_ID;
    for (size_t i = 0; i < n_ids; i++) {
        if (rows[ids[i]].shown_as == DPS_NO_ID &&
            rows[ids[i]].traffic.lost > (worst == DPS_NO_ID ? 0 : rows[worst].traffic.lost))
            worst = ids[i];
    }
    if (worst != DPS_NO_ID)
        rows[worst].shown_as = worst;
    return worst != DPS_NO_ID;
}

/* 'ids' are all rows of one box, the busiest first.  There is room for one more row. */
static void choose_rows(struct dps_diagram *diagram, const uint32_t *ids, size_t n_ids)
{
    struct dps_diagram_row *rows = diagram->rows.at;
    struct dps_diagram_box *box = &diagram->boxes.at[rows[*ids].box];
    size_t n_shown = n_ids <= DPS_MOST_ROWS_OF_BOX ? n_ids : DPS_MOST_ROWS_OF_BOX - 1, n_chosen = 0;
    while (n_chosen < LOSING_ROWS_OF_BOX && show_worst(rows, ids, n_ids))
        n_chosen++;

    uint32_t rest = (uint32_t)diagram->rows.n;
    for (size_t i = 0; i < n_ids; i++) {
        struct dps_diagram_row *row = &rows[ids[i]];
        if (row->shown_as == DPS_NO_ID)
            row->shown_as = n_chosen++ < n_shown ? ids[i] : rest;
        if (row->shown_as != rest)
            box->rows[box->n_rows++] = ids[i];
    }
    if (n_shown < n_ids) {
        rows[diagram->rows.n++] = (struct dps_diagram_row){ .n_merged = n_ids - n_shown,
                                                            .box = rows[*ids].box,
                                                            .shown_as = rest };
        box->rows[box->n_rows++] = rest;
    }
}

static void merge_rows(struct dps_diagram *diagram)
{
    size_t n_rows = diagram->rows.n;
    uint32_t *ids = calloc(n_rows + 1, sizeof *ids);
    diagram->failed = !ids || !dps_array_reserve(&diagram->rows, n_rows + diagram->boxes.n);
    if (diagram->failed) {
        free(ids);
        return;
    }
    struct dps_diagram_row *rows = diagram->rows.at;
    for (uint32_t i = 0; i < n_rows; i++)
        ids[i] = i;
    qsort_r(ids, n_rows, sizeof *ids, compare_by_packets, rows);
    for (size_t first = 0, end = 0; first < n_rows; first = end) {
        while (end < n_rows && rows[ids[end]].box == rows[ids[first]].box)
            end++;
        choose_rows(diagram, ids + first, end - first);
    }
    free(ids);

    DPS_EACH (entry, &diagram->entries) {
        entry->row = rows[entry->row].shown_as;
        if (rows[entry->row].n_merged)
            add_share(&rows[entry->row].traffic, entry->share);
    }
}

static struct dps_diagram_place shown_place(const struct dps_diagram *diagram,
                                            struct dps_diagram_place place, bool keeps_rows)
{
    place.row =
        keeps_rows && place.row != DPS_NO_ID ? diagram->rows.at[place.row].shown_as : DPS_NO_ID;
    return place;
}

/* The merged arrows have no count of flows, since two arrows may have had the same flow. */
static void merge_arrows(struct dps_diagram *diagram, bool keeps_rows)
{
    __typeof__(diagram->arrows) old = diagram->arrows;
    diagram->arrows = (__typeof__(old)){ 0 };
    DPS_EACH (arrow, &old) {
        struct dps_flow_traffic *sum =
            find_arrow(diagram, shown_place(diagram, arrow->from, keeps_rows),
                       shown_place(diagram, arrow->to, keeps_rows));
        if (!sum)
            break;
        sum->packets += arrow->traffic.packets;
        sum->is_counted |= arrow->traffic.is_counted;
        sum->is_upper_bound |= arrow->traffic.is_upper_bound;
    }
    dps_map_free(&old);
}

void dps_diagram_condense(struct dps_diagram *diagram)
{
    if (!diagram->failed)
        merge_rows(diagram);
    if (!diagram->failed)
        merge_arrows(diagram, true);
    if (diagram->arrows.n > MOST_ARROWS_TO_ROWS)
        merge_arrows(diagram, false);
}

void dps_diagram_free(struct dps_diagram *diagram)
{
    dps_map_free(&diagram->boxes);
    dps_map_free(&diagram->rows);
    dps_map_free(&diagram->arrows);
    dps_array_free(&diagram->entries);
    dps_buf_free(&diagram->key);
}
