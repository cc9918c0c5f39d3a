#include "store/decoder.h"

#include "base/slice.h"
#include "store/block_decoder.h"
#include "store/format.h"
#include "store/schema.h"

/* More rows than one stream will ever have. */
#define IDS_PER_STREAM (UINT64_C(1) << 44)

struct table_state {
    struct dps_table *table; /* NULL if it is beyond us: its blocks are then skipped. */
    struct dps_block_decoder blocks;
    uint64_t last_frame; /* The number of the frame that holds its latest block. */
};

struct dps_decoder {
    struct dps_cursor chunk;
    struct dps_origin *origin;
    struct table_state *tables[DPS_MAX_TABLES];
    DPS_ARRAY(struct table_state *) former; /* Those of earlier streams that this one lacks. */
    size_t n_series;
    uint64_t n_orphans;

    struct dps_frame frame;
    uint64_t frame_number;
    DPS_ARRAY(struct dps_block *) blocks;
};

struct dps_decoder *dps_decoder_new(void)
{
    return calloc(1, sizeof(struct dps_decoder));
}

static void free_table(struct table_state *state)
{
    if (!state)
        return;
    dps_block_free(&state->blocks.block);
    free(state->table);
    free(state);
}

bool dps_decoder_renew(struct dps_decoder *decoder)
{
    if (!dps_array_reserve(&decoder->former, decoder->former.n + DPS_MAX_TABLES))
        return false;
    for (size_t id = 0; id < DPS_MAX_TABLES; id++) {
        struct table_state *state = decoder->tables[id];
        decoder->tables[id] = NULL;
        if (!state || !state->table) {
            free_table(state);
            continue;
        }
        dps_block_free(&state->blocks.block);
        state->blocks.block.generation++;
        state->blocks.id_base += IDS_PER_STREAM;
        state->blocks.intact = false;
        decoder->former.at[decoder->former.n++] = state;
    }
    decoder->n_series = 0;
    dps_decoder_load(decoder, NULL, 0);
    return true;
}

void dps_decoder_free(struct dps_decoder *decoder)
{
    if (!decoder)
        return;
    for (size_t id = 0; id < DPS_MAX_TABLES; id++)
        free_table(decoder->tables[id]);
    DPS_EACH (state, &decoder->former)
        free_table(*state);
    dps_array_free(&decoder->former);
    dps_array_free(&decoder->blocks);
    free(decoder->origin);
    free(decoder);
}

void dps_decoder_load(struct dps_decoder *decoder, const char *bytes, size_t len)
{
    decoder->chunk = dps_cursor_over(bytes, len);
    decoder->frame.time_ns = 0;
}

static bool within(int64_t value, int64_t limit)
{
    return value >= -limit && value <= limit;
}

static int read_clock(struct dps_decoder *decoder, struct dps_cursor in)
{
    struct dps_clock_offsets clock;
    clock.wall_ns = (int64_t)dps_unzigzag(dps_get_varint(&in));
    clock.boot_ns = (int64_t)dps_unzigzag(dps_get_varint(&in));
    if (in.bad || !within(clock.wall_ns, 2 * DPS_TIME_MAX) || !within(clock.boot_ns, DPS_TIME_MAX))
        return -EBADMSG;
    decoder->frame.clock = clock;
    return 0;
}

static bool are_alike(const struct dps_table *a, const struct dps_table *b)
{
    struct dps_buf first = { 0 }, second = { 0 };
    dps_table_encode(&first, a);
    dps_table_encode(&second, b);
    bool alike = !first.failed && !second.failed &&
                 dps_slice_equal(dps_buf_slice(&first), dps_buf_slice(&second));
    dps_buf_free(&first);
    dps_buf_free(&second);
    return alike;
}

static struct table_state *prefer_former(struct dps_decoder *decoder, struct table_state *fresh)
{
    DPS_EACH (place, &decoder->former) {
        struct table_state *former = *place;
        if (are_alike(former->table, fresh->table)) {
            *place = decoder->former.at[--decoder->former.n];
            free_table(fresh);
            return former;
        }
    }
    return fresh;
}

static int read_table(struct dps_decoder *decoder, struct dps_cursor in)
{
    uint64_t id = dps_get_bounded(&in, DPS_MAX_TABLES - 1);
    if (in.bad)
        return -EBADMSG;
    if (decoder->tables[id])
        return 0;

    struct table_state *state = calloc(1, sizeof *state);
    int rc = state ? dps_table_decode(in, &state->table) : -ENOMEM;
    if (rc && rc != -ENOTSUP) {
        free(state);
        return rc;
    }
    state->blocks.block.table = state->table;
    decoder->tables[id] = state->table ? prefer_former(decoder, state) : state;
    return 0;
}

static int decode_block(struct dps_decoder *decoder, struct table_state *state,
                        struct dps_cursor in)
{
    struct dps_block *block = &state->blocks.block;
    size_t n_metrics = state->table->n_metrics;
    size_t n_other_series = decoder->n_series - block->rows.n * n_metrics;
    int rc = dps_block_decode(&state->blocks, in, (DPS_MAX_SERIES - n_other_series) / n_metrics);
    decoder->n_series = n_other_series + block->rows.n * n_metrics;
    state->last_frame = decoder->frame_number;
    if (rc)
        return rc;
    return dps_array_push(&decoder->blocks, block) ? 0 : -ENOMEM;
}

static int read_block(struct dps_decoder *decoder, struct dps_cursor in)
{
    struct table_state *state = decoder->tables[dps_get_bounded(&in, DPS_MAX_TABLES - 1)];
    if (in.bad || (state && state->last_frame == decoder->frame_number))
        return -EBADMSG;
    if (state && !state->table)
        return 0;
    int rc = state ? decode_block(decoder, state, in) : -ENOENT;
    decoder->n_orphans += rc == -ENOENT;
    return rc == -ENOENT ? 0 : rc;
}

static int read_frame(struct dps_decoder *decoder, struct dps_cursor in)
{
    struct dps_frame *frame = &decoder->frame;
    frame->source = dps_get_string(&in);
    frame->flags = dps_get_varint(&in);
    frame->period_ns = (int64_t)dps_get_bounded(&in, DPS_TIME_MAX);
    uint64_t time_ns = (uint64_t)frame->time_ns + dps_unzigzag(dps_get_varint(&in));
    frame->events = dps_get_part(&in);
    uint64_t n_blocks = dps_get_bounded(&in, DPS_MAX_TABLES);
    if (in.bad || time_ns > DPS_TIME_MAX || !dps_events_valid(frame->events))
        return -EBADMSG;
    frame->time_ns = (int64_t)time_ns;

    decoder->frame_number++;
    decoder->blocks.n = 0;
    for (uint64_t i = 0; i < n_blocks; i++) {
        int rc = read_block(decoder, dps_get_part(&in));
        if (rc)
            return rc;
    }
    frame->blocks = decoder->blocks.at;
    frame->n_blocks = decoder->blocks.n;
    return 1;
}

static int read_entry(struct dps_decoder *decoder)
{
    uint64_t type = dps_get_varint(&decoder->chunk);
    struct dps_cursor in = dps_get_part(&decoder->chunk);
    if (in.bad)
        return -EBADMSG;
    switch (type) {
    case DPS_ENTRY_ORIGIN:
        return decoder->origin ? 0 : dps_origin_decode(in, &decoder->origin);
    case DPS_ENTRY_CLOCK:
        return read_clock(decoder, in);
    case DPS_ENTRY_TABLE:
        return read_table(decoder, in);
    case DPS_ENTRY_FRAME:
        return read_frame(decoder, in);
    default:
        return 0;
    }
}

int dps_decoder_next(struct dps_decoder *decoder, const struct dps_frame **framep)
{
    int rc = 0;
    while (!rc && dps_cursor_left(&decoder->chunk))
        rc = read_entry(decoder);
    if (rc < 0)
        dps_cursor_spoil(&decoder->chunk);
    if (rc > 0)
        *framep = &decoder->frame;
    return rc;
}

const struct dps_origin *dps_decoder_origin(const struct dps_decoder *decoder)
{
    return decoder->origin;
}

uint64_t dps_decoder_orphans(const struct dps_decoder *decoder)
{
    return decoder->n_orphans;
}
