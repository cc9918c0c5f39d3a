/* The directory of a rotating recording, as its recorder sees it: which segment comes next, and
 * when the oldest may go.  Runs of the recorder follow each other in it, and time in which nothing
 * was recorded does not count.  segments.h says which files are segments. */
#pragma once

#include "base/aside.h"
#include "base/safe_open.h"
#include "base/when.h"
#include "store/segments.h"

struct dps_ring {
    const char *path;
    int64_t keep_ns;
    int fd;
    struct dps_dirent entry;      /* The directory's name in its parent. */
    bool made;                    /* We made the directory. */
    struct dps_segments segments; /* Without the foreign ones. */
    int64_t chunk_ns;             /* When our latest chunk began, or 0. */

    /* The span of the segment that ends last among those of earlier runs; all zeros without one. */
    struct dps_span past;
};

#define DPS_RING_CLOSED ((struct dps_ring){ .fd = -1, .entry.dir_fd = -1 })

enum dps_ring_purpose {
    DPS_RING_CONTINUE,
    DPS_RING_RESTART, /* A new recording is to take the place of the segments. */
    DPS_RING_REMOVE,  /* A file is to take the place of the directory. */
};

/* Makes or opens the directory, and locks it.  Changes nothing in it.  Call dps_ring_close() even
 * after a failure. */
int dps_ring_open(struct dps_ring *ring, const char *path, int64_t keep_ns,
                  enum dps_ring_purpose purpose, struct dps_error *err);
void dps_ring_close(struct dps_ring *ring);

/* Sets all segments aside, which leaves the ring as if it were new. */
int dps_ring_set_aside(struct dps_ring *ring, dps_asides *asides, struct dps_error *err);

/* 0 if there is no segment. */
uint32_t dps_ring_last_number(const struct dps_ring *ring);

/* Lengthens the last segment, if there is one, up to the start of our next chunk. */
void dps_ring_count(struct dps_ring *ring, int64_t chunk_ns, int64_t interval_ns);

/* Whether the last segment is long enough. */
bool dps_ring_is_due(const struct dps_ring *ring);

/* Returns a descriptor that appends to the last file, or -1 if the run is to have a file of its
 * own. Either the file is a bare header, whose segment the run takes over; or it is short and there
 * are many, and then a segment is added whose header the caller must write. */
int dps_ring_resume(struct dps_ring *ring, bool *needs_header);

/* Adds a segment, under the next number whose name is free. */
int dps_ring_advance(struct dps_ring *ring, struct dps_error *err);

/* Deletes the oldest segments of the recording 'id' while they are not needed. */
int dps_ring_trim(struct dps_ring *ring, uint64_t id, struct dps_error *err);

/* After a failed start: removes the directory if we made it. */
void dps_ring_take_back(struct dps_ring *ring);
