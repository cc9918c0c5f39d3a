/* The analysis that makes paths of what the follow source has counted. */
#include "analysis/follow/tables.h"

struct follow_analysis {
    struct dps_analyzer *analyzer;
    struct dps_follow_tallies tallies;
    struct dps_paths paths;
};

static void add(void *state, const struct dps_frame *frame)
{
    struct follow_analysis *follow = state;
    if (!follow->analyzer->is_live)
        dps_follow_tallies_add(&follow->tallies, frame, follow->analyzer->watcher.start_ns);
}

const struct dps_paths *dps_paths_of(const struct dps_analyzer *analyzer)
{
    const struct follow_analysis *follow = dps_analysis_state(analyzer, &dps_follow_analysis);
    return follow->tallies.has_frames ? &follow->paths : NULL;
}

static void describe(const struct dps_analyzer *analyzer, void *state,
                     struct dps_result_tables *results)
{
    struct follow_analysis *follow = state;
    dps_watcher_finish(&follow->tallies.watcher);
    results->failed |= !dps_paths_build(&follow->paths, &follow->tallies, analyzer);
    if (!results->failed && dps_paths_of(analyzer))
        dps_describe_paths(results, &follow->paths);
}

static void free_state(void *state)
{
    struct follow_analysis *follow = state;
    dps_paths_free(&follow->paths);
    dps_follow_tallies_free(&follow->tallies);
}

const struct dps_analysis_class dps_follow_analysis = {
    .state_size = sizeof(struct follow_analysis),
    .add = add,
    .describe = describe,
    .free = free_state,
};
