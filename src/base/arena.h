/* Memory that is handed out in small pieces, which never move, and taken back all at once. */
#pragma once

#include <stddef.h>

/* All zeros is an empty arena. */
struct dps_arena {
    struct dps_arena_block *block;
    char *next;
    size_t room;
};

/* The slow path of dps_arena_alloc(). */
void *dps_arena_grow(struct dps_arena *arena, size_t size);

/* Not zeroed, and aligned for pointers.  NULL if memory ran out. */
static inline void *dps_arena_alloc(struct dps_arena *arena, size_t size)
{
    size = (size + sizeof(void *) - 1) & -sizeof(void *);
    if (size >= arena->room)
        return dps_arena_grow(arena, size);
    arena->next += size;
    arena->room -= size;
    return arena->next - size;
}

/* Makes all that 'other' has handed out live as long as 'arena', and leaves 'other' empty. */
void dps_arena_adopt(struct dps_arena *arena, struct dps_arena *other);

/* Takes everything back, but keeps some memory for the next round. */
void dps_arena_clear(struct dps_arena *arena);
void dps_arena_free(struct dps_arena *arena);
