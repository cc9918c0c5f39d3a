#include "series/row_map.h"

void dps_row_state_free(struct dps_row_state *member)
{
    dps_row_unref(member->row);
    free(member);
}

static void let_leave(struct dps_row_state *member, const struct dps_row_map_hooks *hooks)
{
    if (hooks->left)
        hooks->left(hooks->context, member);
    else
        dps_row_state_free(member);
}

/* There must be room. */
static bool let_join(struct dps_row_map *row_map, struct dps_row *row,
                     const struct dps_row_map_hooks *hooks)
{
    struct dps_row_state *member = calloc(1, hooks->member_size);
    if (!member)
        return false;
    member->row = dps_row_ref(row);
    row_map->members.at[row_map->members.n++] = member;
    hooks->joined(hooks->context, member);
    return true;
}

struct veteran {
    struct dps_row_state *member;
    bool stays;
};

static int compare_veterans(const void *a, const void *b)
{
    return dps_row_compare_bytes(((const struct veteran *)a)->member->row,
                                 ((const struct veteran *)b)->member->row);
}

/* Ids mean nothing from one run to the next, so this goes by labels. */
static bool resume(struct dps_row_map *row_map, const struct dps_block *block,
                   const struct dps_row_map_hooks *hooks)
{
    size_t n = row_map->members.n;
    struct veteran *veterans = calloc(n, sizeof *veterans);
    if (!veterans)
        return false;
    for (size_t i = 0; i < n; i++)
        veterans[i].member = row_map->members.at[i];
    qsort(veterans, n, sizeof *veterans, compare_veterans);

    bool ok = true;
    for (row_map->members.n = 0; ok && row_map->members.n < block->rows.n;) {
        struct dps_row *row = block->rows.at[row_map->members.n];
        struct veteran key = { &(struct dps_row_state){ row } };
        struct veteran *found = bsearch(&key, veterans, n, sizeof key, compare_veterans);
        if (!found || found->stays) {
            ok = let_join(row_map, row, hooks);
            continue;
        }
        found->stays = true;
        dps_row_unref(found->member->row);
        found->member->row = dps_row_ref(row);
        row_map->members.at[row_map->members.n++] = found->member;
        hooks->resumed(hooks->context, found->member);
    }
    for (size_t i = 0; i < n; i++) {
        if (!veterans[i].stays)
            let_leave(veterans[i].member, hooks);
    }
    free(veterans);
    return ok;
}

static void remove_missing(struct dps_row_map *row_map, const struct dps_block *block,
                           const struct dps_row_map_hooks *hooks)
{
    size_t kept = 0;
    size_t index = 0;
    for (size_t i = 0; i < row_map->members.n; i++) {
        struct dps_row_state *member = row_map->members.at[i];
        while (index < block->rows.n && block->rows.at[index]->id < member->row->id)
            index++;
        if (index == kept && index < block->rows.n &&
            block->rows.at[index]->id == member->row->id) {
            row_map->members.at[kept++] = member;
            index++;
        } else {
            let_leave(member, hooks);
        }
    }
    row_map->members.n = kept;
}

/* New rows come last, so those that stay are the first of the block. */
bool dps_row_map_follow(struct dps_row_map *row_map, const struct dps_block *block,
                        const struct dps_row_map_hooks *hooks)
{
    if (row_map->generation == block->generation && row_map->members.n == block->rows.n)
        return true;
    if (!dps_array_reserve(&row_map->members, block->rows.n))
        return false;

    if (hooks->resumed && row_map->run != block->run && row_map->members.n &&
        !resume(row_map, block, hooks))
        return false;
    row_map->run = block->run;

    remove_missing(row_map, block, hooks);
    while (row_map->members.n < block->rows.n) {
        if (!let_join(row_map, block->rows.at[row_map->members.n], hooks))
            return false;
    }
    row_map->generation = block->generation;
    return true;
}

void dps_row_map_free(struct dps_row_map *row_map)
{
    for (size_t i = 0; i < row_map->members.n; i++)
        dps_row_state_free(row_map->members.at[i]);
    dps_array_free(&row_map->members);
}
