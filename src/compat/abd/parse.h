/* Reads one of ABD's JSON files, of whichever kind its content says. */
#pragma once

#include "compat/abd/samples.h"

#define DPS_ABD_MAX_BYTES ((size_t)512 << 20)

/* All zeros before parsing. */
struct dps_abd_document {
    struct dps_abd_samples samples;
    bool is_summary;
    int64_t start_ns; /* Unix time; 0 if it does not say. */
};

/* Changes 'text', which a NUL must follow.  Fails with -EMEDIUMTYPE on JSON that is not ABD's.  The
 * caller frees the samples, also after a failure. */
int dps_abd_parse(char *text, size_t len, const char *name, struct dps_abd_document *document,
                  struct dps_error *err);
