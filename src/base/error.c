#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_INTO(text, format)                    \
    do {                                             \
        va_list args;                                \
        va_start(args, format);                      \
        vsnprintf(text, sizeof(text), format, args); \
        va_end(args);                                \
    } while (0)

static void append(struct dps_error *err, const char *text)
{
    size_t used = strlen(err->text);
    size_t len = strnlen(text, sizeof err->text - used - 1);
    memcpy(err->text + used, text, len);
    err->text[used + len] = '\0';
}

int dps_fail(struct dps_error *err, int code, const char *format, ...)
{
    FORMAT_INTO(err->text, format);

    char scratch[128];
    char cause[128];
    snprintf(cause, sizeof cause, "%s", strerror_r(-code, scratch, sizeof scratch));
    cause[0] = (char)tolower((unsigned char)cause[0]);
    append(err, ": ");
    append(err, cause);
    return code;
}

int dps_reject(struct dps_error *err, int code, const char *format, ...)
{
    FORMAT_INTO(err->text, format);
    return code;
}

void dps_warnf(dps_warn_fn *warn, void *context, const char *format, ...)
{
    char message[sizeof(struct dps_error)];
    FORMAT_INTO(message, format);
    if (warn)
        warn(context, message);
}

void dps_error_remedy(struct dps_error *err, const char *format, ...)
{
    char remedy[sizeof err->text];
    FORMAT_INTO(remedy, format);
    append(err, " (");
    append(err, remedy);
    append(err, ")");
}

void dps_error_prefix(struct dps_error *err, const char *context)
{
    struct dps_error inner = *err;
    snprintf(err->text, sizeof err->text, "%s: ", context);
    append(err, inner.text);
}
