#include "base/arena.h"

#include "base/array.h"

#define BLOCK_BYTES ((size_t)32 * 1024)

struct dps_arena_block {
    struct dps_arena_block *older;
    size_t size;
    char bytes[];
};

void *dps_arena_grow(struct dps_arena *arena, size_t size)
{
    size_t block_size = DPS_MAX(size, BLOCK_BYTES);
    struct dps_arena_block *block = malloc(sizeof *block + block_size);
    if (!block)
        return NULL;
    *block = (struct dps_arena_block){ arena->block, block_size };
    *arena = (struct dps_arena){ block, block->bytes + size, block_size - size };
    return block->bytes;
}

void dps_arena_adopt(struct dps_arena *arena, struct dps_arena *other)
{
    struct dps_arena_block **oldest = &arena->block;
    while (*oldest)
        oldest = &(*oldest)->older;
    *oldest = other->block;
    *other = (struct dps_arena){ 0 };
}

void dps_arena_clear(struct dps_arena *arena)
{
    struct dps_arena_block *kept = arena->block;
    if (!kept)
        return;
    while (kept->older) {
        struct dps_arena_block *block = kept->older;
        kept->older = block->older;
        free(block);
    }
    *arena = (struct dps_arena){ kept, kept->bytes, kept->size };
}

void dps_arena_free(struct dps_arena *arena)
{
    dps_arena_clear(arena);
    free(arena->block);
    *arena = (struct dps_arena){ 0 };
}
