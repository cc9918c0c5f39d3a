/* Walks the outer object and array of a JSON text, so that jansson builds one record at a time.
 * A tree of the whole would take ten times the memory of the text. */
#pragma once

#include <jansson.h>

#include "base/slice.h"

struct dps_abd_scan {
    const char *name; /* For messages. */
    struct dps_slice text;
    const char *at;
    const char *value_at; /* Where the latest value began. */
    struct dps_error *err;
};

/* Rewrites in place, at the same length, what Python writes and jansson refuses.  NaN and the
 * infinities become empty arrays. */
void dps_abd_scan_mend(char *text, size_t len);

/* Passes blanks, and then 'c' if it is there. */
bool dps_abd_scan_eat(struct dps_abd_scan *scan, char c);

/* Before each item of an open array or object.  Returns 1, or 0 past its 'closer', or an error. */
int dps_abd_scan_more(struct dps_abd_scan *scan, char closer, bool is_first);

/* These read a key with its colon, and a value.  The caller owns the result, also after a failure.
 */
int dps_abd_scan_key(struct dps_abd_scan *scan, json_t **keyp);
int dps_abd_scan_value(struct dps_abd_scan *scan, json_t **valuep);

/* Fails unless only blanks are left. */
int dps_abd_scan_end(struct dps_abd_scan *scan);

/* Fails with a message that names the file, and the line and column of 'at'. */
int dps_abd_scan_fail(const struct dps_abd_scan *scan, const char *at, const char *format, ...)
    DPS_PRINTF(3, 4);
