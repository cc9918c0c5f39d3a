#include "store/block_decoder.h"

#include "base/clock.h"
#include "store/format.h"

/* Adding rows to a block.  After a restart, those that are not described come from 'known'. */
struct adder {
    struct dps_block *block;
    const struct dps_block *known;
    size_t next_known;
    size_t max_rows;
};

static int remove_rows(struct dps_block *block, struct dps_cursor in, uint64_t id_base)
{
    size_t index = 0;
    for (uint64_t id = id_base; dps_cursor_left(&in); index++) {
        id += dps_get_varint(&in);
        while (index < block->rows.n && block->rows.at[index]->id < id)
            index++;
        if (in.bad || index == block->rows.n || block->rows.at[index]->id != id) {
            dps_cursor_spoil(&in);
            break;
        }
        dps_block_at(block, index)->present = 0;
        dps_block_retire(block, block->rows.at[index]);
    }
    dps_block_end(block);
    return in.bad ? -EBADMSG : 0;
}

static struct dps_row *find_known(struct adder *adder, uint64_t id)
{
    for (; adder->known && adder->next_known < adder->known->rows.n; adder->next_known++) {
        struct dps_row *row = adder->known->rows.at[adder->next_known];
        if (row->id >= id)
            return row->id == id ? row : NULL;
    }
    return NULL;
}

static int new_row(const struct dps_table *table, struct dps_cursor in, uint64_t id,
                   struct dps_row **rowp)
{
    uint64_t flags = dps_get_varint(&in);
    uint64_t born_ns = dps_get_bounded(&in, DPS_TIME_MAX);
    const char *labels = in.at;
    for (size_t i = 0; i < table->n_labels; i++)
        dps_get_string(&in);
    if (in.bad)
        return -EBADMSG;

    struct dps_row *row = dps_row_new(id, labels, (size_t)(in.at - labels));
    if (!row)
        return -ENOMEM;
    row->flags = (uint8_t)flags;
    row->born_ns = (int64_t)born_ns;
    *rowp = row;
    return 0;
}

static int add_row(struct adder *adder, struct dps_cursor *in, uint64_t id, bool described)
{
    struct dps_block *block = adder->block;
    if (block->rows.n && id <= block->rows.at[block->rows.n - 1]->id)
        return -EBADMSG;
    if (block->rows.n >= adder->max_rows)
        return -E2BIG;

    struct dps_cursor description = described ? dps_get_part(in) : *in;
    struct dps_row *row = find_known(adder, id);
    int rc = 0;
    if (row)
        dps_row_ref(row);
    else
        rc = described ? new_row(block->table, description, id, &row) : -ENOENT;
    if (rc)
        return rc;
    block->last_id = DPS_MAX(block->last_id, id);
    return dps_block_append(block, row) ? 0 : -ENOMEM;
}

static int add_rows(struct adder *adder, struct dps_cursor in, uint64_t id_base)
{
    for (uint64_t last_id = id_base; dps_cursor_left(&in);) {
        uint64_t first_id = last_id + dps_get_varint(&in);
        uint64_t run = dps_get_varint(&in);
        for (uint64_t i = 0; i < run >> 1; i++) {
            last_id = first_id + i;
            int rc = add_row(adder, &in, last_id, run & 1);
            if (rc)
                return rc;
        }
    }
    return in.bad ? -EBADMSG : 0;
}

static bool same_rows(const struct dps_block *a, const struct dps_block *b)
{
    return a->rows.n == b->rows.n &&
           (!a->rows.n || !memcmp(a->rows.at, b->rows.at, a->rows.n * sizeof(struct dps_row *)));
}

/* On failure the old rows stay, for a later restart to refer to. */
static int replace_rows(struct dps_block_decoder *decoder, struct dps_cursor added, size_t max_rows)
{
    struct dps_block *block = &decoder->block;
    struct dps_block fresh = { .table = block->table, .last_id = block->last_id };
    struct adder adder = { .block = &fresh, .known = block, .max_rows = max_rows };
    int rc = add_rows(&adder, added, decoder->id_base);
    if (rc) {
        dps_block_free(&fresh);
        return rc;
    }
    fresh.generation = block->generation + !same_rows(block, &fresh);
    dps_block_free(block);
    *block = fresh;
    return 0;
}

static int apply_changes(struct dps_block *block, struct dps_cursor skips, struct dps_cursor deltas)
{
    uint64_t *words = block->words.at;
    size_t n_words = block->words.n;
    for (size_t next = 0; dps_cursor_left(&skips); next++) {
        uint64_t skip = dps_get_varint(&skips);
        if (skip >= n_words - next)
            return -EBADMSG;
        next += skip;
        words[next] += dps_unzigzag(dps_get_varint(&deltas));
    }

    uint64_t present = 0;
    for (size_t i = 0; i < block->rows.n; i++)
        present |= dps_block_at(block, i)->present;
    return skips.bad || deltas.bad || present & ~dps_table_all(block->table) ? -EBADMSG : 0;
}

static size_t count_label_bytes(const struct dps_block *block)
{
    size_t n = 0;
    DPS_EACH (row, &block->rows)
        n += (*row)->labels_len;
    return n;
}

void dps_block_decoder_renew(struct dps_block_decoder *decoder)
{
    dps_block_free(&decoder->block);
    decoder->block.generation++;
    decoder->id_base = decoder->block.last_id + 1;
    decoder->n_label_bytes = 0;
    decoder->intact = false;
}

int dps_block_decode(struct dps_block_decoder *decoder, struct dps_cursor in, size_t max_rows)
{
    uint64_t serial = dps_get_varint(&in);
    bool restart = dps_get_varint(&in) & DPS_BLOCK_RESTART;
    struct dps_cursor removed = dps_get_part(&in);
    struct dps_cursor added = dps_get_part(&in);
    struct dps_cursor skips = dps_get_part(&in);
    struct dps_cursor deltas = dps_get_part(&in);

    uint64_t generation = decoder->block.generation;
    int rc;
    if (in.bad)
        rc = -EBADMSG;
    else if (restart)
        rc = replace_rows(decoder, added, max_rows);
    else if (decoder->intact && serial == decoder->serial + 1)
        rc = remove_rows(&decoder->block, removed, decoder->id_base)
                 ?: add_rows(&(struct adder){ &decoder->block, .max_rows = max_rows }, added,
                             decoder->id_base);
    else
        rc = -ENOENT;
    if (!rc)
        rc = apply_changes(&decoder->block, skips, deltas);

    if (decoder->block.generation != generation)
        decoder->n_label_bytes = count_label_bytes(&decoder->block);
    decoder->block.follows_loss = serial > decoder->serial + 1;
    decoder->serial = serial;
    decoder->intact = !rc;
    return rc;
}
