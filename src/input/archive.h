/* The module dpscope-archive.so, which has libarchive.  That needs libxml2 and ICU, so it is loaded
 * only for bytes that are not text. */
#pragma once

#include "base/module.h"
#include "input/bytes.h"

struct dps_archive_module {
    struct dps_module head;

    /* Returns the name of an archive's format, such as "tar"; or else that of a compression, such
     * as "gzip"; or NULL. */
    const char *(*identify)(struct dps_slice bytes, bool *is_archive);

    /* Decompresses all concatenated streams of 'bytes', which have a compression, into the empty
     * 'to'.  Damage is -EBADMSG. */
    int (*unpack)(struct dps_loaded *to, struct dps_slice bytes, const struct dps_load *load);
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
