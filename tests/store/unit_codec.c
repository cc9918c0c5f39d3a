/* Properties of the recording codec, on random streams whose rows come and go. */
#include <inttypes.h>
#include <stdio.h>

#include "../support/unit.h"
#include "metric/json.h"
#include "store/decoder.h"
#include "store/encoder.h"

#define N_CHUNKS 24
#define N_SEEDS 40

static const char *const labels[] = { "name", "extra" };
static const struct dps_metric metrics[] = {
    { "t.count", DPS_COUNTER, "things", "" },
    { "t.level", DPS_GAUGE, "things", "" },
    { "t.share", DPS_FLOAT_GAUGE, "things", "" },
};
static const struct dps_table table = { "t", "t.rows", DPS_LABELS(labels), DPS_METRICS(metrics) };

struct stream {
    struct dps_chunk chunks[N_CHUNKS];
    struct dps_buf expected[N_CHUNKS];
};

/* Everything that a frame says, as text. */
static void describe(const struct dps_frame *frame, struct dps_buf *out)
{
    dps_buf_printf(out, "%s %" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 "\n", frame->source,
                   frame->time_ns, frame->period_ns, frame->clock.wall_ns, frame->flags);
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);)
        dps_json_fields(out, event.type, event.fields);
    for (size_t i = 0; frame->n_blocks && i < frame->blocks[0]->rows.n; i++) {
        const struct dps_row *row = frame->blocks[0]->rows.at[i];
        const struct dps_values *values = dps_block_at(frame->blocks[0], i);
        dps_buf_printf(out, "%" PRIu64 " %" PRId64, row->id, row->born_ns);
        dps_json_labels(out, NULL, frame->blocks[0]->table, row);
        DPS_EACH_BIT (metric, values->present)
            dps_buf_printf(out, " %" PRIu64 "=%" PRIu64, metric, values->raw[metric]);
    }
}

static void churn(struct dps_block *block, size_t n_wanted, uint64_t *seed)
{
    dps_block_begin(block);
    for (size_t i = 0; i < block->rows.n; i++) {
        if (!block->rows.at[i]->retired && !random_below(seed, 20))
            dps_block_retire(block, block->rows.at[i]);
    }
    while (block->rows.n < n_wanted && random_below(seed, n_wanted)) {
        char name[24];
        snprintf(name, sizeof name, "%" PRIx64, random_magnitude(seed));
        struct dps_row *row = dps_block_add(block, (const char *[]){ name, *seed & 1 ? "x" : "" });
        row->born_ns = (int64_t)random_below(seed, 1000);
    }
    for (size_t i = 0; i < block->rows.n * DPS_COUNT(metrics); i++) {
        struct dps_values *values = dps_block_at(block, i / DPS_COUNT(metrics));
        size_t metric = i % DPS_COUNT(metrics);
        uint64_t step = random_below(seed, 3) ? 0 : dps_unzigzag(random_magnitude(seed));
        if (random_below(seed, 3))
            dps_values_set(values, metric, values->raw[metric] + step);
    }
    dps_block_end(block);
}

/* The format has such fields, though no source writes one. */
static void put_float_field(struct dps_buf *events, const char *name, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    dps_put_string(events, name);
    dps_put_varint(events, DPS_FIELD_FLOAT);
    size_t start = events->len;
    dps_put_varint(events, bits);
    dps_close_part(events, start);
}

static void add_event(struct dps_buf *events, uint64_t *seed)
{
    uint64_t numbers[] = { random_magnitude(seed), random_magnitude(seed) };
    size_t start = dps_event_begin(events, "e", 5);
    dps_event_uint(events, "u", numbers[0]);
    dps_event_int(events, "i", (int64_t)dps_unzigzag(numbers[1]));
    put_float_field(events, "f", (double)numbers[0] / 7);
    dps_event_uints(events, "us", numbers, random_below(seed, 3));
    dps_event_texts(events, "ts", labels, random_below(seed, 3));
    dps_event_end(events, start);
}

static void make_stream(struct stream *stream, size_t n_rows, uint64_t seed)
{
    *stream = (struct stream){ 0 };
    struct dps_encoder *encoder = dps_encoder_new(&(struct dps_origin){ "h", "k", "w", "c", 1 });
    struct dps_block block = { &table };
    struct dps_block *blocks[] = { &block };
    struct dps_frame frame = { "t", .time_ns = 1, .blocks = blocks, .n_blocks = 1 };
    for (size_t i = 0; i < N_CHUNKS; i++) {
        for (uint64_t n = 1 + random_below(&seed, 3); n; n--) {
            struct dps_buf events = { 0 };
            if (random_below(&seed, 2))
                add_event(&events, &seed);
            churn(&block, n_rows, &seed);
            frame.time_ns += (int64_t)random_below(&seed, 3 * DPS_SECOND);
            frame.period_ns = (int64_t)random_below(&seed, DPS_SECOND);
            frame.clock.wall_ns -= !random_below(&seed, 5);
            frame.events = dps_cursor_over(events.data, events.len);
            dps_encoder_add(encoder, &frame);
            describe(&frame, &stream->expected[i]);
            dps_buf_free(&events);
        }
        dps_encoder_cut(encoder, &stream->chunks[i]);
    }
    dps_block_free(&block);
    dps_encoder_free(encoder);
}

static void free_stream(struct stream *stream)
{
    for (size_t i = 0; i < N_CHUNKS; i++) {
        dps_buf_free(&stream->chunks[i].bytes);
        dps_buf_free(&stream->expected[i]);
    }
}

/* Returns the decoder's last answer. */
static int decode(struct dps_decoder *decoder, const struct dps_buf *bytes, struct dps_buf *out)
{
    dps_decoder_load(decoder, bytes->data, bytes->len);
    const struct dps_frame *frame;
    int rc;
    while ((rc = dps_decoder_next(decoder, &frame)) > 0)
        describe(frame, out);
    return rc;
}

static bool reads_back(struct dps_decoder *decoder, struct stream *stream, size_t index)
{
    struct dps_buf text = { 0 };
    assert_int_equal(decode(decoder, &stream->chunks[index].bytes, &text), 0);
    bool same = !strcmp(dps_buf_str(&text), dps_buf_str(&stream->expected[index]));
    dps_buf_free(&text);
    return same;
}

static void reading_can_start_at_any_key_point(void **state)
{
    size_t n_keys = 0;
    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        struct stream stream;
        make_stream(&stream, seed % 8 ? 1 + seed : 700, seed);
        for (size_t first = 0; first < N_CHUNKS; first++) {
            if (!(stream.chunks[first].header.flags & DPS_CHUNK_KEY))
                continue;
            n_keys++;
            struct dps_decoder *decoder = dps_decoder_new();
            for (size_t i = first; i < N_CHUNKS; i++)
                assert_true(reads_back(decoder, &stream, i));
            assert_string_equal(dps_decoder_origin(decoder)->host, "h");
            dps_decoder_free(decoder);
        }
        free_stream(&stream);
    }
    assert_true(n_keys >= 2 * N_SEEDS);
}

static void a_lost_chunk_of_a_small_table_costs_no_other(void **state)
{
    for (uint64_t seed = 0; seed < N_SEEDS; seed++) {
        struct stream stream;
        make_stream(&stream, 1 + seed, seed);
        for (size_t lost = 0; lost < N_CHUNKS; lost++) {
            struct dps_decoder *decoder = dps_decoder_new();
            for (size_t i = 0; i < N_CHUNKS; i++)
                assert_true(i == lost || reads_back(decoder, &stream, i));
            dps_decoder_free(decoder);
        }
        free_stream(&stream);
    }
}

static void a_large_table_admits_its_losses_and_recovers(void **state)
{
    struct stream stream;
    make_stream(&stream, 900, 7);
    size_t n_incomplete = 0;
    for (size_t lost = 0; lost < N_CHUNKS; lost++) {
        struct dps_decoder *decoder = dps_decoder_new();
        for (size_t i = 0; i < N_CHUNKS; i++) {
            uint64_t n_orphans = dps_decoder_orphans(decoder);
            if (i == lost || reads_back(decoder, &stream, i))
                continue;
            n_incomplete++;
            assert_true(dps_decoder_orphans(decoder) > n_orphans);
            assert_in_range(i, lost + 1, lost + 8);
        }
        dps_decoder_free(decoder);
    }
    assert_true(n_incomplete > 0);
    free_stream(&stream);
}

static void a_chunk_is_never_dated_before_earlier_frames(void **state)
{
    struct dps_encoder *encoder = dps_encoder_new(&(struct dps_origin){ 0 });
    struct dps_chunk chunk = { 0 };
    dps_encoder_add(encoder, &(struct dps_frame){ "fast", .time_ns = 900 });
    dps_encoder_cut(encoder, &chunk);
    dps_encoder_add(encoder, &(struct dps_frame){ "slow", DPS_FRAME_SLOW, .time_ns = 100 });
    dps_encoder_cut(encoder, &chunk);
    assert_int_equal(chunk.header.time_ns, 900);
    dps_buf_free(&chunk.bytes);
    dps_encoder_free(encoder);
}

/* The checksums keep such bytes out of real files; a crafted one must still be safe to read. */
static void mangled_chunks_are_refused_or_read_safely(void **state)
{
    size_t n_refused = 0;
    for (uint64_t seed = 0; seed < 10 * N_SEEDS; seed++) {
        struct stream stream;
        make_stream(&stream, 5, seed);
        struct dps_decoder *decoder = dps_decoder_new();
        uint64_t dice = seed;
        for (size_t i = 0; i < N_CHUNKS; i++) {
            struct dps_buf *bytes = &stream.chunks[i].bytes;
            bytes->data[random_below(&dice, bytes->len)] = (char)random_magnitude(&dice);
            int rc = decode(decoder, bytes, &stream.expected[i]);
            assert_true(rc == 0 || rc == -EBADMSG);
            n_refused += rc != 0;
        }
        dps_decoder_free(decoder);
        free_stream(&stream);
    }
    assert_true(n_refused > N_SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_can_start_at_any_key_point),
        cmocka_unit_test(a_lost_chunk_of_a_small_table_costs_no_other),
        cmocka_unit_test(a_large_table_admits_its_losses_and_recovers),
        cmocka_unit_test(a_chunk_is_never_dated_before_earlier_frames),
        cmocka_unit_test(mangled_chunks_are_refused_or_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
