/* The buffers that are being followed, by the kernel's id and in the order of their arrival. */
#pragma once

#include <sys/queue.h>

#include "source/follow/journey.h"

struct dps_followed_buffer {
    struct dps_journey journey;
    uint32_t id, slot, parent;
    int64_t inspected_ns;
    struct dps_followed_buffer *next_by_id;
    TAILQ_ENTRY(dps_followed_buffer) link;

    /* A list of those that GRO has merged into it, through their own 'riders'.  A rider has its
     * carrier's steps from 'boarded' on. */
    struct dps_followed_buffer *riders;
    size_t boarded;
};

struct dps_followed_buffers {
    TAILQ_HEAD(, dps_followed_buffer) all;
    struct dps_followed_buffer **by_id;
    size_t n; /* Those that have been made and not yet freed, listed or not. */
};

/* False if memory ran out. */
bool dps_followed_buffers_init(struct dps_followed_buffers *buffers);
void dps_followed_buffers_free(struct dps_followed_buffers *buffers);

/* Makes and lists a buffer.  NULL if there are too many, or if memory ran out. */
struct dps_followed_buffer *dps_followed_buffers_add(struct dps_followed_buffers *buffers,
                                                     uint32_t id);
struct dps_followed_buffer *dps_followed_buffers_find(const struct dps_followed_buffers *buffers,
                                                      uint32_t id);
void dps_followed_buffers_unlist(struct dps_followed_buffers *buffers,
                                 struct dps_followed_buffer *buffer);

/* Unlists a buffer, and frees it and its riders. */
void dps_followed_buffers_remove(struct dps_followed_buffers *buffers,
                                 struct dps_followed_buffer *buffer);
