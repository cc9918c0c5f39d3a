/* All sources, and the choice among them that -s makes. */
#pragma once

#include "source/source.h"

/* In the order of the list in meson.build.  Ends with NULL. */
extern const struct dps_source_class *const dps_sources[];

/* NULL if there is none. */
const struct dps_source_class *dps_source_named(const char *name);

struct dps_choice {
    const struct dps_source_class *class;
    bool named;      /* Asked for, by name or by an option, so that we must not go on without it. */
    bool is_default; /* Neither that, nor covered by "all". */
};

typedef DPS_ARRAY(struct dps_choice) dps_choices;

/* Goes by 'opts->sources', and by the options that imply a source.  Naming the process source
 * sets 'opts->all_processes'.  This also sets 'explains_losses' and 'finds_namespaces', and
 * gives diagnose its default of --netns. */
int dps_sources_choose(struct dps_source_opts *opts, dps_choices *choices, struct dps_error *err);

/* The CPU time of each of COMMAND's threads.  Only profile reads it, so -s does not offer it. */
extern const struct dps_source_class dps_thread_source;
