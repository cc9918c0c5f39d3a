#include "metric/frame_batch.h"

#include <string.h>

/* How far back to look for a block with the same rows. */
#define RECENT_OWNERS 64

static void *copy_bytes(struct dps_batch *batch, const void *bytes, size_t len)
{
    void *copy = dps_arena_alloc(&batch->arena, len);
    batch->n_bytes += len;
    return copy && len ? memcpy(copy, bytes, len) : copy;
}

static bool hold_rows(struct dps_batch *batch, struct dps_block *block)
{
    for (size_t back = 1; back <= DPS_MIN(batch->owners.n, RECENT_OWNERS); back++) {
        const struct dps_block *owner = batch->owners.at[batch->owners.n - back];
        if (owner->table != block->table)
            continue;
        if (owner->generation != block->generation || owner->rows.n != block->rows.n)
            break;
        block->rows.at = owner->rows.at;
        return true;
    }
    block->rows.at = copy_bytes(batch, block->rows.at, block->rows.n * sizeof(struct dps_row *));
    if (!block->rows.at || !dps_array_push(&batch->owners, block))
        return false;
    DPS_EACH (row, &block->rows)
        dps_row_ref(*row);
    return true;
}

static struct dps_block *copy_block(struct dps_batch *batch, const struct dps_block *block)
{
    struct dps_block *copy = copy_bytes(batch, block, sizeof *block);
    if (!copy)
        return NULL;
    copy->words.at = copy_bytes(batch, block->words.at, block->words.n * sizeof(uint64_t));
    return copy->words.at && hold_rows(batch, copy) ? copy : NULL;
}

bool dps_batch_add(struct dps_batch *batch, const struct dps_frame *frame)
{
    struct dps_frame copy = *frame;
    struct dps_block **blocks =
        copy_bytes(batch, frame->blocks, frame->n_blocks * sizeof(struct dps_block *));
    size_t len = (size_t)(frame->events.end - frame->events.at);
    copy.source = copy_bytes(batch, frame->source, strlen(frame->source) + 1);
    copy.blocks = blocks;
    copy.events.at = copy_bytes(batch, frame->events.at, len);
    if (!copy.source || !blocks || !copy.events.at)
        return false;
    copy.events.end = copy.events.at + len;
    for (size_t i = 0; i < frame->n_blocks; i++) {
        blocks[i] = copy_block(batch, blocks[i]);
        if (!blocks[i])
            return false;
    }
    batch->n_bytes += sizeof copy;
    return dps_array_push(&batch->frames, copy);
}

void dps_batch_clear(struct dps_batch *batch)
{
    DPS_EACH (owner, &batch->owners) {
        DPS_EACH (row, &(*owner)->rows)
            dps_row_unref(*row);
    }
    batch->frames.n = batch->owners.n = batch->n_bytes = 0;
    dps_arena_clear(&batch->arena);
}

void dps_batch_free(struct dps_batch *batch)
{
    dps_batch_clear(batch);
    dps_array_free(&batch->frames);
    dps_array_free(&batch->owners);
    dps_arena_free(&batch->arena);
}
