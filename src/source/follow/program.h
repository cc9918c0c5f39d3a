/* Loads and attaches follow.bpf.c, and reads its ring and its counters.  All of it hangs on file
 * descriptors, so the kernel removes it when the process ends, however that happens. */
#pragma once

#include "base/array.h"
#include "source/follow/filter.h"
#include "source/follow/sighting.h"

typedef void dps_record_fn(void *context, const void *record, size_t size);

struct dps_follow_program {
    struct follow_bpf *bpf;
    struct ring_buffer *ring;
    struct dps_follow_switches *switches; /* Shared with the kernel. */
    dps_record_fn *take;
    void *context;
    size_t n_left; /* The records that the present drain may yet take. */
    DPS_ARRAY(struct dps_follow_counts) per_cpu;
};

/* 'program' must have its 'take' and 'context', and stay in place.  It takes no packet on until its
 * switch is set.  'rate' is in packets a second. */
int dps_follow_program_open(struct dps_follow_program *program,
                            const struct dps_packet_filter *filter, uint64_t rate,
                            struct dps_error *err);
void dps_follow_program_close(struct dps_follow_program *program);

/* Says whether we may load programs, and loads none. */
int dps_follow_program_probe(struct dps_error *err);

/* Takes records from the ring.  Returns false if it had to stop before the ring was empty. */
bool dps_follow_program_drain(struct dps_follow_program *program);

/* Attaches to the tracepoint of Open vSwitch, if its module has been loaded by now. */
void dps_follow_program_attach_switch(struct dps_follow_program *program);

/* Puts a sighting of DPS_HOOK_WAITING in the ring, if the packet is in the queue of a UDP socket.
 * With a 'port', it also looks for that socket, which takes some microseconds. */
void dps_follow_program_inspect(const struct dps_follow_program *program, uint32_t slot,
                                uint32_t id, uint16_t port);

/* Sets 'n_missed' to how often a program did not run because it would have interrupted itself. */
int dps_follow_program_count(struct dps_follow_program *program, struct dps_follow_counts *counts,
                             uint64_t *n_missed, struct dps_error *err);
