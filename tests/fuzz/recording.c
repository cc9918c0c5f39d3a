/* Reads the input as a recording, through one of the models and its outputs.  The first byte
 * chooses which.  The rest is the entries of chunks, with SEPARATOR between two; they get their
 * checksums and compression here.  If it starts like a recording, it is taken as one. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "compat/formats.h"
#include "export/export.h"
#include "fuzz.h"
#include "store/chunk.h"
#include "store/reader.h"
#include "view/compare/print.h"
#include "view/report/page/page.h"
#include "view/top/snapshot.h"

#define SEPARATOR "\xff--\xff"

static struct dps_error err;
static const dps_names all;

static void put_chunks(int fd, struct dps_slice rest)
{
    static ZSTD_CCtx *zstd;
    zstd = zstd ?: ZSTD_createCCtx();
    char header[DPS_FILE_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ DPS_FORMAT_VERSION }, header);
    REQUIRE(!dps_write_all(fd, header, sizeof header));

    struct dps_chunk chunk = { .header = { DPS_RECORD_CHUNK, DPS_CHUNK_KEY } };
    struct dps_buf record = { 0 };
    for (const char *end = rest.at + rest.len; rest.at; chunk.header.time_ns++) {
        const char *next = memmem(rest.at, (size_t)(end - rest.at), SEPARATOR, strlen(SEPARATOR));
        dps_buf_clear(&chunk.bytes);
        dps_buf_put_slice(&chunk.bytes, dps_slice_span(rest.at, next ?: end));
        REQUIRE(!dps_chunk_pack(&chunk, zstd, &record, &err));
        REQUIRE(!dps_write_all(fd, record.data, record.len));
        rest.at = next ? next + strlen(SEPARATOR) : NULL;
    }
    dps_buf_free(&chunk.bytes);
    dps_buf_free(&record);
}

static void rewind_reader(struct dps_reader *reader)
{
    struct dps_span span;
    dps_reader_span(reader, &span, &err);
    dps_reader_seek(reader, (struct dps_instant){ true, INT64_MIN }, &err);
}

static void run_report(struct dps_reader *reader, struct dps_output *out)
{
    struct dps_report report = { "fuzz", .stats.metrics = &all };
    struct dps_chart_set charts = { &all };
    for (const struct dps_frame *frame; dps_reader_next(reader, &frame, &err) > 0;) {
        dps_report_add(&report, frame);
        dps_chart_set_add(&charts, frame);
    }
    report.origin = dps_reader_origin(reader);
    REQUIRE(!dps_report_finish(&report, &err) && !dps_chart_set_finish(&charts, &err));
    struct dps_run run = { &report, &charts };
    dps_runs_arrange(&run, 1);
    REQUIRE(!dps_report_write_text(&report, true, out, &err));
    REQUIRE(!dps_report_write_markdown(&report, true, out, &err));
    REQUIRE(!dps_report_write_json(&report, out, &err));
    REQUIRE(!dps_page_write_report(&run, 1, true, out, &err));
    dps_chart_set_free(&charts);
    dps_report_free(&report);
}

static void run_compare(struct dps_reader *reader, struct dps_output *out)
{
    struct dps_comparison comparison = { 0 };
    for (int side = 0; side < DPS_N_SIDES; side++) {
        rewind_reader(reader);
        /* The second lacks some frames, so that there is a difference. */
        int n = 0;
        for (const struct dps_frame *frame; dps_reader_next(reader, &frame, &err) > 0;) {
            if (side == DPS_BEFORE || ++n % 3)
                dps_comparison_add(&comparison, side, frame);
        }
        comparison.runs[side].path = "fuzz";
        comparison.runs[side].origin = dps_reader_origin(reader);
    }
    if (!dps_comparison_finish(&comparison, &err)) {
        REQUIRE(!dps_comparison_write_text(&comparison, true, out, &err));
        REQUIRE(!dps_comparison_write_json(&comparison, out, &err));
    }
    dps_comparison_free(&comparison);
}

static void run_top(struct dps_reader *reader, struct dps_output *out)
{
    struct dps_live live = { 0 };
    struct dps_live_findings findings = { 0 };
    rewind_reader(reader);
    for (const struct dps_frame *frame; dps_reader_next(reader, &frame, &err) > 0;) {
        dps_live_add(&live, frame);
        dps_live_findings_add(&findings, frame);
        if (!(frame->flags & DPS_FRAME_ENDS_TICK))
            continue;
        dps_live_findings_update(&findings, &live, true);
        REQUIRE(!findings.out_of_memory);
        dps_snapshot_text(&out->styled, &live, &findings, dps_reader_origin(reader)->host, 80);
        dps_snapshot_json(&out->buf, &live, &findings, dps_reader_origin(reader)->host);
        REQUIRE(!dps_output_flush(out, &err));
    }
    dps_live_findings_free(&findings);
    dps_live_free(&live);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *where)
{
    return remove(path);
}

static void run_export(struct dps_reader *reader, struct dps_output *out, unsigned choice)
{
    static const struct dps_export_format *const formats[] = {
        &dps_export_jsonl,    &dps_export_csv,       &dps_export_parquet,
        &dps_export_perfetto, &dps_export_kernmlops, &dps_export_abd,
    };
    char directory[] = "/dev/shm/dpscope-fuzz-XXXXXX";
    REQUIRE(mkdtemp(directory));
    struct dps_export_opts opts = { formats[choice % DPS_COUNT(formats)], &all,
                                    choice / DPS_COUNT(formats) % 2, .directory = directory };
    struct dps_exporter *exporter = dps_exporter_new(&opts, out);
    REQUIRE(exporter);
    int rc = 0;
    for (const struct dps_frame *frame; !rc && dps_reader_next(reader, &frame, &err) > 0;)
        rc = dps_exporter_add(exporter, dps_reader_origin(reader)->host, frame, &err);
    REQUIRE((rc ?: dps_exporter_finish(exporter, &err)) != -ENOMEM);
    dps_exporter_free(exporter);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const runs[])(struct dps_reader *,
                                struct dps_output *) = { run_report, run_compare, run_top };
    if (size < 2)
        return 0;
    struct dps_slice rest = { (const char *)data + 1, size - 1 };
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (*rest.at == *DPS_MAGIC)
        REQUIRE(!dps_write_all(fd, rest.at, rest.len));
    else
        put_chunks(fd, rest);

    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct dps_reader *reader = NULL;
    struct dps_output out;
    REQUIRE(!dps_output_open(&out, "/dev/null", &err));
    if (!dps_reader_open(path, NULL, NULL, &reader, &err)) {
        if (*data % 4 < DPS_COUNT(runs))
            runs[*data % 4](reader, &out);
        else
            run_export(reader, &out, *data / 4);
    }
    dps_reader_close(reader);
    dps_output_close(&out);
    close(fd);
    return 0;
}
