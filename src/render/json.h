/* A streaming JSON writer.  It keeps no state: whether a comma is due follows from the last byte
 * of the buffer, so a buffer may be drained only after a line has ended.
 *
 * 'key' is NULL for a value in an array or at the top. */
#pragma once

#include "base/slice.h"

/* Appends the separator and key for a value that the caller writes itself. */
void dps_json_key(struct dps_buf *buf, const char *key);

void dps_json_open(struct dps_buf *buf, const char *key, char bracket);
void dps_json_close(struct dps_buf *buf, char bracket);

/* Puts the next element of an array on a line of its own. */
void dps_json_next_line(struct dps_buf *buf);

/* Bytes that are not UTF-8 become U+FFFD.  NULL is written as null. */
void dps_json_string(struct dps_buf *buf, const char *key, const char *text);
void dps_json_slice(struct dps_buf *buf, const char *key, struct dps_slice text);
void dps_json_u64(struct dps_buf *buf, const char *key, uint64_t value);
void dps_json_i64(struct dps_buf *buf, const char *key, int64_t value);
void dps_json_bool(struct dps_buf *buf, const char *key, bool value);
void dps_json_null(struct dps_buf *buf, const char *key);

/* A count with every digit, or null unless it 'is_known'. */
void dps_json_sum(struct dps_buf *buf, const char *key, unsigned __int128 sum, bool is_known);

/* A string such as "0x1f". */
void dps_json_hex(struct dps_buf *buf, const char *key, uint64_t value);

/* An array of the first 'n' strings of 'texts', or of those before the first NULL among them. */
void dps_json_strings(struct dps_buf *buf, const char *key, const char *const *texts, size_t n);
#define dps_json_names(buf, key, names) \
    dps_json_strings(buf, key, (const char *const *)(names)->at, (names)->n)

/* NaN and the infinities are written as null. */
void dps_json_double(struct dps_buf *buf, const char *key, double value);

/* Appends what goes between a string's quotes.  With 'ascii', all but ASCII is escaped too. */
void dps_json_escape(struct dps_buf *buf, struct dps_slice text, bool ascii);

/* Appends the bare number, with as few digits as read back to the same value. */
void dps_json_put_double(struct dps_buf *buf, double value);
