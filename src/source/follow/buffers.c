#include "source/follow/buffers.h"

/* The whole burst that a run may begin with can wait in one queue. */
#define MAX_BUFFERS DPS_FOLLOW_SLOTS
#define INDEX_BITS 16

static struct dps_followed_buffer **chain_of(const struct dps_followed_buffers *buffers,
                                             uint32_t id)
{
    return &buffers->by_id[id * GOLDEN >> (64 - INDEX_BITS)];
}

bool dps_followed_buffers_init(struct dps_followed_buffers *buffers)
{
    TAILQ_INIT(&buffers->all);
    buffers->by_id = calloc(1 << INDEX_BITS, sizeof(void *));
    return buffers->by_id;
}

void dps_followed_buffers_free(struct dps_followed_buffers *buffers)
{
    struct dps_followed_buffer *next = TAILQ_FIRST(&buffers->all);
    for (struct dps_followed_buffer *buffer; (buffer = next);) {
        next = TAILQ_NEXT(buffer, link);
        dps_followed_buffers_remove(buffers, buffer);
    }
    free((void *)buffers->by_id);
}

struct dps_followed_buffer *dps_followed_buffers_add(struct dps_followed_buffers *buffers,
                                                     uint32_t id)
{
    struct dps_followed_buffer *buffer =
        buffers->n < MAX_BUFFERS ? calloc(1, sizeof *buffer) : NULL;
    if (!buffer)
        return NULL;
    buffer->id = id;
    buffer->next_by_id = *chain_of(buffers, id);
    *chain_of(buffers, id) = buffer;
    TAILQ_INSERT_TAIL(&buffers->all, buffer, link);
    buffers->n++;
    return buffer;
}

struct dps_followed_buffer *dps_followed_buffers_find(const struct dps_followed_buffers *buffers,
                                                      uint32_t id)
{
    struct dps_followed_buffer *buffer = *chain_of(buffers, id);
    while (buffer && buffer->id != id)
        buffer = buffer->next_by_id;
    return buffer;
}

void dps_followed_buffers_unlist(struct dps_followed_buffers *buffers,
                                 struct dps_followed_buffer *buffer)
{
    struct dps_followed_buffer **at = chain_of(buffers, buffer->id);
    while (*at != buffer)
        at = &(*at)->next_by_id;
    *at = buffer->next_by_id;
    TAILQ_REMOVE(&buffers->all, buffer, link);
}

void dps_followed_buffers_remove(struct dps_followed_buffers *buffers,
                                 struct dps_followed_buffer *buffer)
{
    dps_followed_buffers_unlist(buffers, buffer);
    for (struct dps_followed_buffer *next; buffer; buffer = next) {
        next = buffer->riders;
        dps_journey_free(&buffer->journey);
        free(buffer);
        buffers->n--;
    }
}
