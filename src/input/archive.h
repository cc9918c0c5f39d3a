/* The module dpscope-archive.so, which has libarchive.  That needs libxml2 and ICU, so it is loaded
 * only for bytes that are not text. */
#pragma once

#include <sys/types.h>

#include "base/module.h"
#include "input/bytes.h"

/* Bytes that are read once, from first to last. */
struct dps_byte_stream {
    /* Returns how many bytes it got, 0 at the end, or a negative errno. */
    ssize_t (*read)(struct dps_byte_stream *stream, void *bytes, size_t len);
};

/* Takes one layer off a stream: a compression, or an archive's format. */
struct dps_unpacker;

struct dps_archive_entry {
    const char *name; /* Valid until the next entry. */
    int64_t size;     /* Negative if the header does not tell it. */
    int64_t mtime_s;
    bool is_file; /* It is no directory, link or device. */
    bool is_symlink;
    bool is_sparse;       /* Its size includes holes, which the archive does not store. */
    const char *original; /* For a hard link, the name of the entry that has its bytes. */
};

struct dps_archive_module {
    struct dps_module head;

    /* Returns the name of an archive's format, such as "tar"; or else that of a compression, such
     * as "gzip"; or NULL. */
    const char *(*identify)(struct dps_slice bytes, bool *is_archive);

    /* Decompresses all concatenated streams of 'bytes', which have a compression, into the empty
     * 'to'.  Damage is -EBADMSG. */
    int (*unpack)(struct dps_loaded *to, struct dps_slice bytes, const struct dps_load *load);

    /* 'head' is the start of 'from', and has not been taken out of it.  Sets '*unpackerp' to NULL
     * if it is neither compressed nor an archive.  Fails only for lack of memory. */
    int (*open)(struct dps_unpacker **unpackerp, struct dps_byte_stream *from,
                struct dps_slice head, bool *is_archive);

    /* Only for an archive.  Returns 1 for an entry, 0 after the last, or -EBADMSG. */
    int (*next)(struct dps_unpacker *unpacker, struct dps_archive_entry *entry);

    /* Reads the current entry, or the decompressed bytes.  Returns 0 at their end, or -EBADMSG. */
    ssize_t (*read)(struct dps_unpacker *unpacker, void *bytes, size_t len);

    /* After -EBADMSG, puts the cause into 'err', unless it was 'from' that failed. */
    void (*explain)(struct dps_unpacker *unpacker, struct dps_error *err);

    void (*close)(struct dps_unpacker *unpacker);
};

static inline int dps_archive_load(const struct dps_archive_module **modulep, struct dps_error *err)
{
    const struct dps_module *module = NULL;
    int rc = dps_module_load("archive", &module, err);
    if (rc == -ENOENT)
        dps_reject(
            err, rc,
            "it is not plain text, and the module dpscope-archive.so is missing (unpack it first)");
    *modulep = (const struct dps_archive_module *)module;
    return rc;
}
