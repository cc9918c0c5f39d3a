#include "compat/abd/replay.h"

/* The files have no monotonic clock, so one is made that starts here. */
#define START_NS DPS_SECOND

struct cursor {
    size_t word;
    struct dps_row **rows; /* As the stream's objects; NULL for those that are not in the block. */
    int64_t previous_ns;   /* The monotonic time of the sample before. */
};

struct replay {
    const struct dps_abd_samples *samples;
    struct cursor cursors[DPS_ABD_N_STREAMS];
    struct dps_block blocks[DPS_ABD_N_TABLES];
    struct dps_frame frame;
    dps_sink_fn *sink;
    void *context;
};

/* The host comes first, because a total leads its table. */
static const struct source {
    const char *name;
    size_t streams[3];
    size_t n_streams;
} sources[] = {
    { "cpu", { DPS_ABD_HOST, DPS_ABD_CORES, DPS_ABD_SCHEDULER }, 3 },
    { "memory", { DPS_ABD_MEMORY }, 1 },
    { "process", { DPS_ABD_PROCESSES, DPS_ABD_CMDLINES }, 2 },
    { "bpf", { DPS_ABD_PROGRAMS, DPS_ABD_HOLDERS }, 2 },
};

int64_t dps_abd_interval_ns(const struct dps_abd_samples *samples)
{
    int64_t interval_ns = 0;
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        const struct dps_abd_stream *stream = &samples->streams[i];
        if (stream->words.n && stream->interval_ns)
            interval_ns = DPS_MIN(interval_ns ?: INT64_MAX, stream->interval_ns);
    }
    return interval_ns;
}

static const struct dps_abd_entry *peek(const struct replay *replay, size_t index)
{
    const struct dps_abd_stream *stream = &replay->samples->streams[index];
    size_t word = replay->cursors[index].word;
    return word < stream->words.n ? (const struct dps_abd_entry *)&stream->words.at[word] : NULL;
}

static bool is_due(const struct replay *replay, size_t stream)
{
    const struct dps_abd_entry *entry = peek(replay, stream);
    return entry && entry->unix_ns == dps_frame_unix_ns(&replay->frame);
}

static struct dps_block *block_of(struct replay *replay, size_t stream)
{
    return &replay->blocks[dps_abd_stream_table(stream) - dps_abd_tables];
}

static bool put_entry(struct replay *replay, size_t index, const struct dps_abd_entry *entry)
{
    const struct dps_abd_stream *stream = &replay->samples->streams[index];
    const struct dps_abd_object *object = &stream->objects.at[entry->row];
    struct cursor *cursor = &replay->cursors[index];
    struct dps_block *block = block_of(replay, index);
    struct dps_row **row = &cursor->rows[entry->row];
    if (!*row) {
        struct dps_slice labels = stream->objects.keys.keys.at[entry->row];
        *row = dps_row_new(++block->last_id, labels.at, labels.len);
        if (!*row || !dps_block_append(block, *row))
            return false;
        (*row)->flags = index == DPS_ABD_HOST ? DPS_ROW_TOTAL : 0;
        (*row)->born_ns = object->counts_from_zero ? cursor->previous_ns : 0;
    }
    memcpy(dps_block_values(block, *row), entry->values,
           dps_table_stride(block->table) * sizeof(uint64_t));
    if (entry->unix_ns == object->last_ns && !(*row)->retired)
        dps_block_retire(block, *row);
    return true;
}

static bool put_stream(struct replay *replay, size_t stream)
{
    struct cursor *cursor = &replay->cursors[stream];
    for (; is_due(replay, stream); cursor->word += dps_abd_entry_words(stream)) {
        const struct dps_abd_entry *entry = peek(replay, stream);
        if (entry->row != DPS_NO_ID && !put_entry(replay, stream, entry))
            return false;
    }
    cursor->previous_ns = replay->frame.time_ns;
    return true;
}

static bool has_due(const struct replay *replay, const struct source *source)
{
    for (size_t i = 0; i < source->n_streams; i++) {
        if (is_due(replay, source->streams[i]))
            return true;
    }
    return false;
}

static bool put_source(struct replay *replay, const struct source *source, bool ends_tick)
{
    struct dps_block *blocks[DPS_COUNT(source->streams)] = { 0 };
    size_t n_blocks = 0;
    struct dps_frame frame = replay->frame;
    for (size_t i = 0; i < source->n_streams; i++) {
        const struct dps_abd_stream *stream = &replay->samples->streams[source->streams[i]];
        if (!stream->words.n)
            continue;
        struct dps_block *block = block_of(replay, source->streams[i]);
        if (!n_blocks || blocks[n_blocks - 1] != block)
            dps_block_begin(blocks[n_blocks++] = block);
        frame.period_ns = stream->interval_ns;
        if (!put_stream(replay, source->streams[i]))
            return false;
    }
    for (size_t i = 0; i < n_blocks; i++)
        dps_block_end(blocks[i]);
    frame.source = source->name;
    frame.blocks = blocks;
    frame.n_blocks = n_blocks;
    frame.flags = ends_tick ? DPS_FRAME_ENDS_TICK : 0;
    replay->sink(replay->context, &frame);
    replay->frame.events = (struct dps_cursor){ 0 };
    return true;
}

/* Returns false at the end. */
static bool advance(struct replay *replay)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        const struct dps_abd_entry *entry = peek(replay, i);
        next_ns = entry ? DPS_MIN(next_ns, entry->unix_ns) : next_ns;
    }
    if (next_ns == INT64_MAX)
        return false;
    replay->frame.time_ns = next_ns - replay->frame.clock.wall_ns;
    return true;
}

/* With both monitors, the ticks are those of the one for the CPU. */
static bool put_tick(struct replay *replay)
{
    const struct source *bpf = &sources[DPS_COUNT(sources) - 1], *last = NULL;
    bool has_cpu = false;
    for (const struct source *source = sources; source < bpf; source++) {
        last = has_due(replay, source) ? source : last;
        for (size_t i = 0; i < source->n_streams; i++)
            has_cpu |= replay->samples->streams[source->streams[i]].words.n > 0;
    }
    for (const struct source *source = sources; source <= bpf; source++) {
        if (has_due(replay, source) && !put_source(replay, source, source == last || !has_cpu))
            return false;
    }
    return true;
}

/* ABD's monitor does not switch the kernel's statistics on, and writes zeros without them. */
static bool lacks_statistics(const struct dps_abd_stream *programs)
{
    for (size_t i = 0; i < programs->words.n; i += dps_abd_entry_words(DPS_ABD_PROGRAMS)) {
        const struct dps_abd_entry *entry = (const struct dps_abd_entry *)&programs->words.at[i];
        const struct dps_values *values = (const struct dps_values *)entry->values;
        if (values->raw[0] || values->raw[1])
            return false;
    }
    return programs->objects.n;
}

bool dps_abd_replay(const struct dps_abd_samples *samples, dps_sink_fn *sink, void *context)
{
    struct replay replay = { samples, .sink = sink, .context = context };
    replay.frame.clock.wall_ns = samples->first_ns - START_NS;
    struct dps_buf events = { 0 };
    if (lacks_statistics(&samples->streams[DPS_ABD_PROGRAMS]))
        dps_event_warn(&events, "no BPF program shows any run: kernel.bpf_stats_enabled may have "
                                "been off");
    replay.frame.events = dps_cursor_over(events.data, events.len);

    bool ok = !events.failed;
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        block_of(&replay, i)->table = dps_abd_stream_table(i);
        replay.cursors[i].rows =
            calloc(samples->streams[i].objects.n + 1, sizeof(struct dps_row *));
        ok = ok && replay.cursors[i].rows;
    }
    while (ok && advance(&replay))
        ok = put_tick(&replay);

    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++)
        free(replay.cursors[i].rows);
    for (size_t i = 0; i < DPS_ABD_N_TABLES; i++)
        dps_block_free(&replay.blocks[i]);
    dps_buf_free(&events);
    return ok;
}
