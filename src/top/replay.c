#include "top/replay.h"

int dps_replay_advance(struct dps_replay *replay, struct dps_instant until, uint64_t max_ticks,
                       struct dps_error *err)
{
    struct dps_live *live = replay->live;
    for (uint64_t first_tick = live->n_ticks; !replay->ended;) {
        if (!replay->pending) {
            int rc = replay->tape->next(replay->tape->context, &replay->pending, err);
            if (rc <= 0) {
                replay->pending = NULL;
                replay->ended = true;
                return rc;
            }
        }
        bool due = dps_frame_time_as(replay->pending, until) <= until.ns || !live->n_ticks;
        if (live->n_ticks - first_tick >= max_ticks || (!due && !live->within_tick))
            break;
        dps_live_add(live, replay->pending);
        replay->pending = NULL;
    }
    return live->out_of_memory ? dps_no_memory(err) : 0;
}

int dps_replay_step(struct dps_replay *replay, struct dps_error *err)
{
    return dps_replay_advance(replay, (struct dps_instant){ .ns = INT64_MAX }, 1, err);
}

int dps_replay_seek(struct dps_replay *replay, struct dps_instant target, struct dps_error *err)
{
    int64_t history_ns =
        DPS_MIN(replay->tape->interval_ns, DPS_TIME_MAX / DPS_HISTORY) * DPS_HISTORY;
    struct dps_instant start = { target.wall, DPS_MAX(target.ns, 0) - history_ns };
    replay->pending = NULL;
    replay->ended = false;
    dps_live_free(replay->live);
    return replay->tape->seek(replay->tape->context, start, err)
               ?: dps_replay_advance(replay, target, UINT64_MAX, err);
}

struct dps_instant dps_replay_resolve(const struct dps_tape *tape, struct dps_when when)
{
    struct dps_instant instant = dps_when_resolve(when, &tape->span);
    instant.ns = DPS_MIN(instant.ns, INT64_MAX - DPS_TIME_MAX) + tape->interval_ns / 4;
    return instant;
}
