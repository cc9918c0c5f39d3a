#include "input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <zlib.h>

#include "base/array.h"

#define UNPACK_BYTES ((size_t)1 << 20)
#define STREAM_BYTES ((size_t)64 << 10)
#define GZIP_TRAILER_BYTES 8
#define TAR_BLOCK_BYTES 512

/* Bounds the work for a file that is full of bytes that only look like the end of a gzip stream. */
#define MOST_FALSE_TRAILERS 16

struct codec {
    const char *name;
    int (*enable)(struct archive *reader);
};

/* Only those that have a checksum.  The last row stands for none. */
static const struct codec compressions[] = {
    { "gzip", archive_read_support_filter_gzip }, { "zstd", archive_read_support_filter_zstd },
    { "xz", archive_read_support_filter_xz },     { "bzip2", archive_read_support_filter_bzip2 },
    { "lz4", archive_read_support_filter_lz4 },   { NULL, archive_read_support_filter_none },
};

static const struct codec archive_formats[] = {
    { "tar", archive_read_support_format_tar },
    { "zip", archive_read_support_format_zip_streamable },
};

/* One stream of any bytes, or of none. */
static int enable_raw(struct archive *reader)
{
    return archive_read_support_format_raw(reader) ?: archive_read_support_format_empty(reader);
}

/* Returns libarchive's status.  Free '*readerp' even after a failure. */
static int open_reader(struct archive **readerp, struct dps_slice bytes,
                       const struct codec *compression, int (*enable_format)(struct archive *))
{
    struct archive *reader = *readerp = archive_read_new();
    /* A warning means that this libarchive would run an external program. */
    if (!reader || compression->enable(reader) != ARCHIVE_OK || enable_format(reader) != ARCHIVE_OK)
        return ARCHIVE_FAILED;
    return archive_read_open_memory(reader, bytes.at, bytes.len);
}

/* Tries one at a time, because libarchive forgets its choice if the first block is damaged. */
static const struct codec *find_compression(struct dps_slice bytes)
{
    const struct codec *compression = compressions;
    for (; compression->name; compression++) {
        struct archive *reader;
        int status = open_reader(&reader, bytes, compression, enable_raw);
        bool applies = status == ARCHIVE_FATAL || (!status && archive_filter_count(reader) > 1);
        archive_read_free(reader);
        if (applies)
            break;
    }
    return compression;
}

/* NULL if what 'compression' gives out is no archive. */
static const struct codec *find_format(struct dps_slice bytes, const struct codec *compression)
{
    for (size_t i = 0; i < DPS_COUNT(archive_formats); i++) {
        struct archive *reader;
        struct archive_entry *entry;
        /* A block of NULs, as at the start of a truncated log, passes for an empty tar archive. */
        bool applies = !open_reader(&reader, bytes, compression, archive_formats[i].enable) &&
                       archive_read_next_header(reader, &entry) != ARCHIVE_EOF;
        archive_read_free(reader);
        if (applies)
            return &archive_formats[i];
    }
    return NULL;
}

static const char *identify(struct dps_slice bytes, bool *is_archive)
{
    const struct codec *compression = find_compression(bytes);
    const struct codec *format = find_format(bytes, compression);
    *is_archive = format;
    return (format ?: compression)->name;
}

/* libarchive ignores gzip's CRC-32, so a changed bit would be a changed counter.  Nor does it say
 * where concatenated streams meet.  Each stream ends with the checksum and the length of its text,
 * right before the next stream's first bytes, which are those of the first stream. */
static bool gzip_checksums_fit(struct dps_slice gzip, struct dps_slice text)
{
    struct dps_slice rest = dps_slice_skip(gzip, GZIP_TRAILER_BYTES);
    for (int n_false = 0; rest.len && n_false < MOST_FALSE_TRAILERS;) {
        const char *end = memmem(rest.at + 1, rest.len - 1, gzip.at, 3) ?: dps_slice_end(gzip);
        uint32_t trailer[2];
        memcpy(trailer, end - sizeof trailer, sizeof trailer);
        size_t len = le32toh(trailer[1]);
        if (len <= text.len && crc32_z(0, (const Bytef *)text.at, len) == le32toh(trailer[0]))
            text = dps_slice_skip(text, len);
        else
            n_false += len <= text.len;
        rest = dps_slice_span(end, dps_slice_end(gzip));
    }
    return !text.len;
}

/* Says what is wrong with a stream that libarchive has read to its end, or returns NULL. */
static const char *find_damage(struct archive *reader, struct dps_slice bytes,
                               struct dps_slice text)
{
    /* libarchive stops silently at a damaged header.  Tapes and dd pad with NULs. */
    size_t n_used = (size_t)archive_filter_bytes(reader, -1);
    for (size_t i = n_used; i < bytes.len; i++) {
        if (bytes.at[i])
            return "other data follows it";
    }
    bool is_gzip = archive_filter_code(reader, 0) == ARCHIVE_FILTER_GZIP;
    return is_gzip && !gzip_checksums_fit(dps_slice_take(bytes, n_used), text)
               ? "its checksum does not match"
               : NULL;
}

static int unpack(struct dps_loaded *to, struct dps_slice bytes, const struct dps_load *load)
{
    const struct codec *compression = find_compression(bytes);
    struct archive *reader;
    struct archive_entry *entry;
    int status = open_reader(&reader, bytes, compression, enable_raw)
                     ?: archive_read_next_header(reader, &entry);
    int rc = reader ? dps_loaded_reserve(to, UNPACK_BYTES, load) : dps_no_memory(load->err);
    if (!rc && archive_filter_count(reader) > 2)
        rc = dps_reject(load->err, -EMEDIUMTYPE, "%s is compressed twice (unpack it first)",
                        load->name);
    while (!rc && status == ARCHIVE_OK) {
        ssize_t n = archive_read_data(reader, to->text + to->len, UNPACK_BYTES);
        to->len += n > 0 ? (size_t)n : 0;
        status = n > 0 ? ARCHIVE_OK : n ? ARCHIVE_FATAL : ARCHIVE_EOF;
        rc = dps_loaded_reserve(to, UNPACK_BYTES, load);
    }
    if (!rc) {
        const char *damage = status == ARCHIVE_EOF
                                 ? find_damage(reader, bytes, dps_loaded_slice(to))
                                 : archive_error_string(reader) ?: "it ends too early";
        if (damage)
            rc = dps_reject(load->err, -EBADMSG, "%s: damaged %s data: %s", load->name,
                            compression->name, damage);
        /* libarchive's message for a truncated xz file says only that no progress is possible. */
        if (status != ARCHIVE_EOF && !strcmp(compression->name, "xz"))
            dps_error_remedy(load->err, "it may have been cut short");
    }
    archive_read_free(reader);
    return rc;
}

struct dps_unpacker {
    struct dps_byte_stream *from;
    const struct codec *codec;
    struct archive *reader; /* NULL for gzip, whose checksums only zlib verifies. */
    z_stream gzip;
    bool is_between_streams; /* Of gzip, which may be concatenated and padded with NULs. */
    bool has_failed;
    const char *damage; /* What is wrong, where libarchive does not say it. */
    char input[STREAM_BYTES];
};

static la_ssize_t read_input(struct archive *reader, void *arg, const void **bytes)
{
    struct dps_unpacker *unpacker = arg;
    *bytes = unpacker->input;
    ssize_t n = unpacker->from->read(unpacker->from, unpacker->input, sizeof unpacker->input);
    return n < 0 ? ARCHIVE_FATAL : n;
}

static void close_unpacker(struct dps_unpacker *unpacker)
{
    if (!unpacker)
        return;
    archive_read_free(unpacker->reader);
    inflateEnd(&unpacker->gzip);
    free(unpacker);
}

static int start_unpacker(struct dps_unpacker *unpacker, bool is_archive)
{
    if (!strcmp(unpacker->codec->name, "gzip"))
        return inflateInit2(&unpacker->gzip, 16 + MAX_WBITS) == Z_OK ? 0 : -ENOMEM;
    struct archive *reader = unpacker->reader = archive_read_new();
    if (!reader || unpacker->codec->enable(reader) || (!is_archive && enable_raw(reader)))
        return -ENOMEM;
    struct archive_entry *entry;
    unpacker->has_failed = archive_read_open(reader, unpacker, NULL, read_input, NULL) ||
                           (!is_archive && archive_read_next_header(reader, &entry) < 0);
    return 0;
}

static int open_unpacker(struct dps_unpacker **unpackerp, struct dps_byte_stream *from,
                         struct dps_slice head, bool *is_archive)
{
    const struct codec *compression = find_compression(head);
    const struct codec *codec = compression->name ? compression : find_format(head, compression);
    *is_archive = codec != compression;
    *unpackerp = codec ? calloc(1, sizeof **unpackerp) : NULL;
    if (!*unpackerp)
        return codec ? -ENOMEM : 0;
    (*unpackerp)->from = from;
    (*unpackerp)->codec = codec;
    return start_unpacker(*unpackerp, *is_archive);
}

static int note_damage(struct dps_unpacker *unpacker, const char *damage)
{
    unpacker->damage = damage;
    unpacker->has_failed = true;
    return -EBADMSG;
}

static int next_entry(struct dps_unpacker *unpacker, struct dps_archive_entry *entry)
{
    struct archive *reader = unpacker->reader;
    struct archive_entry *header;
    if (unpacker->has_failed)
        return -EBADMSG;
    int status = archive_read_next_header(reader, &header);
    if (status == ARCHIVE_EOF) {
        /* libarchive accepts a tar archive that was cut between two members. */
        bool is_cut = !strcmp(unpacker->codec->name, "tar") &&
                      archive_filter_bytes(reader, 0) - archive_read_header_position(reader) <
                          TAR_BLOCK_BYTES;
        return is_cut ? note_damage(unpacker, "it ends too early") : 0;
    }
    /* It warns of a name that the locale cannot spell. */
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
        return note_damage(unpacker, NULL);
    *entry = (struct dps_archive_entry){
        .name = archive_entry_pathname(header) ?: archive_entry_pathname_utf8(header) ?: "?",
        .size = archive_entry_size_is_set(header) ? archive_entry_size(header) : -1,
        .mtime_s = archive_entry_mtime(header),
        .is_file = archive_entry_filetype(header) == AE_IFREG && !archive_entry_hardlink(header),
        .is_symlink = archive_entry_filetype(header) == AE_IFLNK,
        .is_sparse = archive_entry_sparse_count(header) > 0,
        .original = archive_entry_hardlink(header),
    };
    return 1;
}

static ssize_t read_gzip(struct dps_unpacker *unpacker, void *bytes, size_t len)
{
    z_stream *gzip = &unpacker->gzip;
    gzip->next_out = bytes;
    gzip->avail_out = (uInt)DPS_MIN(len, UNPACK_BYTES);
    while (gzip->next_out == bytes) {
        if (!gzip->avail_in) {
            la_ssize_t n = read_input(NULL, unpacker, &(const void *){ NULL });
            if (n <= 0)
                return !n && unpacker->is_between_streams
                           ? 0
                           : note_damage(unpacker, "it ends too early");
            gzip->next_in = (Bytef *)unpacker->input;
            gzip->avail_in = (uInt)n;
        }
        if (unpacker->is_between_streams && !*gzip->next_in) {
            gzip->next_in++;
            gzip->avail_in--;
            continue;
        }
        int status = inflate(gzip, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            return note_damage(unpacker, gzip->msg ?: zError(status));
        if ((unpacker->is_between_streams = status == Z_STREAM_END))
            inflateReset(gzip);
    }
    return gzip->next_out - (Bytef *)bytes;
}

static ssize_t read_unpacked(struct dps_unpacker *unpacker, void *bytes, size_t len)
{
    if (unpacker->has_failed)
        return -EBADMSG;
    if (!unpacker->reader)
        return read_gzip(unpacker, bytes, len);
    ssize_t n = archive_read_data(unpacker->reader, bytes, len);
    return n < 0 ? note_damage(unpacker, NULL) : n;
}

static void explain_damage(struct dps_unpacker *unpacker, struct dps_error *err)
{
    const char *damage = unpacker->damage ?: archive_error_string(unpacker->reader);
    /* Of a truncated xz stream, libarchive says only that no progress is possible. */
    if (!damage || strcasestr(damage, "truncated") || strstr(damage, "No progress"))
        damage = "it ends too early";
    dps_reject(err, -EBADMSG, "damaged %s data: %.*s", unpacker->codec->name,
               (int)strcspn(damage, "\n"), damage);
}

__attribute__((visibility("default"))) const struct dps_archive_module dps_module = {
    .head = DPS_MODULE_HEAD,
    .identify = identify,
    .unpack = unpack,
    .open = open_unpacker,
    .next = next_entry,
    .read = read_unpacked,
    .explain = explain_damage,
    .close = close_unpacker,
};
