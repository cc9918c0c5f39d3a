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

static inline int dps_no_memory(struct dps_error *err)
{
    dps_reject(err, -ENOMEM, "out of memory");
    return -ENOMEM;
}
