/* A trace under way: its packets and its tracks.  Perfetto sorts what it reads, so packets go out
 * in any order of time.  A lack of memory marks the output as failed, and is reported when that is
 * next drained. */
#pragma once

#include "export/perfetto/proto.h"

/* Each sequence of packets has interned data of its own. */
enum dps_sequence {
    DPS_SEQUENCE_TRACKS = 1,
    DPS_SEQUENCE_SAMPLES,
};

/* All zeros, but for 'output' and 'out', is an empty trace. */
struct dps_pf_trace {
    struct dps_output *output;
    struct dps_buf *out; /* The buffer of 'output'. */
    int rc;              /* The first failure of the output, which 'err' describes. */
    struct dps_error err;

    int64_t start_ns, end_ns; /* The first frame's time, and the latest of anything. */
    uint64_t run;             /* Of the recorder, as in the latest block. */
    uint64_t last_uuid;
    uint64_t n_counters;

    DPS_MAP(uint64_t) groups; /* Their uuids. */
    struct dps_buf key, name; /* Scratch space, which any function may overwrite. */
};

/* Two messages that are open: a packet and what it carries. */
struct dps_perfetto_packet {
    size_t outer, inner;
};

void dps_pf_free(struct dps_pf_trace *trace);

/* Drains the output.  Rows come and go in calls that cannot fail, so a failure is kept in 'rc', and
 * what is written after it is dropped. */
void dps_pf_drain(struct dps_pf_trace *trace);

/* Begins a packet with the message 'field'. */
struct dps_perfetto_packet dps_pf_open(struct dps_pf_trace *trace, enum dps_sequence sequence,
                                       unsigned flags, int64_t time_ns, unsigned field);
struct dps_perfetto_packet dps_pf_open_event(struct dps_pf_trace *trace,
                                             enum dps_pb_event_type type, uint64_t track,
                                             int64_t time_ns);
void dps_pf_close(struct dps_pf_trace *trace, struct dps_perfetto_packet packet);

/* Makes a sequence forget what it has interned, and begins its defaults. */
struct dps_perfetto_packet dps_pf_open_defaults(struct dps_pf_trace *trace,
                                                enum dps_sequence sequence);

/* The number, from 1, of 'key' in 'table'; and whether that is its first time. */
uint32_t dps_pf_intern(struct dps_pf_trace *trace, struct dps_intern *table, struct dps_slice key,
                       bool *is_new);

/* As dps_pf_intern() for a text, which is sent as the interned 'field' of 'sequence' if it is new.
 */
uint32_t dps_pf_intern_text(struct dps_pf_trace *trace, struct dps_intern *table,
                            enum dps_sequence sequence, unsigned field, const char *text);

/* These return a track's uuid.  A 'parent' of 0 is the top.  The first two make a new track. */
uint64_t dps_pf_track(struct dps_pf_trace *trace, uint64_t parent, const char *name);
uint64_t dps_pf_counter(struct dps_pf_trace *trace, uint64_t parent, const char *name);

/* Finds or makes the one track that has this name and parent. */
uint64_t dps_pf_group(struct dps_pf_trace *trace, uint64_t parent, const char *name);

/* A 'name' that is not NULL replaces the one before. */
uint64_t dps_pf_process(struct dps_pf_trace *trace, uint32_t pid, const char *name);
uint64_t dps_pf_thread(struct dps_pf_trace *trace, uint32_t pid, uint32_t tid, const char *name);

/* Whether a number can be a task's.  0 is the idle task, which Perfetto keeps for itself. */
static inline bool dps_pf_is_task(uint64_t id)
{
    return id && id <= INT32_MAX;
}
