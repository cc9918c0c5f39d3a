#include "series/zeros.h"

/* A row with a birth, and those of its counters that have had no reading yet. */
struct unread_row {
    uint64_t id, counters;
};

struct dps_zero_table {
    uint64_t next_id;                    /* Rows from this one on are new. */
    DPS_ARRAY(struct unread_row) unread; /* In order of id. */

    /* Of the block before. */
    DPS_ARRAY(struct dps_row *) rows;
    uint64_t generation;
    int64_t time_ns;
};

/* Where a recording is damaged, a zero is lost with its row's first reading, so that what is left
 * has nothing that the whole would not have. */
static int64_t earliest_birth(const struct dps_zeros *zeros, const struct dps_frame *frame,
                              const struct dps_block *block)
{
    int64_t lost_ns =
        block->follows_loss ? frame->time_ns - frame->period_ns - frame->period_ns / 2 : 0;
    return DPS_MAX(zeros->span.start_ns, lost_ns);
}

static bool note_births(struct dps_zero_table *state, const struct dps_block *block,
                        int64_t start_ns)
{
    size_t first_new = dps_block_position(block, state->next_id);
    uint64_t counters = first_new < block->rows.n ? dps_table_counters(block->table) : 0;
    for (size_t i = first_new; counters && i < block->rows.n; i++) {
        const struct dps_row *row = block->rows.at[i];
        state->next_id = row->id + 1;
        if (dps_row_born_since(row, start_ns) &&
            !dps_array_push(&state->unread, (struct unread_row){ row->id, counters }))
            return false;
    }
    return true;
}

static bool has_counted(const struct dps_values *values, uint64_t counters)
{
    DPS_EACH_BIT (metric, counters) {
        if (values->raw[metric])
            return true;
    }
    return false;
}

static bool find_first_readings(struct dps_zeros *zeros, struct dps_zero_table *state,
                                const struct dps_block *block, int64_t time_ns)
{
    size_t n_kept = 0;
    DPS_EACH (unread, &state->unread) {
        size_t index = dps_block_find(block, unread->id);
        if (index == block->rows.n)
            continue;
        const struct dps_values *values = dps_block_at(block, index);
        struct dps_zero zero = { block, index, unread->counters & values->present,
                                 block->rows.at[index]->born_ns };
        if (zero.time_ns < time_ns && has_counted(values, zero.counters) &&
            !dps_array_push(&zeros->found, zero))
            return false;
        unread->counters &= ~values->present;
        if (unread->counters)
            state->unread.at[n_kept++] = *unread;
    }
    state->unread.n = n_kept;
    return true;
}

/* An object may have the labels of one that it replaces, and outputs take the two for one series.
 * Its zero must then come after the other's last reading, and has no place if that is in this very
 * block.  The block's zeros are those from 'first' on. */
static bool follow_predecessors(struct dps_zeros *zeros, size_t first,
                                const struct dps_zero_table *state, const struct dps_block *block)
{
    DPS_MAP(struct dps_zero *) by_labels = { .keys.borrows = true };
    bool ok = true;
    for (struct dps_zero *zero = zeros->found.at; ok && first < zeros->found.n; first++)
        ok = dps_map_add(&by_labels, dps_row_key(dps_zero_row(&zero[first])), &zero[first]);
    for (size_t i = 0; ok && by_labels.n && i < state->rows.n; i++) {
        const struct dps_row *row = state->rows.at[i];
        struct dps_zero **successor = dps_map_find(&by_labels, dps_row_key(row));
        if (!successor || dps_zero_row(*successor) == row)
            continue;
        struct dps_zero *zero = *successor;
        zero->time_ns = DPS_MAX(zero->time_ns, state->time_ns + 1);
        size_t index = dps_block_find(block, row->id);
        if (index < block->rows.n)
            zero->counters &= ~dps_block_at(block, index)->present;
    }
    dps_map_free(&by_labels);
    return ok;
}

static void forget_rows(struct dps_zero_table *state)
{
    DPS_EACH (row, &state->rows)
        dps_row_unref(*row);
    state->rows.n = 0;
}

static bool remember_rows(struct dps_zero_table *state, const struct dps_block *block,
                          int64_t time_ns)
{
    state->time_ns = time_ns;
    if (state->generation == block->generation)
        return true;
    forget_rows(state);
    if (!dps_array_reserve(&state->rows, block->rows.n))
        return false;
    DPS_EACH (row, &block->rows)
        state->rows.at[state->rows.n++] = dps_row_ref(*row);
    state->generation = block->generation;
    return true;
}

bool dps_zeros_find(struct dps_zeros *zeros, const struct dps_frame *frame)
{
    zeros->found.n = 0;
    if (dps_frame_starts_run(frame, &zeros->run) && zeros->tables.n)
        zeros->span = (struct dps_span){ 0 };
    dps_span_include(&zeros->span, frame);
    for (size_t i = 0; i < frame->n_blocks; i++) {
        const struct dps_block *block = frame->blocks[i];
        struct dps_zero_table *state =
            dps_map_add(&zeros->tables, dps_table_key(block), (struct dps_zero_table){ 0 });
        size_t first = zeros->found.n;
        if (!state || !note_births(state, block, earliest_birth(zeros, frame, block)) ||
            !find_first_readings(zeros, state, block, frame->time_ns) ||
            !follow_predecessors(zeros, first, state, block) ||
            !remember_rows(state, block, frame->time_ns))
            return false;
    }
    return true;
}

void dps_zeros_free(struct dps_zeros *zeros)
{
    DPS_EACH (table, &zeros->tables) {
        forget_rows(table);
        dps_array_free(&table->rows);
        dps_array_free(&table->unread);
    }
    dps_map_free(&zeros->tables);
    dps_array_free(&zeros->found);
}
