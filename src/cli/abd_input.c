#include "cli/abd_input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "compat/abd/replay.h"
#include "input/load.h"
#include "store/chunk.h"

#define PEEK_BYTES 512
#define CHUNK_BYTES ((size_t)256 << 10)

/* Leaves the bytes where they are, also in a pipe. */
static ssize_t peek(int fd, const struct stat *st, char *bytes)
{
    if (S_ISREG(st->st_mode))
        return pread(fd, bytes, PEEK_BYTES, lseek(fd, 0, SEEK_CUR));
    int copy[2];
    if (!S_ISFIFO(st->st_mode) || pipe2(copy, O_CLOEXEC))
        return -1;
    ssize_t len = tee(fd, copy[1], PEEK_BYTES, 0);
    if (len > 0)
        len = read(copy[0], bytes, (size_t)len);
    close(copy[0]);
    close(copy[1]);
    return len;
}

/* In any encoding of Unicode, or after a fence or a comment, which the parser then names.  An
 * export of ours is left to the reader, which knows it. */
static bool starts_object(struct dps_slice bytes)
{
    while (bytes.len && strchr(" \t\r\n\xef\xbb\xbf\xfe\xff", *bytes.at))
        bytes = dps_slice_skip(bytes, 1);
    if (dps_is_one_of(dps_slice_first(bytes), "`/#"))
        return dps_slice_find(bytes, "{\n") || dps_slice_find(bytes, "{\"");
    return dps_slice_first(bytes) == '{' && !dps_slice_starts(bytes, "{\"time_ns\"");
}

static int load_fd(int fd, const char *name, struct dps_abd_document *document,
                   struct dps_error *err)
{
    char bytes[PEEK_BYTES];
    struct stat st;
    ssize_t len = fstat(fd, &st) ? -1 : peek(fd, &st, bytes);
    struct dps_slice head = { bytes, (size_t)DPS_MAX(len, 0) };
    bool is_packed = S_ISREG(st.st_mode) && (dps_slice_starts(head, "\x1f\x8b") ||
                                             dps_slice_starts(head, "\x28\xb5\x2f\xfd"));
    if (len <= 0 || (!is_packed && !starts_object(head)))
        return 0;

    off_t offset = lseek(fd, 0, SEEK_CUR);
    struct dps_loaded loaded;
    int rc = dps_load_fd(&loaded, fd, name, DPS_ABD_MAX_BYTES, err);
    bool is_other = is_packed && rc != -EFBIG &&
                    (rc || !starts_object((struct dps_slice){ loaded.text, loaded.len }));
    if (is_other)
        lseek(fd, offset, SEEK_SET);
    else if (!rc)
        rc = dps_abd_parse(loaded.text, loaded.len, name, document, err);
    dps_loaded_free(&loaded);
    return is_other ? 0 : rc ?: 1;
}

int cli_abd_load(const char *path, struct dps_abd_document *document, struct dps_error *err)
{
    if (!strcmp(path, "-"))
        return load_fd(STDIN_FILENO, "standard input", document, err);

    /* A named pipe cannot be opened twice.  One that the shell holds open can. */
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
    struct dps_buf record;
    int fd, rc;
    struct dps_error *err;
};

static void put_bytes(struct abd_recorder *recorder, const char *bytes, size_t len)
{
    int rc = recorder->rc ? 0 : dps_write_all(recorder->fd, bytes, len);
    if (rc)
        recorder->rc = dps_fail(recorder->err, rc, "cannot hold ABD's samples in memory");
}

static void put_chunk(struct abd_recorder *recorder)
{
    dps_encoder_cut(recorder->encoder, &recorder->chunk);
    if (recorder->rc || (!recorder->chunk.bytes.len && !recorder->chunk.bytes.failed))
        return;
    recorder->rc =
        dps_chunk_pack(&recorder->chunk, recorder->zstd, &recorder->record, recorder->err);
    put_bytes(recorder, recorder->record.data, recorder->record.len);
}

static void put_frame(void *context, const struct dps_frame *frame)
{
    struct abd_recorder *recorder = context;
    dps_encoder_add(recorder->encoder, frame);
    if (dps_encoder_pending(recorder->encoder) >= CHUNK_BYTES)
        put_chunk(recorder);
}

static int record(struct abd_recorder *recorder, const struct dps_abd_samples *samples)
{
    char header[DPS_FILE_HEADER_BYTES], end[DPS_RECORD_HEADER_BYTES];
    dps_file_header_pack(&(struct dps_file_header){ .version = DPS_FORMAT_VERSION }, header);
    dps_record_header_pack(&(struct dps_record_header){ .type = DPS_RECORD_END }, end);
    put_bytes(recorder, header, sizeof header);
    if (!dps_abd_replay(samples, put_frame, recorder))
        return dps_no_memory(recorder->err);
    put_chunk(recorder);
    put_bytes(recorder, end, sizeof end);
    return recorder->rc;
}

int cli_abd_record(const struct dps_abd_samples *samples, struct dps_error *err)
{
    const struct dps_origin origin = { "unknown", "", "ABD's monitor", "",
                                       dps_abd_interval_ns(samples) };
    struct abd_recorder recorder = { .fd = memfd_create("abd", MFD_CLOEXEC), .err = err };
    if (recorder.fd < 0)
        return dps_fail(err, -errno, "cannot hold ABD's samples in memory");
    recorder.encoder = dps_encoder_new(&origin);
    recorder.zstd = ZSTD_createCCtx();
    int rc = recorder.encoder && recorder.zstd ? record(&recorder, samples) : dps_no_memory(err);
    dps_encoder_free(recorder.encoder);
    ZSTD_freeCCtx(recorder.zstd);
    dps_buf_free(&recorder.chunk.bytes);
    dps_buf_free(&recorder.record);
    if (rc)
        close(recorder.fd);
    return rc ?: recorder.fd;
}
