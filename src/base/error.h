/* How every layer reports failure: a negative errno for code, and one sentence for people. */
#pragma once

#include <errno.h>

#define DPS_PRINTF(fmt, args) __attribute__((format(printf, fmt, args)))

struct dps_error {
    char text[768];
};

/* Stores "MESSAGE: cause of 'code'" and returns 'code', a negative errno. */
int dps_fail(struct dps_error *err, int code, const char *format, ...) DPS_PRINTF(3, 4);

/* Like dps_fail(), for a message that already names its cause. */
int dps_reject(struct dps_error *err, int code, const char *format, ...) DPS_PRINTF(3, 4);

/* Appends what the user can do about it, in brackets. */
void dps_error_remedy(struct dps_error *err, const char *format, ...) DPS_PRINTF(2, 3);

/* Puts "CONTEXT: " in front of the message. */
void dps_error_prefix(struct dps_error *err, const char *context);

/* How the library tells its caller of something that is no failure. */
typedef void dps_warn_fn(void *context, const char *message);

/* Formats a message for 'warn', which may be NULL. */
void dps_warnf(dps_warn_fn *warn, void *context, const char *format, ...) DPS_PRINTF(3, 4);

static inline int dps_no_memory(struct dps_error *err)
{
    dps_reject(err, -ENOMEM, "out of memory");
    return -ENOMEM;
}
