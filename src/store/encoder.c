#include "store/encoder.h"

#include "render/units.h"
#include "store/block_encoder.h"
#include "store/schema.h"

#define KEY_INTERVAL_NS (30 * DPS_SECOND)

/* Starting every chunk from absolute values confines damage to one chunk.  For a large table that
 * has few frames in a chunk it would also undo the delta coding, so that one restarts
 * less often. */
#define SMALL_TABLE_WORDS 2048
#define BLOCKS_PER_RESTART 8

/* Descriptions first appear in two chunks, so that no single damaged one makes
 * others unreadable. */
#define FIRST_COPIES 2

/* Between two runs, a wall clock that went back or jumped further than this was set. */
#define LONGEST_GAP_NS (DPS_SECOND * 3600 * 24 * 366)

struct encoded_table {
    const struct dps_table *table;
    struct dps_block_encoder blocks;
    uint64_t last_chunk; /* The number of the chunk that holds its latest block. */
    unsigned n_since_restart;
    unsigned copies_due;
};

struct dps_encoder {
    struct dps_buf origin;
    unsigned origin_copies_due;
    DPS_ARRAY(struct encoded_table) tables; /* A table's index is its id in the recording. */

    struct dps_chunk chunk;
    uint64_t chunk_number;
    int64_t next_key_ns;
    int64_t last_frame_ns; /* In this chunk. */
    int64_t latest_ns;     /* Of any frame. */
    struct dps_clock_offsets clock;

    uint64_t run_id;
    struct dps_span past; /* Of the runs before. */
    int64_t shift_ns;
    struct dps_buf events; /* Scratch. */
};

struct dps_encoder *dps_encoder_new(const struct dps_origin *origin)
{
    struct dps_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder)
        return NULL;
    dps_origin_encode(&encoder->origin, origin);
    encoder->origin_copies_due = FIRST_COPIES;
    return encoder;
}

void dps_encoder_free(struct dps_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < encoder->tables.n; i++)
        dps_block_encoder_free(&encoder->tables.at[i].blocks);
    dps_array_free(&encoder->tables);
    dps_buf_free(&encoder->origin);
    dps_buf_free(&encoder->events);
    dps_buf_free(&encoder->chunk.bytes);
    free(encoder);
}

static size_t begin_entry(struct dps_buf *out, enum dps_entry_type type)
{
    dps_put_varint(out, type);
    return out->len;
}

static void put_clock(struct dps_encoder *encoder, struct dps_clock_offsets clock)
{
    struct dps_buf *out = &encoder->chunk.bytes;
    size_t start = begin_entry(out, DPS_ENTRY_CLOCK);
    dps_put_varint(out, dps_zigzag((uint64_t)clock.wall_ns));
    dps_put_varint(out, dps_zigzag((uint64_t)clock.boot_ns));
    dps_close_part(out, start);
    encoder->clock = clock;
}

static void make_key(struct dps_encoder *encoder, int64_t time_ns)
{
    encoder->chunk.header.flags |= DPS_CHUNK_KEY;
    encoder->next_key_ns = time_ns + KEY_INTERVAL_NS;
    encoder->origin_copies_due = DPS_MAX(encoder->origin_copies_due, 1);
    for (size_t i = 0; i < encoder->tables.n; i++) {
        struct encoded_table *state = &encoder->tables.at[i];
        state->copies_due = DPS_MAX(state->copies_due, 1);
        state->blocks.safe_id = 0;
    }
}

static void open_chunk(struct dps_encoder *encoder, const struct dps_frame *frame)
{
    encoder->chunk_number++;
    encoder->last_frame_ns = 0;
    /* A slow source's frame may be older than those before it. */
    int64_t time_ns = DPS_MAX(frame->time_ns, encoder->latest_ns);
    encoder->chunk.header = (struct dps_record_header){
        .type = DPS_RECORD_CHUNK,
        .time_ns = time_ns,
        .unix_ns = time_ns + frame->clock.wall_ns,
    };
    if (time_ns >= encoder->next_key_ns)
        make_key(encoder, time_ns);

    struct dps_buf *out = &encoder->chunk.bytes;
    if (encoder->run_id) {
        size_t start = begin_entry(out, DPS_ENTRY_RUN);
        dps_put_varint(out, encoder->run_id);
        dps_close_part(out, start);
    }
    if (encoder->origin_copies_due) {
        size_t start = begin_entry(out, DPS_ENTRY_ORIGIN);
        dps_buf_append(out, &encoder->origin);
        dps_close_part(out, start);
        encoder->origin_copies_due--;
    }
    put_clock(encoder, frame->clock);
}

static struct encoded_table *find_table(struct dps_encoder *encoder, const struct dps_table *table)
{
    for (size_t i = 0; i < encoder->tables.n; i++) {
        if (encoder->tables.at[i].table == table)
            return &encoder->tables.at[i];
    }
    struct encoded_table state = { .table = table, .copies_due = FIRST_COPIES };
    state.blocks.shift_ns = encoder->shift_ns;
    state.blocks.past_ns = encoder->past.end_ns;
    if (!dps_array_push(&encoder->tables, state)) {
        encoder->chunk.bytes.failed = true;
        return NULL;
    }
    return &encoder->tables.at[encoder->tables.n - 1];
}

/* Describes the block's table if that is due, and decides whether the block restarts. */
static void prepare_block(struct dps_encoder *encoder, const struct dps_block *block)
{
    struct encoded_table *state = find_table(encoder, block->table);
    if (!state || state->last_chunk == encoder->chunk_number)
        return;
    state->last_chunk = encoder->chunk_number;
    if (state->copies_due || block->words.n <= SMALL_TABLE_WORDS ||
        state->n_since_restart >= BLOCKS_PER_RESTART)
        state->n_since_restart = 0;

    if (state->copies_due) {
        struct dps_buf *out = &encoder->chunk.bytes;
        size_t start = begin_entry(out, DPS_ENTRY_TABLE);
        dps_put_varint(out, (size_t)(state - encoder->tables.at));
        dps_table_encode(out, block->table);
        dps_close_part(out, start);
        state->copies_due--;
    }
}

static void put_block(struct dps_encoder *encoder, const struct dps_block *block)
{
    struct dps_buf *out = &encoder->chunk.bytes;
    struct encoded_table *state = find_table(encoder, block->table);
    if (!state)
        return;
    size_t start = out->len;
    dps_put_varint(out, (size_t)(state - encoder->tables.at));
    dps_block_encode(&state->blocks, block, state->n_since_restart++ == 0, out);
    dps_close_part(out, start);
}

static void put_frame(struct dps_encoder *encoder, const struct dps_frame *frame)
{
    struct dps_buf *out = &encoder->chunk.bytes;
    size_t start = begin_entry(out, DPS_ENTRY_FRAME);
    dps_put_string(out, frame->source);
    dps_put_varint(out, frame->flags);
    dps_put_varint(out, (uint64_t)frame->period_ns);
    dps_put_varint(out, dps_zigzag((uint64_t)(frame->time_ns - encoder->last_frame_ns)));
    encoder->last_frame_ns = frame->time_ns;
    encoder->latest_ns = DPS_MAX(encoder->latest_ns, frame->time_ns);

    dps_put_varint(out, dps_cursor_left(&frame->events));
    dps_buf_add(out, frame->events.at, dps_cursor_left(&frame->events));

    dps_put_varint(out, frame->n_blocks);
    for (size_t i = 0; i < frame->n_blocks; i++)
        put_block(encoder, frame->blocks[i]);
    dps_close_part(out, start);
}

static void add_frame(struct dps_encoder *encoder, const struct dps_frame *frame)
{
    if (!encoder->chunk.bytes.len)
        open_chunk(encoder, frame);
    else if (memcmp(&frame->clock, &encoder->clock, sizeof frame->clock) != 0)
        put_clock(encoder, frame->clock);

    for (size_t i = 0; i < frame->n_blocks; i++)
        prepare_block(encoder, frame->blocks[i]);
    put_frame(encoder, frame);
}

void dps_encoder_continue(struct dps_encoder *encoder, uint64_t id, const struct dps_span *past)
{
    encoder->run_id = id;
    encoder->past = *past;
}

/* A reboot starts the monotonic clock afresh, so only the wall clock knows how long the gap was. */
static void bridge_gap(struct dps_encoder *encoder, const struct dps_frame *first)
{
    const struct dps_span *past = &encoder->past;
    int64_t unix_ns = dps_frame_unix_ns(first);
    bool is_known = unix_ns > past->end_unix_ns && unix_ns - LONGEST_GAP_NS < past->end_unix_ns;
    int64_t gap_ns = is_known ? unix_ns - past->end_unix_ns : DPS_SECOND;
    encoder->shift_ns = past->end_ns + gap_ns - first->time_ns;
    /* Without a reboot, all that is left is the jitter of reading two clocks. */
    if (llabs(encoder->shift_ns) < DPS_MS && first->time_ns > past->end_ns)
        encoder->shift_ns = 0;

    struct dps_error message;
    dps_reject(&message, 0, "the recorder was started again at %s, after a gap of %s",
               dps_human_time(unix_ns, "%F %T %Z").text,
               is_known ? dps_human_ns((double)gap_ns).text : "unknown length");
    size_t start =
        dps_event_begin(&encoder->events, DPS_EVENT_WARNING, first->time_ns + encoder->shift_ns);
    dps_event_text(&encoder->events, "message", message.text);
    dps_event_end(&encoder->events, start);
}

void dps_encoder_add(struct dps_encoder *encoder, const struct dps_frame *frame)
{
    if (!encoder->past.end_ns) {
        add_frame(encoder, frame);
        return;
    }
    dps_buf_clear(&encoder->events);
    if (!encoder->chunk_number)
        bridge_gap(encoder, frame);
    struct dps_frame moved = dps_frame_shifted(frame, encoder->shift_ns, &encoder->events);
    add_frame(encoder, &moved);
    encoder->chunk.bytes.failed |= encoder->events.failed;
}

size_t dps_encoder_pending(const struct dps_encoder *encoder)
{
    return encoder->chunk.bytes.len;
}

void dps_encoder_cut(struct dps_encoder *encoder, struct dps_chunk *chunk)
{
    struct dps_chunk spare = *chunk;
    *chunk = encoder->chunk;
    encoder->chunk = spare;
    dps_buf_clear(&encoder->chunk.bytes);
}

void dps_encoder_force_key(struct dps_encoder *encoder)
{
    encoder->next_key_ns = 0;
}
