#include "store/reader.h"

#include <inttypes.h>

#include "store/chunk.h"
#include "store/decoder.h"
#include "store/scanner.h"
#include "store/segments.h"

struct dps_reader {
    dps_files files;
    struct dps_scanner scanner;
    struct dps_file_header header; /* The latest seen; version 0 before the first. */

    ZSTD_DCtx *zstd;
    struct dps_buf chunk;
    struct dps_find chunk_find; /* The latest that was taken; size 0 if any may come next. */
    bool repeating;             /* The chunks after 'chunk_find' were repeats, and skipped. */
    struct dps_decoder *decoder;

    dps_warn_fn *warn;
    void *context;
    struct dps_reader_health health;
    bool damaged_since_header; /* Then a missing segment may be only a missing header. */
    bool orphans_reported;     /* Since the latest damage. */
    uint32_t segment_before;   /* The number before a jump that is yet to be explained, or 0. */

    bool has_content; /* It has given a sample or an event, or a seek has passed over some. */
    bool has_frames, has_samples;
};

static void note_damage(struct dps_reader *reader, const struct dps_find *find)
{
    reader->health.n_damaged++;
    reader->orphans_reported = false;
    reader->damaged_since_header = true;
    dps_warnf(reader->warn, reader->context,
              "%s is damaged: skipped %" PRIu64 " bytes at byte %" PRIu64,
              reader->scanner.file->name, find->size, find->offset);
}

static bool in_last_file(const struct dps_reader *reader)
{
    return reader->scanner.file == &reader->files.at[reader->files.n - 1];
}

static int take_header(struct dps_reader *reader, const struct dps_find *find,
                       struct dps_error *err)
{
    const char *name = reader->scanner.file->name;
    struct dps_file_header header;
    int rc = dps_file_identify(name, find->bytes, DPS_FILE_HEADER_BYTES, &header, err);
    if (rc)
        return rc;
    if (reader->header.version && header.id != reader->header.id)
        return dps_reject(err, -EMEDIUMTYPE,
                          "%s: another recording starts at byte %" PRIu64 " (keep them apart)",
                          name, find->offset);
    if (header.segment != reader->header.segment + 1 && !reader->damaged_since_header)
        reader->segment_before = reader->header.segment;
    if (header.segment > reader->header.segment)
        reader->chunk_find.size = 0;
    reader->header = header;
    reader->damaged_since_header = false;
    return 0;
}

/* Reports a jump in the segments' numbers, unless 'find', which comes right after the new header,
 * says that the recorder passed over them. */
static void check_sequence(struct dps_reader *reader, const struct dps_find *find)
{
    uint32_t before = reader->segment_before;
    reader->segment_before = 0;
    if (find->kind == DPS_FOUND_RECORD && find->record.type == DPS_RECORD_FOLLOWS) {
        struct dps_cursor payload = dps_cursor_over(find->bytes, find->record.length);
        if (dps_get_varint(&payload) == before)
            return;
    }
    reader->health.n_damaged++;
    dps_warnf(reader->warn, reader->context, "%s: segment %u is missing",
              reader->scanner.file->name, before + 1);
}

/* A copy that was resumed at the wrong offset has some chunks twice, which must not count twice. */
static bool skip_repeat(struct dps_reader *reader, const struct dps_find *find)
{
    const struct dps_record_header *now = &find->record, *before = &reader->chunk_find.record;
    bool repeats = reader->chunk_find.size &&
                   (now->time_ns < before->time_ns ||
                    (now->time_ns == before->time_ns && now->payload_crc == before->payload_crc));
    if (repeats && !reader->repeating) {
        reader->health.n_damaged++;
        dps_warnf(reader->warn, reader->context,
                  "%s is damaged: skipped what goes back in time at byte %" PRIu64,
                  reader->scanner.file->name, find->offset);
    }
    reader->repeating = repeats;
    return repeats;
}

/* Returns 1 if the decoder has a new chunk. */
static int take_chunk(struct dps_reader *reader, const struct dps_find *find, struct dps_error *err)
{
    if (skip_repeat(reader, find))
        return 0;
    int rc = dps_chunk_unpack(find->bytes, find->record.length, reader->zstd, &reader->chunk);
    if (rc == -E2BIG)
        return dps_reject(err, rc, "%s: the chunk at byte %" PRIu64 " unpacks to over %zu MiB",
                          reader->scanner.file->name, find->offset, DPS_MAX_CHUNK_BYTES >> 20);
    if (rc == -ENOMEM)
        return dps_no_memory(err);
    if (rc) {
        note_damage(reader, find);
        return 0;
    }
    reader->chunk_find = *find;
    dps_decoder_load(reader->decoder, reader->chunk.data, reader->chunk.len);
    return 1;
}

static int take(struct dps_reader *reader, const struct dps_find *find, struct dps_error *err)
{
    bool is_record = find->kind == DPS_FOUND_RECORD;
    if (is_record && find->record.type != DPS_RECORD_CHUNK) {
        reader->health.finished |= find->record.type == DPS_RECORD_END;
        return 0;
    }
    if (find->kind != DPS_FOUND_DAMAGE)
        reader->health.finished = false;

    if (is_record)
        return take_chunk(reader, find, err);
    if (find->kind == DPS_FOUND_HEADER)
        return take_header(reader, find, err);
    if (find->kind == DPS_FOUND_DAMAGE || !in_last_file(reader))
        note_damage(reader, find);
    return 0;
}

/* Returns 1 if the decoder has a new chunk, or 0 at the end. */
static int next_chunk(struct dps_reader *reader, struct dps_error *err)
{
    for (;;) {
        struct dps_find find;
        int rc = dps_scanner_next(&reader->scanner, &find, err);
        if (!rc && reader->segment_before)
            check_sequence(reader, &find);
        if (!rc && find.kind != DPS_FOUND_END)
            rc = take(reader, &find, err);
        else if (rc || in_last_file(reader))
            return rc;
        else
            dps_scanner_start(&reader->scanner, reader->scanner.file + 1, 0);
        if (rc)
            return rc;
    }
}

static int next_in_chunk(struct dps_reader *reader, const struct dps_frame **framep,
                         struct dps_error *err)
{
    uint64_t n_orphans = dps_decoder_orphans(reader->decoder);
    int rc = dps_decoder_next(reader->decoder, framep);
    const char *name = reader->scanner.file->name;
    if (dps_decoder_orphans(reader->decoder) != n_orphans && !reader->orphans_reported) {
        reader->orphans_reported = true;
        reader->health.n_damaged = DPS_MAX(reader->health.n_damaged, 1);
        dps_warnf(reader->warn, reader->context,
                  "%s: skipped samples from byte %" PRIu64 " on that build on lost ones", name,
                  reader->chunk_find.offset);
    }

    if (rc == -E2BIG)
        return dps_reject(
            err, rc,
            "%s: the chunk at byte %" PRIu64
            " passes a limit: %zu series, %zu MiB of labels, %d tables or %zu MiB of descriptions",
            name, reader->chunk_find.offset, DPS_MAX_SERIES, DPS_MAX_LABEL_BYTES >> 20,
            DPS_MAX_TABLES, DPS_MAX_SCHEMA_BYTES >> 20);
    if (rc == -ENOMEM)
        return dps_no_memory(err);
    if (rc < 0)
        note_damage(reader, &reader->chunk_find);
    return rc > 0;
}

/* Warnings do not count as events here: they measure nothing. */
static bool has_event(const struct dps_frame *frame)
{
    bool has_some = false;
    struct dps_cursor events = frame->events;
    for (struct dps_event event; !has_some && dps_event_next(&events, &event);)
        has_some = !dps_event_warning(&event);
    return has_some;
}

bool dps_reader_has_samples(const struct dps_reader *reader)
{
    return reader->has_samples;
}

int dps_reader_fail_empty(const struct dps_reader *reader, struct dps_error *err)
{
    const char *cause = "the recorder ended before it had one";
    if (reader->health.n_damaged)
        cause = "it is too damaged";
    else if (!reader->health.finished)
        cause = "it is cut short before the first, or has only just been started";
    else if (reader->has_frames)
        cause = "it holds no value of a kind that this dpscope knows";
    /* Several files are the segments of a directory, which is what the user has named. */
    const char *name = reader->files.at->name;
    const char *end = reader->files.n > 1 ? strrchr(name, '/') : strchr(name, '\0');
    return dps_reject(err, -ENODATA, "%.*s has no samples that can be read: %s", (int)(end - name),
                      name, cause);
}

int dps_reader_next(struct dps_reader *reader, const struct dps_frame **framep,
                    struct dps_error *err)
{
    int rc;
    while (!(rc = next_in_chunk(reader, framep, err))) {
        rc = next_chunk(reader, err);
        if (rc <= 0)
            return rc || reader->has_content ? rc : dps_reader_fail_empty(reader, err);
    }
    if (rc > 0) {
        reader->has_frames = true;
        reader->has_samples |= (*framep)->n_blocks > 0;
        reader->has_content = reader->has_content || reader->has_samples || has_event(*framep);
    }
    return rc;
}

int dps_reader_adopt(dps_files *files, dps_warn_fn *warn_fn, void *context,
                     struct dps_reader **readerp, struct dps_error *err)
{
    struct dps_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        dps_files_close(files);
        return dps_no_memory(err);
    }
    reader->files = *files;
    reader->warn = warn_fn;
    reader->context = context;
    reader->zstd = ZSTD_createDCtx();
    reader->decoder = dps_decoder_new();

    int rc = reader->zstd && reader->decoder ? 0 : dps_no_memory(err);
    dps_scanner_start(&reader->scanner, files->at, 0);
    /* In a directory, one segment's bad header must not hide the others. */
    if (!rc && files->n == 1)
        rc = dps_scanner_identify(&reader->scanner, err);
    if (rc) {
        dps_reader_close(reader);
        return rc;
    }
    *readerp = reader;
    return 0;
}

int dps_reader_open(const char *path, dps_warn_fn *warn_fn, void *context,
                    struct dps_reader **readerp, struct dps_error *err)
{
    dps_files files = { 0 };
    int rc = dps_files_open(&files, path, warn_fn, context, err);
    if (!rc)
        return dps_reader_adopt(&files, warn_fn, context, readerp, err);
    dps_files_close(&files);
    return rc;
}

void dps_reader_close(struct dps_reader *reader)
{
    if (!reader)
        return;
    dps_decoder_free(reader->decoder);
    dps_buf_free(&reader->chunk);
    ZSTD_freeDCtx(reader->zstd);
    dps_scanner_free(&reader->scanner);
    dps_files_close(&reader->files);
    free(reader);
}

bool dps_reader_seekable(const struct dps_reader *reader)
{
    return reader->files.at[0].seekable;
}

struct chunk_position {
    size_t file;
    uint64_t offset; /* 0 until a key point has been found. */
};

/* Records announce themselves, so bisecting needs no index and works on any prefix. */
static int bisect_file(struct dps_reader *reader, int64_t target_ns, struct chunk_position *place,
                       struct dps_error *err)
{
    const struct dps_file *file = &reader->files.at[place->file];
    for (uint64_t low = 0, high = dps_file_size(file); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        dps_scanner_start(&reader->scanner, file, middle);
        struct dps_find find;
        int rc = dps_scanner_next_key(&reader->scanner, &find, err);
        if (rc)
            return rc;
        if (find.kind == DPS_FOUND_RECORD && find.record.time_ns < target_ns) {
            place->offset = find.offset;
            low = find.offset + find.size;
        } else {
            high = middle;
        }
    }
    return 0;
}

static int find_by_monotonic(struct dps_reader *reader, int64_t target_ns,
                             struct chunk_position *place, struct dps_error *err)
{
    int rc = 0;
    for (place->file = reader->files.n; place->file > 0 && !place->offset && !rc;) {
        place->file--;
        rc = bisect_file(reader, target_ns, place, err);
    }
    return rc;
}

/* The wall clock may have been set back, so only a walk finds where it first reached the target. */
static int find_by_wall(struct dps_reader *reader, int64_t target_ns, struct chunk_position *place,
                        struct dps_error *err)
{
    for (size_t file = 0; file < reader->files.n; file++) {
        dps_scanner_start(&reader->scanner, &reader->files.at[file], 0);
        for (;;) {
            struct dps_find find;
            int rc = dps_scanner_next_key(&reader->scanner, &find, err);
            if (!rc && find.kind == DPS_FOUND_END)
                break;
            if (rc || find.record.unix_ns >= target_ns)
                return rc;
            *place = (struct chunk_position){ file, find.offset };
        }
    }
    return 0;
}

int dps_reader_seek(struct dps_reader *reader, struct dps_instant target, struct dps_error *err)
{
    if (!dps_reader_seekable(reader))
        return dps_reject(err, -ESPIPE, "cannot seek in %s (save it to a file first)",
                          reader->files.at[0].name);

    struct chunk_position place = { 0 };
    int rc = (target.wall ? find_by_wall : find_by_monotonic)(reader, target.ns, &place, err);
    if (rc)
        return rc;
    dps_scanner_start(&reader->scanner, &reader->files.at[place.file], place.offset);
    dps_decoder_load(reader->decoder, NULL, 0);
    reader->header.segment = reader->segment_before = 0;
    reader->has_content |= place.file || place.offset > DPS_FILE_HEADER_BYTES;
    reader->chunk_find.size = 0;
    reader->health = (struct dps_reader_health){ 0 };
    reader->orphans_reported = false;
    return 0;
}

/* Widens 'span' by up to 'n_frames' from the key point for 'time_ns'. */
static int include_frames(struct dps_reader *reader, int64_t time_ns, uint64_t n_frames,
                          struct dps_span *span, struct dps_error *err)
{
    int rc = dps_reader_seek(reader, (struct dps_instant){ .ns = time_ns }, err);
    const struct dps_frame *frame;
    while (rc >= 0 && n_frames-- && (rc = dps_reader_next(reader, &frame, err)) > 0)
        dps_span_include(span, frame);
    return DPS_MIN(rc, 0);
}

int dps_reader_span(struct dps_reader *reader, struct dps_span *span, struct dps_error *err)
{
    dps_warn_fn *warn_fn = reader->warn;
    reader->warn = NULL;
    *span = (struct dps_span){ 0 };
    int rc = include_frames(reader, INT64_MIN, 1, span, err);
    if (!rc)
        rc = include_frames(reader, INT64_MAX, UINT64_MAX, span, err);
    reader->warn = warn_fn;
    return rc ? rc : dps_reader_seek(reader, (struct dps_instant){ .ns = INT64_MIN }, err);
}

const struct dps_origin *dps_reader_origin(const struct dps_reader *reader)
{
    static const struct dps_origin unknown = { "", "", "", "", 0 };
    const struct dps_origin *origin = dps_decoder_origin(reader->decoder);
    return origin ? origin : &unknown;
}

struct dps_reader_health dps_reader_health(const struct dps_reader *reader)
{
    return reader->health;
}

double dps_reader_progress(const struct dps_reader *reader)
{
    uint64_t done = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < reader->files.n; i++) {
        if (reader->scanner.file == &reader->files.at[i])
            done = total + reader->scanner.offset;
        total += dps_file_size(&reader->files.at[i]);
    }
    return total ? (double)DPS_MIN(done, total) / (double)total : 0;
}
