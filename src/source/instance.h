/* An open source: its state, its blocks, and the frame that they make. */
#pragma once

#include "source/common/netns_slots.h"
#include "source/source.h"

/* What the sources of one sampler have in common.  It outlasts them. */
struct dps_source_shared {
    struct dps_trouble_board board;
    struct dps_netns_finder *finder; /* May be NULL. */
};

struct dps_source {
    const struct dps_source_class *class;
    void *state;
    struct dps_sample sample;
    struct dps_netns_slots slots;
    struct dps_trouble_reader trouble;
    bool wakes_for_trouble;
    int64_t shortest_period_ns; /* Of a slow source whose rest is ended by news. */
    struct dps_block *block_list[DPS_MAX_SOURCE_TABLES];

    /* It lacks the flags, the period and the clock, which the sampler adds. */
    struct dps_frame frame;
    struct dps_error last_failure;
    atomic_uint_fast64_t read_ns, n_failures; /* Of all reads so far.  Any thread may look. */
};

/* A failure's message does not name the source. */
int dps_source_open(const struct dps_source_class *class, const struct dps_source_opts *opts,
                    struct dps_source **sourcep, struct dps_error *err);
int dps_source_open_among(const struct dps_source_class *class, const struct dps_source_opts *opts,
                          struct dps_source_shared *shared, struct dps_source **sourcep,
                          struct dps_error *err);
void dps_source_close(struct dps_source *source);

/* Fills 'source->frame'.  Returns false if the read failed, which the frame then tells in a
 * warning, unless the read before failed in the same way. */
bool dps_source_read(struct dps_source *source);

/* Whether 'class' would open on this host, for this user. */
int dps_source_probe(const struct dps_source_class *class, struct dps_error *err);
