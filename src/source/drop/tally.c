#include "source/drop/tally.h"

#include <search.h>

enum {
    PACKETS,
    LARGEST_BYTES,
    MTU_BYTES
};

static int compare_tallies(const void *a, const void *b)
{
    const struct dps_drop_tally *first = a, *second = b;
    return dps_row_compare_bytes(first->row, second->row);
}

static struct dps_drop_tally *add_tally(struct dps_drop_tallies *tallies, struct dps_block *block,
                                        struct dps_row *row)
{
    struct dps_drop_tally *tally = calloc(1, sizeof *tally);
    if (tally && dps_array_reserve(&tallies->all, tallies->all.n + 1)) {
        tally->row = row;
        if (tsearch(tally, &tallies->tree, compare_tallies) &&
            dps_block_append(block, dps_row_ref(row))) {
            block->last_id = row->id;
            return tallies->all.at[tallies->all.n++] = tally;
        }
        tdelete(tally, &tallies->tree, compare_tallies);
    }
    free(tally);
    return NULL;
}

struct dps_drop_tally *dps_drop_tally_use(struct dps_drop_tallies *tallies, struct dps_block *block,
                                          const char *const *labels, int64_t born_ns)
{
    struct dps_row *row = dps_row_from_labels(block->last_id + 1, labels, block->table->n_labels);
    if (!row)
        return NULL;
    row->born_ns = born_ns;
    struct dps_drop_tally **found =
        tfind(&(struct dps_drop_tally){ .row = row }, &tallies->tree, compare_tallies);
    struct dps_drop_tally *tally = found ? *found : add_tally(tallies, block, row);
    dps_row_unref(row);
    if (tally)
        tally->n_users++;
    return tally;
}

void dps_drop_tallies_set_rows(struct dps_drop_tallies *tallies, struct dps_block *block,
                               int64_t idle_ns)
{
    bool has_sizes = block->table->n_metrics > MTU_BYTES;
    size_t n_kept = 0;
    DPS_EACH (each, &tallies->all) {
        struct dps_drop_tally *tally = *each;
        struct dps_values *values = dps_block_values(block, tally->row);
        dps_values_set(values, PACKETS, tally->packets);
        if (has_sizes && tally->largest_bytes)
            dps_values_set(values, LARGEST_BYTES, tally->largest_bytes);
        if (has_sizes && tally->mtu_bytes)
            dps_values_set(values, MTU_BYTES, tally->mtu_bytes);
        if (tally->n_users || tally->risen_ns >= idle_ns) {
            tallies->all.at[n_kept++] = tally;
            continue;
        }
        tdelete(tally, &tallies->tree, compare_tallies);
        dps_block_retire(block, tally->row);
        free(tally);
    }
    tallies->all.n = n_kept;
}

void dps_drop_tallies_free(struct dps_drop_tallies *tallies)
{
    tdestroy(tallies->tree, free);
    dps_array_free(&tallies->all);
}
