/* Records a stand-in for a source with very many series, such as a SmartNIC's flow entries, through
 * the real sampler and writer.  Its numbers are made up: entry N counts N packets a sample, and at
 * each sample the oldest entry gives way to a new one.
 *
 *     standin-record FILE ENTRIES SAMPLES
 */
#include <err.h>
#include <stdio.h>

#include "source/sampler/sampler.h"
#include "store/writer.h"

static const char *const labels[] = { "entry" };
static const struct dps_metric metrics[] = {
    { "standin.packets", DPS_COUNTER, "packets", "Made up by a stand-in" },
};
static const struct dps_column columns[] = { { "PACKETS", DPS_BIT(0) } };
static const struct dps_table tables[] = {
    { "standin", "standin.entries", DPS_TABLE_MAIN, DPS_LABELS(labels), DPS_METRICS(metrics),
      DPS_COLUMNS(columns) },
};

static size_t n_entries;
static struct dps_writer *writer;

static int add_entry(struct dps_block *block, struct dps_error *error)
{
    char label[24];
    snprintf(label, sizeof label, "%llu", (unsigned long long)block->last_id + 1);
    return dps_block_add(block, (const char *[]){ label }) ? 0 : dps_no_memory(error);
}

static int standin_open(void *state, const struct dps_source_opts *opts, struct dps_sample *sample,
                        struct dps_error *error)
{
    int rc = 0;
    for (size_t i = 0; i < n_entries && !rc; i++)
        rc = add_entry(sample->blocks, error);
    return rc;
}

static int standin_read(void *state, struct dps_sample *sample, struct dps_error *error)
{
    uint64_t *n_reads = state;
    struct dps_block *block = sample->blocks;
    if ((*n_reads)++)
        dps_block_retire(block, block->rows.at[0]);
    int rc = *n_reads > 1 ? add_entry(block, error) : 0;
    for (size_t i = 0; i < block->rows.n; i++) {
        if (!block->rows.at[i]->retired)
            dps_values_set(dps_block_at(block, i), 0, block->rows.at[i]->id * *n_reads);
    }
    return rc;
}

static void standin_close(void *state)
{
}

static const struct dps_source_class standin = {
    .name = "standin",
    DPS_TABLES(tables),
    .state_size = sizeof(uint64_t),
    .open = standin_open,
    .read = standin_read,
    .close = standin_close,
};

static void take_frame(void *context, const struct dps_frame *frame)
{
    dps_writer_add(writer, frame);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: standin-record FILE ENTRIES SAMPLES");
    n_entries = strtoul(argv[2], NULL, 10);
    struct dps_origin origin = { "standin", "", "standin-record", "", DPS_SECOND };
    struct dps_source_opts opts = { 0 };
    struct dps_sampler *sampler = NULL;
    struct dps_error error;
    if (dps_writer_open(&(struct dps_target_opts){ argv[1] }, &origin, &writer, &error) ||
        dps_sampler_new(origin.interval_ns, take_frame, NULL, &sampler, &error) ||
        dps_sampler_add(sampler, &standin, &opts, &error))
        errx(1, "%s", error.text);

    dps_sampler_begin(sampler);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        if (dps_writer_flush(writer, &error))
            errx(1, "%s", error.text);
        if (left > 1)
            dps_sampler_end(sampler);
    }
    dps_writer_close(writer, false);
    dps_sampler_free(sampler);
    return 0;
}
