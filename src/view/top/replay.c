#include "view/top/replay.h"

#include "render/units.h"

/* What a seek plays before its target, at least: findings take some seconds to show. */
#define LEAST_HISTORY_NS (10 * DPS_SECOND)

int dps_replay_advance(struct dps_replay *replay, struct dps_instant until, uint64_t max_ticks,
                       struct dps_error *err)
{
    struct dps_live *live = &replay->feed->live;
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
        dps_live_findings_add(&replay->feed->findings, replay->pending);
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
    history_ns = DPS_MAX(history_ns, LEAST_HISTORY_NS);
    const struct dps_span *span = &replay->tape->span;
    int64_t end_ns = target.wall ? span->end_unix_ns : span->end_ns;
    struct dps_instant start = { target.wall, DPS_CLAMP(target.ns, 0, end_ns) - history_ns };
    replay->pending = NULL;
    replay->ended = false;
    dps_live_free(&replay->feed->live);
    dps_live_findings_free(&replay->feed->findings);
    replay->feed->findings.zero_ns = span->start_ns;
    return replay->tape->seek(replay->tape->context, start, err)
               ?: dps_replay_advance(replay, target, UINT64_MAX, err);
}

int dps_replay_resolve(const struct dps_tape *tape, struct dps_when when,
                       struct dps_instant *instant, struct dps_error *err)
{
    const struct dps_span *span = &tape->span;
    *instant = dps_when_resolve(when, span);
    int64_t slack_ns = DPS_MAX(tape->interval_ns, DPS_SECOND);
    int64_t first_ns =
        instant->wall ? DPS_MIN(span->start_unix_ns, span->end_unix_ns) : span->start_ns;
    int64_t last_ns =
        instant->wall ? DPS_MAX(span->start_unix_ns, span->end_unix_ns) : span->end_ns;
    if (instant->ns < first_ns - slack_ns || instant->ns > last_ns + slack_ns)
        return dps_reject(err, -ERANGE, "that time is not in the recording: it lasts %s from %s",
                          dps_human_ns((double)(span->end_ns - span->start_ns)).text,
                          dps_human_time(span->start_unix_ns, "%F %T %Z").text);
    instant->ns = DPS_MIN(instant->ns, last_ns) + tape->interval_ns / 4;
    return 0;
}
