#include "compat/abd/input/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "compat/abd/replay.h"
#include "input/kind.h"
#include "input/load.h"
#include "store/chunk.h"

#define CHUNK_BYTES ((size_t)256 << 10)

/* Reads the first bytes without consuming them, also from a pipe. */
static ssize_t peek(int fd, const struct stat *st, char *bytes)
{
    if (S_ISREG(st->st_mode))
        return pread(fd, bytes, DPS_INPUT_HEAD_BYTES, lseek(fd, 0, SEEK_CUR));
    int copy[2];
    if (!S_ISFIFO(st->st_mode) || pipe2(copy, O_CLOEXEC))
        return -1;
    ssize_t len = tee(fd, copy[1], DPS_INPUT_HEAD_BYTES, 0);
    if (len > 0)
        len = read(copy[0], bytes, (size_t)len);
    close(copy[0]);
    close(copy[1]);
    return len;
}

/* An ABD file is JSON, perhaps in UTF-16 or compressed. */
static int load_fd(int fd, const char *name, struct dps_abd_document *document,
                   struct dps_error *err)
{
    char head[DPS_INPUT_HEAD_BYTES];
    struct stat st;
    struct dps_input_type type;
    ssize_t len = fstat(fd, &st) ? -1 : peek(fd, &st, head);
    if (len <= 0 || dps_input_classify((struct dps_slice){ head, (size_t)len }, &type, err) ||
        (type.kind != DPS_INPUT_JSON && type.kind != DPS_INPUT_WIDE_TEXT &&
         type.kind != DPS_INPUT_COMPRESSED))
        return 0;

    struct dps_loaded loaded;
    int rc = dps_load_fd(&loaded, fd, name, DPS_ABD_MAX_BYTES, err);
    struct dps_slice contents = dps_loaded_slice(&loaded);
    struct dps_input_type inner;
    dps_input_classify(contents, &inner, &(struct dps_error){ 0 });
    if (!rc && inner.kind == DPS_INPUT_JSON) {
        rc = dps_abd_parse(loaded.text, loaded.len, name, document, err);
    } else if (inner.kind == DPS_INPUT_RECORDING) {
        rc = dps_reject(err, -EMEDIUMTYPE,
                        "%s is a recording, but compressed with %s (unpack it first)", name,
                        type.format);
    } else if (!rc || inner.kind == DPS_INPUT_ARCHIVE) {
        rc = dps_reject(err, -EMEDIUMTYPE, "%s is not a dpscope recording", name);
        dps_input_explain(contents, err);
    }
    dps_loaded_free(&loaded);
    return rc ?: 1;
}

int dps_abd_load(const char *path, struct dps_abd_document *document, struct dps_error *err)
{
    if (!strcmp(path, "-"))
        return load_fd(STDIN_FILENO, "standard input", document, err);

    /* The reader of recordings cannot open a named pipe again, unless the shell holds it. */
    struct stat st;
    bool is_held = !strncmp(path, "/dev/fd/", 8) || !strcmp(path, "/dev/stdin");
    if (stat(path, &st) || !(S_ISREG(st.st_mode) || (S_ISFIFO(st.st_mode) && is_held)))
        return 0;

    /* If it is refused, the reader of recordings says why. */
    struct dps_error ignored;
    int fd = dps_safe_open(AT_FDCWD, path, O_RDONLY, 0, &ignored);
    if (fd < 0)
        return 0;
    int rc = load_fd(fd, path, document, err);
    dps_close(&fd);
    return rc;
}

struct abd_recorder {
    struct dps_encoder *encoder;
    ZSTD_CCtx *zstd;
    struct dps_chunk chunk;
    struct dps_buf record, file;
    bool has_values;
    int rc;
    struct dps_error *err;
};

static void put_chunk(struct abd_recorder *recorder)
{
    dps_encoder_cut(recorder->encoder, &recorder->chunk);
    if (recorder->rc || (!recorder->chunk.bytes.len && !recorder->chunk.bytes.failed))
        return;
    recorder->rc =
        dps_chunk_pack(&recorder->chunk, recorder->zstd, &recorder->record, recorder->err);
    dps_buf_append(&recorder->file, &recorder->record);
}

static void put_frame(void *context, const struct dps_frame *frame)
{
    struct abd_recorder *recorder = context;
    recorder->has_values = recorder->has_values || dps_frame_has_values(frame);
    dps_encoder_add(recorder->encoder, frame);
    if (dps_encoder_pending(recorder->encoder) >= CHUNK_BYTES)
        put_chunk(recorder);
}

static int record(struct abd_recorder *recorder, const struct dps_abd_samples *samples)
{
    char header[DPS_FILE_HEADER_BYTES], end[DPS_RECORD_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ .version = DPS_FORMAT_VERSION }, header);
    dps_record_header_pack(&(struct dps_record_header){ .type = DPS_RECORD_END }, end);
    dps_buf_add(&recorder->file, header, sizeof header);
    if (!recorder->encoder || !recorder->zstd || !dps_abd_replay(samples, put_frame, recorder))
        return dps_no_memory(recorder->err);
    put_chunk(recorder);
    dps_buf_add(&recorder->file, end, sizeof end);
    return recorder->file.failed ? dps_no_memory(recorder->err) : recorder->rc;
}

int dps_abd_record(const struct dps_abd_samples *samples, const char *name, struct dps_error *err)
{
    const struct dps_origin origin = { "unknown", "", "ABD's monitor", "",
                                       dps_abd_interval_ns(samples) };
    struct abd_recorder recorder = { .encoder = dps_encoder_new(&origin),
                                     .zstd = ZSTD_createCCtx(),
                                     .err = err };
    int rc = record(&recorder, samples);
    /* ABD's records give frames even if each of their values is null. */
    if (!rc && !recorder.has_values)
        rc = dps_reject(err, -ENODATA, "%s has no samples: all its values are null", name);
    if (!rc && (rc = dps_memfd_of("abd", recorder.file.data, recorder.file.len)) < 0)
        dps_fail(err, rc, "cannot hold ABD's samples in memory");
    dps_encoder_free(recorder.encoder);
    ZSTD_freeCCtx(recorder.zstd);
    dps_buf_free(&recorder.chunk.bytes);
    dps_buf_free(&recorder.record);
    dps_buf_free(&recorder.file);
    return rc;
}
