#include "source/common/keyed.h"

#include "base/wire.h"

/* A row that cannot be found again is of no use. */
static bool remember(struct dps_keyed *keyed, struct dps_row *row)
{
    keyed->labels.borrows = true;
    if (dps_array_reserve(&keyed->rows, keyed->rows.n + 1) &&
        dps_intern(&keyed->labels, (struct dps_slice){ row->labels, row->labels_len }) != DPS_NO_ID)
        return dps_array_push(&keyed->rows, row);
    dps_block_retire(keyed->block, row);
    keyed->failed = true;
    return false;
}

struct dps_values *dps_keyed_values(struct dps_keyed *keyed, const char *const *labels,
                                    int64_t born_ns)
{
    dps_buf_clear(&keyed->packed);
    for (size_t i = 0; i < keyed->block->table->n_labels; i++)
        dps_put_string(&keyed->packed, labels[i]);
    uint32_t id = dps_intern_find(&keyed->labels, dps_buf_slice(&keyed->packed));
    if (id != DPS_NO_ID && !keyed->packed.failed)
        return dps_block_values(keyed->block, keyed->rows.at[id]);

    struct dps_row *row = keyed->packed.failed ? NULL : dps_block_add(keyed->block, labels);
    keyed->failed |= !row;
    if (!row || !remember(keyed, row))
        return NULL;
    row->born_ns = born_ns;
    return dps_block_values(keyed->block, row);
}

int dps_keyed_sweep(struct dps_keyed *keyed, struct dps_error *err)
{
    size_t n_kept = 0;
    DPS_EACH (row, &keyed->rows) {
        if (dps_block_values(keyed->block, *row)->present)
            keyed->rows.at[n_kept++] = *row;
        else
            dps_block_retire(keyed->block, *row);
    }
    if (n_kept != keyed->rows.n) {
        dps_intern_free(&keyed->labels);
        keyed->rows.n = 0;
        for (size_t i = 0; i < n_kept; i++)
            remember(keyed, keyed->rows.at[i]);
    }
    bool failed = keyed->failed;
    keyed->failed = false;
    return failed ? dps_no_memory(err) : 0;
}

void dps_keyed_free(struct dps_keyed *keyed)
{
    dps_intern_free(&keyed->labels);
    dps_array_free(&keyed->rows);
    dps_buf_free(&keyed->packed);
}
