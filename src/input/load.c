#include "input/load.h"

#include <iconv.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/array.h"
#include "base/parallel.h"
#include "base/safe_open.h"
#include "base/slice.h"
#include "render/units.h"

#define STEP_BYTES ((size_t)1 << 20)
#define LEAST_SHARE_BYTES ((size_t)4 << 20)

/* From this size on, huge pages save more in faults than they waste in memory. */
#define HUGE_BYTES ((size_t)16 << 20)

struct loader {
    const char *name;
    size_t limit;
    struct dps_error *err;
};

static int refuse_size(const struct loader *loader)
{
    return dps_reject(loader->err, -EFBIG, "%s is larger than the limit of %s", loader->name,
                      dps_human_bytes((double)loader->limit).text);
}

/* Growing a mapping copies nothing, and its untouched pages cost nothing. */
static int reserve(const struct loader *loader, struct dps_loaded *to, size_t extra)
{
    if (to->len > loader->limit)
        return refuse_size(loader);
    size_t needed = to->len + extra + DPS_LOAD_PADDING;
    if (to->text && needed <= to->mapped)
        return 0;
    size_t size = DPS_MAX(needed, to->mapped + to->mapped / 2);
    char *text = to->text
                     ? mremap(to->text, to->mapped, size, MREMAP_MAYMOVE)
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED)
        return dps_no_memory(loader->err);
    if (size >= HUGE_BYTES)
        madvise(text, size, MADV_HUGEPAGE);
    to->text = text;
    to->mapped = size;
    return 0;
}

struct stretch {
    int fd;
    off_t offset;
    char *text;
    size_t len, n_workers;
    atomic_bool failed;
};

static void read_share(void *arg, size_t worker)
{
    struct stretch *stretch = arg;
    size_t end = dps_share_start(stretch->len, worker + 1, stretch->n_workers);
    for (size_t at = dps_share_start(stretch->len, worker, stretch->n_workers); at < end;) {
        ssize_t n = pread(stretch->fd, stretch->text + at, end - at, stretch->offset + (off_t)at);
        if (n <= 0) {
            stretch->failed = true;
            return;
        }
        at += (size_t)n;
    }
}

/* Fresh pages and the copy are the kernel's work, and several cores can share it.  If this fails,
 * plain reading starts from the same place and finds out why. */
static void read_in_parallel(int fd, size_t size, struct dps_loaded *to)
{
    size_t n_workers = dps_count_workers(size, LEAST_SHARE_BYTES);
    off_t offset = n_workers > 1 ? lseek(fd, 0, SEEK_CUR) : -1;
    if (offset < 0 || (size_t)offset >= size)
        return;
    struct stretch stretch = { fd, offset, to->text, size - (size_t)offset, n_workers };
    dps_parallel(n_workers, read_share, &stretch);
    if (!stretch.failed && lseek(fd, (off_t)size, SEEK_SET) >= 0)
        to->len = stretch.len;
    else
        memset(to->text, 0, stretch.len);
}

static int read_all(const struct loader *loader, int fd, struct dps_loaded *to)
{
    struct stat st;
    size_t expected = !fstat(fd, &st) && S_ISREG(st.st_mode) ? (size_t)st.st_size : 0;
    if (expected > loader->limit)
        return refuse_size(loader);
    int rc = reserve(loader, to, expected + STEP_BYTES);
    if (!rc)
        read_in_parallel(fd, expected, to);
    while (!rc) {
        ssize_t n = read(fd, to->text + to->len, STEP_BYTES);
        if (!n)
            break;
        if (n < 0 && errno != EINTR)
            return dps_fail(loader->err, -errno, "cannot read %s", loader->name);
        to->len += n > 0 ? (size_t)n : 0;
        rc = reserve(loader, to, STEP_BYTES);
    }
    return rc;
}

static int refuse_packing(const struct loader *loader, const char *format, const char *cause)
{
    return dps_reject(loader->err, -EBADMSG, "%s: damaged %s data: %s", loader->name, format,
                      cause ?: "it ends too early");
}

static int gunzip(const struct loader *loader, struct dps_slice from, struct dps_loaded *to)
{
    z_stream stream = { .next_in = (Bytef *)from.at, .avail_in = (uInt)from.len };
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return dps_no_memory(loader->err);
    int rc, status = Z_OK;
    while (!(rc = reserve(loader, to, STEP_BYTES)) && status == Z_OK) {
        stream.next_out = (Bytef *)to->text + to->len;
        stream.avail_out = STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        to->len += STEP_BYTES - stream.avail_out;
        /* Files may have been joined, or padded with NULs. */
        if (status == Z_STREAM_END && stream.avail_in && *stream.next_in)
            status = inflateReset(&stream);
    }
    if (!rc && status != Z_STREAM_END)
        rc = refuse_packing(loader, "gzip", stream.msg);
    inflateEnd(&stream);
    return rc;
}

static int unzstd(const struct loader *loader, struct dps_slice from, struct dps_loaded *to)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int rc = context ? reserve(loader, to, STEP_BYTES) : dps_no_memory(loader->err);
    ZSTD_inBuffer in = { from.at, from.len, 0 };
    for (size_t wanted = 1; !rc && (wanted || in.pos < in.size);) {
        ZSTD_outBuffer out = { to->text + to->len, STEP_BYTES, 0 };
        wanted = ZSTD_decompressStream(context, &out, &in);
        to->len += out.pos;
        if (ZSTD_isError(wanted))
            rc = refuse_packing(loader, "zstd", ZSTD_getErrorName(wanted));
        else if (wanted && in.pos == in.size && out.pos < out.size)
            rc = refuse_packing(loader, "zstd", NULL);
        else
            rc = reserve(loader, to, STEP_BYTES);
    }
    ZSTD_freeDCtx(context);
    return rc;
}

static bool has_magic(struct dps_slice bytes, struct dps_slice magic)
{
    return dps_slice_equal(dps_slice_take(bytes, magic.len), magic);
}

/* NULL for UTF-8 and the like.  Without a byte-order mark, ASCII's zero bytes give UTF-16 away. */
static const char *wide_encoding(struct dps_slice bytes)
{
    if (has_magic(bytes, DPS_SLICE("\xff\xfe\0\0")) || has_magic(bytes, DPS_SLICE("\0\0\xfe\xff")))
        return "UTF-32";
    if (has_magic(bytes, DPS_SLICE("\xff\xfe")) || has_magic(bytes, DPS_SLICE("\xfe\xff")))
        return "UTF-16";
    size_t n_zeros[2] = { 0 }, n = DPS_MIN(bytes.len, 256);
    for (size_t i = 0; i < n; i++)
        n_zeros[i % 2] += !bytes.at[i];
    if (!n_zeros[0] == !n_zeros[1] || n_zeros[0] + n_zeros[1] < n / 4)
        return NULL;
    return n_zeros[0] ? "UTF-16BE" : "UTF-16LE";
}

static int transcode(const struct loader *loader, struct dps_slice from, struct dps_loaded *to)
{
    const char *encoding = wide_encoding(from);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return dps_fail(loader->err, -errno, "cannot read %s as %s", loader->name, encoding);
    int rc;
    while (!(rc = reserve(loader, to, STEP_BYTES)) && from.len) {
        char *out = to->text + to->len;
        size_t room = STEP_BYTES - 1;
        if (iconv(converter, (char **)&from.at, &from.len, &out, &room) == SIZE_MAX &&
            errno != E2BIG) {
            /* One bad character must not cost the rest of the file. */
            *out++ = '?';
            from = dps_slice_skip(from, strcmp(encoding, "UTF-32") ? 2 : 4);
        }
        to->len = (size_t)(out - to->text);
    }
    iconv_close(converter);
    return rc;
}

typedef int converter_fn(const struct loader *loader, struct dps_slice from, struct dps_loaded *to);

static int convert(const struct loader *loader, converter_fn *converter, struct dps_loaded *loaded)
{
    struct dps_loaded from = *loaded;
    *loaded = (struct dps_loaded){ 0 };
    int rc = converter(loader, (struct dps_slice){ from.text, from.len }, loaded);
    dps_loaded_free(&from);
    return rc;
}

static int unpack(const struct loader *loader, struct dps_loaded *loaded)
{
    static const char *const others[][2] = { { "xz", "\xfd"
                                                     "7zXZ" },
                                             { "bzip2", "BZh9" },
                                             { "zip", "PK\3\4" },
                                             { "lz4", "\4\"M\30" } };
    struct dps_slice bytes = { loaded->text, loaded->len };
    if (dps_slice_starts(bytes, "\x1f\x8b"))
        return convert(loader, gunzip, loaded);
    /* pzstd starts with a frame that is to be skipped. */
    if (dps_slice_starts(bytes, "\x28\xb5\x2f\xfd") || dps_slice_starts(bytes, "P*M\x18"))
        return convert(loader, unzstd, loaded);
    for (size_t i = 0; i < DPS_COUNT(others); i++) {
        if (dps_slice_starts(bytes, others[i][1]))
            return dps_reject(loader->err, -ENOTSUP,
                              "%s is packed with %s (unpack it; only gzip and zstd are read)",
                              loader->name, others[i][0]);
    }
    return 0;
}

int dps_load_fd(struct dps_loaded *loaded, int fd, const char *name, size_t limit,
                struct dps_error *err)
{
    const struct loader loader = { name, limit, err };
    *loaded = (struct dps_loaded){ 0 };
    int rc = read_all(&loader, fd, loaded) ?: unpack(&loader, loaded);
    if (!rc && wide_encoding((struct dps_slice){ loaded->text, loaded->len }))
        rc = convert(&loader, transcode, loaded);
    if (!rc)
        memset(loaded->text + loaded->len, 0, DPS_LOAD_PADDING);
    return rc;
}

int dps_load_path(struct dps_loaded *loaded, const char *path, size_t limit, struct dps_error *err)
{
    *loaded = (struct dps_loaded){ 0 };
    int fd = dps_safe_open(AT_FDCWD, path, O_RDONLY, 0, err);
    if (fd < 0)
        return fd;
    int rc = dps_load_fd(loaded, fd, path, limit, err);
    close(fd);
    return rc;
}

void dps_loaded_free(struct dps_loaded *loaded)
{
    if (loaded->text)
        munmap(loaded->text, loaded->mapped);
    *loaded = (struct dps_loaded){ 0 };
}
