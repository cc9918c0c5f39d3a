#include "store/decoder.h"

#include "base/intern.h"
#include "store/block_decoder.h"
#include "store/format.h"
#include "store/schema.h"

struct decoded_table {
    struct dps_table *table; /* NULL if it is too new for us: its blocks are then skipped. */
    struct dps_block_decoder blocks;
    uint64_t last_frame; /* The number of the frame that holds its latest block. */
    uint32_t schema;     /* The index of its bytes. */
    bool is_taken;       /* This run has given it an id. */
};

struct dps_decoder {
    struct dps_cursor chunk;
    bool at_start;
    uint64_t run_id; /* As the chunks tell it. */
    uint64_t n_renewals;
    struct dps_origin origin;
    bool origin_is_current;
    struct dps_intern origins; /* The encoded origins of all runs. */

    struct decoded_table *tables[DPS_MAX_TABLES]; /* Of this run, by their ids in it. */
    struct dps_intern schemas;                    /* The encoded tables of all runs. */
    DPS_ARRAY(struct decoded_table *) states;     /* The states of those tables. */
    size_t n_schema_bytes, n_series, n_label_bytes;
    uint64_t n_orphans;

    struct dps_frame frame;
    uint64_t frame_number;
    DPS_ARRAY(struct dps_block *) blocks;
};

struct dps_decoder *dps_decoder_new(void)
{
    return calloc(1, sizeof(struct dps_decoder));
}

static void free_table(struct decoded_table *state)
{
    if (!state)
        return;
    dps_block_free(&state->blocks.block);
    free(state->table);
    free(state);
}

static void start_run(struct dps_decoder *decoder)
{
    memset(decoder->tables, 0, sizeof decoder->tables);
    DPS_EACH (state, &decoder->states) {
        dps_block_decoder_renew(&(*state)->blocks);
        (*state)->is_taken = false;
    }
    decoder->n_series = decoder->n_label_bytes = 0;
    decoder->n_renewals++;
    decoder->origin_is_current = false;
}

void dps_decoder_renew(struct dps_decoder *decoder)
{
    dps_decoder_load(decoder, NULL, 0);
    start_run(decoder);
}

void dps_decoder_free(struct dps_decoder *decoder)
{
    if (!decoder)
        return;
    DPS_EACH (state, &decoder->states)
        free_table(*state);
    dps_array_free(&decoder->states);
    dps_array_free(&decoder->blocks);
    dps_intern_free(&decoder->schemas);
    dps_intern_free(&decoder->origins);
    free(decoder);
}

void dps_decoder_load(struct dps_decoder *decoder, const char *bytes, size_t len)
{
    decoder->chunk = dps_cursor_over(bytes, len);
    decoder->frame.time_ns = 0;
    decoder->at_start = true;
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

/* Whether we may keep so many more bytes of a table or an origin. */
static bool afford(struct dps_decoder *decoder, size_t n_bytes)
{
    decoder->n_schema_bytes += n_bytes;
    return decoder->n_schema_bytes <= DPS_MAX_SCHEMA_BYTES;
}

static int read_origin(struct dps_decoder *decoder, struct dps_cursor in)
{
    if (decoder->origin_is_current)
        return 0;
    if (!dps_origin_decode(in, &(struct dps_origin){ 0 }))
        return -EBADMSG;
    struct dps_slice bytes = dps_slice_span(in.at, in.end);
    if (dps_intern_find(&decoder->origins, bytes) == DPS_NO_ID && !afford(decoder, bytes.len))
        return -E2BIG;
    uint32_t index = dps_intern(&decoder->origins, bytes);
    if (index == DPS_NO_ID)
        return -ENOMEM;
    bytes = decoder->origins.keys.at[index];
    decoder->origin_is_current =
        dps_origin_decode(dps_cursor_over(bytes.at, bytes.len), &decoder->origin);
    return 0;
}

/* Every chunk names its run, so that no damage can give one run's values to another's rows. */
static int follow_run(struct dps_decoder *decoder, uint64_t type, struct dps_cursor in)
{
    uint64_t id = type == DPS_ENTRY_RUN ? dps_get_varint(&in) : 0;
    if (in.bad)
        return -EBADMSG;
    if (id != decoder->run_id)
        start_run(decoder);
    decoder->run_id = id;
    return 0;
}

static int add_table(struct dps_decoder *decoder, struct dps_cursor in,
                     struct decoded_table **statep)
{
    if (decoder->states.n == DPS_MAX_TABLES || !afford(decoder, dps_cursor_left(&in)))
        return -E2BIG;
    struct decoded_table *state = calloc(1, sizeof *state);
    int rc = state ? dps_table_decode(in, &state->table) : -ENOMEM;
    if (!rc || rc == -ENOTSUP) {
        state->schema = dps_intern(&decoder->schemas, dps_slice_span(in.at, in.end));
        rc = state->schema != DPS_NO_ID && dps_array_push(&decoder->states, state) ? 0 : -ENOMEM;
    }
    if (rc) {
        free_table(state);
        return rc;
    }
    state->blocks.block.table = state->table;
    state->is_taken = true;
    *statep = state;
    return 0;
}

static int read_table(struct dps_decoder *decoder, struct dps_cursor in)
{
    uint64_t id = dps_get_bounded(&in, DPS_MAX_TABLES - 1);
    if (in.bad)
        return -EBADMSG;
    if (decoder->tables[id])
        return 0;

    uint32_t schema = dps_intern_find(&decoder->schemas, dps_slice_span(in.at, in.end));
    DPS_EACH (former, &decoder->states) {
        if ((*former)->schema == schema && !(*former)->is_taken) {
            (*former)->is_taken = true;
            decoder->tables[id] = *former;
            return 0;
        }
    }
    return add_table(decoder, in, &decoder->tables[id]);
}

static int decode_block(struct dps_decoder *decoder, struct decoded_table *state,
                        struct dps_cursor in)
{
    struct dps_block *block = &state->blocks.block;
    size_t n_metrics = state->table->n_metrics;
    size_t n_other_series = decoder->n_series - block->rows.n * n_metrics;
    size_t n_other_bytes = decoder->n_label_bytes - state->blocks.n_label_bytes;
    int rc = dps_block_decode(&state->blocks, in, (DPS_MAX_SERIES - n_other_series) / n_metrics);
    decoder->n_series = n_other_series + block->rows.n * n_metrics;
    decoder->n_label_bytes = n_other_bytes + state->blocks.n_label_bytes;
    state->last_frame = decoder->frame_number;
    block->run = decoder->n_renewals;
    if (rc || decoder->n_label_bytes > DPS_MAX_LABEL_BYTES)
        return rc ?: -E2BIG;
    return dps_array_push(&decoder->blocks, block) ? 0 : -ENOMEM;
}

static int read_block(struct dps_decoder *decoder, struct dps_cursor in)
{
    struct decoded_table *state = decoder->tables[dps_get_bounded(&in, DPS_MAX_TABLES - 1)];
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
    int rc = decoder->at_start ? follow_run(decoder, type, in) : 0;
    decoder->at_start = false;
    if (rc)
        return rc;
    switch (type) {
    case DPS_ENTRY_ORIGIN:
        return read_origin(decoder, in);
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
    return decoder->origin.host ? &decoder->origin : NULL;
}

uint64_t dps_decoder_orphans(const struct dps_decoder *decoder)
{
    return decoder->n_orphans;
}
