#include "base/when.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/ascii_punct.h"
#include "base/clock.h"

#define MINUTE (60 * DPS_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* No recording lasts 31 years, so a bare number from here on is a Unix time. */
#define SMALLEST_UNIX_TIME 1000000000

#define LONGEST_TEXT 127

static const struct {
    const char *names;
    int64_t ns;
} units[] = {
    { "ns", 1 },
    { "us \u00b5s \u03bcs usec", 1000 },
    { "ms msec msecs millisecond milliseconds", DPS_MS },
    { "s sec secs second seconds", DPS_SECOND },
    { "m min mins minute minutes", MINUTE },
    { "h hr hrs hour hours", HOUR },
    { "d day days", DAY },
    { "w week weeks", 7 * DAY },
};

struct decimal {
    int64_t whole;
    int64_t billionths;
};

static const char *skip_blanks(const char *at)
{
    while (isspace((unsigned char)*at))
        at++;
    return at;
}

static int64_t read_billionths(const char **at, const char *marks)
{
    int64_t billionths = 0;
    if (!dps_is_one_of(**at, marks))
        return 0;
    for (int64_t place = DPS_SECOND / 10; isdigit((unsigned char)*++*at); place /= 10)
        billionths += (**at - '0') * place;
    return billionths;
}

/* In integers, because 0.1 as a double is not 100 ms.  A huge number saturates. */
static bool read_decimal(const char **at, struct decimal *number)
{
    if (!isdigit((unsigned char)(*at)[**at == '.']))
        return false;
    for (number->whole = 0; isdigit((unsigned char)**at); ++*at) {
        bool huge = number->whole > (INT64_MAX - 9) / 10;
        number->whole = huge ? INT64_MAX : number->whole * 10 + (**at - '0');
    }
    number->billionths = read_billionths(at, ".");
    return true;
}

static __int128 times(struct decimal number, int64_t unit_ns)
{
    return (__int128)number.whole * unit_ns + (__int128)number.billionths * unit_ns / DPS_SECOND;
}

/* Reads a number and its unit.  Only a number that stands alone may go without. */
static bool read_term(const char **at, bool first, __int128 *ns)
{
    struct decimal number;
    if (!read_decimal(at, &number))
        return false;
    *at = skip_blanks(*at);
    size_t len = strcspn(*at, "0123456789. \t\r\n");
    int64_t unit_ns = first && !**at ? DPS_SECOND : 0;
    for (size_t i = 0; i < DPS_COUNT(units); i++) {
        if (dps_slice_index((struct dps_slice){ *at, len }, units[i].names) >= 0)
            unit_ns = units[i].ns;
    }
    *at = skip_blanks(*at + len);
    *ns = times(number, unit_ns);
    return unit_ns != 0;
}

/* Returns a plain copy in 'room', which is empty if the text is too long to be a time. */
static const char *copy_plain(const char *text, char room[LONGEST_TEXT + 1])
{
    if (snprintf(room, LONGEST_TEXT + 1, "%s", text) > LONGEST_TEXT)
        return "";
    struct dps_slice value = dps_ascii_punct_unquote(dps_ascii_punct_value(room));
    room[dps_slice_end(value) - room] = '\0';
    return skip_blanks(value.at);
}

/* 1,500 is 1.5 to some, and 1500 to others. */
static int refuse(const char *text, const char *what, const char *forms, struct dps_error *err)
{
    const char *comma = strchr(text, ',');
    bool in_number = comma && dps_is_digit(comma[1]) && !strchr(text, ':');
    return dps_reject(err, -EINVAL, "'%s' is not a %s (%s)", text, what,
                      in_number ? "write decimals after a point, and no comma" : forms);
}

int dps_parse_duration(const char *text, int64_t *ns, struct dps_error *err)
{
    char room[LONGEST_TEXT + 1];
    const char *start = copy_plain(text, room);
    const char *at = start;
    __int128 total = 0;
    do {
        __int128 term;
        if (!read_term(&at, at == start, &term))
            return refuse(text, "duration", "write it like 100ms, 0.1, 2s or 1h30m", err);
        total += term;
        if (total > DPS_TIME_MAX)
            return dps_reject(err, -ERANGE, "'%s' is too long: the limit is 73 years", text);
    } while (*at);
    *ns = (int64_t)total;
    return 0;
}

/* Reads HH:MM[:SS[.FRACTION]] as the time since midnight.  'date -Ins' writes a comma. */
static const char *read_time_of_day(const char *at, int64_t *ns)
{
    struct tm tm = { 0 };
    const char *end = strptime(at, "%H:%M", &tm);
    bool has_seconds = end && *end == ':';
    if (has_seconds)
        end = strptime(end, ":%S", &tm);
    if (!end || tm.tm_sec > 60)
        return NULL;
    *ns = tm.tm_hour * HOUR + tm.tm_min * MINUTE + tm.tm_sec * DPS_SECOND +
          (has_seconds ? read_billionths(&end, ".,") : 0);
    return end;
}

/* The Unix time of 'since_midnight_ns' on the local clock of the day in 'date'. */
static __int128 local_time(struct tm date, int64_t since_midnight_ns)
{
    date.tm_hour = (int)(since_midnight_ns / HOUR);
    date.tm_min = (int)(since_midnight_ns % HOUR / MINUTE);
    date.tm_sec = 0;
    date.tm_isdst = -1;
    return (__int128)mktime(&date) * DPS_SECOND + since_midnight_ns % MINUTE;
}

static bool read_date(const char *text, __int128 *unix_ns)
{
    struct tm date = { 0 };
    /* Only a year of four digits tells which end of a date is which. */
    if (strspn(text, "0123456789") != 4)
        return false;
    const char *at = strptime(text, text[4] == '/' ? "%Y/%m/%d" : "%Y-%m-%d", &date);
    struct tm utc = date;
    __int128 midnight_ns = (__int128)timegm(&utc) * DPS_SECOND;
    if (!at || utc.tm_mday != date.tm_mday)
        return false;

    int64_t day_ns = 0;
    if (*skip_blanks(at))
        at = read_time_of_day(at + (toupper((unsigned char)*at) == 'T'), &day_ns);
    if (!at)
        return false;
    at = skip_blanks(at);
    if (!*at) {
        *unix_ns = local_time(date, day_ns);
        return true;
    }

    struct tm zone = { 0 };
    bool is_named = !strncasecmp(at, "UTC", 3) || !strncasecmp(at, "GMT", 3);
    at = is_named ? at + 3 : strptime(at, "%z", &zone);
    *unix_ns = midnight_ns + day_ns - (__int128)zone.tm_gmtoff * DPS_SECOND;
    return at && !*skip_blanks(at);
}

/* The number of digits tells seconds from milli-, micro- and nanoseconds. */
static bool read_unix_time(const char *at, __int128 *unix_ns)
{
    bool marked = *at == '@';
    at += marked;
    struct decimal number;
    if (!read_decimal(&at, &number) || *skip_blanks(at))
        return false;
    int64_t unit_ns = DPS_SECOND;
    for (int64_t rest = number.whole; rest >= INT64_C(100000000000); rest /= 1000)
        unit_ns /= 1000;
    *unix_ns = times(number, unit_ns);
    return marked || number.whole >= SMALLEST_UNIX_TIME;
}

/* 20260301 would pass for 234 days, and 202603011430 for a Unix time in 1976. */
static bool is_compact_date(const char *text)
{
    size_t len = strspn(text, "0123456789");
    return !text[len] && (len == 8 || len == 12 || len == 14) && !strncmp(text, "20", 2);
}

int dps_parse_when(const char *text, struct dps_when *when, struct dps_error *err)
{
    char room[LONGEST_TEXT + 1];
    const char *at = copy_plain(text, room);
    if (is_compact_date(at))
        return refuse(text, "time", "write a date with dashes: 2026-03-01T14:30:05", err);
    __int128 unix_ns;
    if (read_unix_time(at, &unix_ns) || read_date(at, &unix_ns)) {
        *when = (struct dps_when){ DPS_WHEN_WALL, (int64_t)DPS_CLAMP(unix_ns, 0, INT64_MAX) };
        return 0;
    }

    int64_t ns;
    const char *end = read_time_of_day(at, &ns);
    if (end && !*skip_blanks(end)) {
        *when = (struct dps_when){ DPS_WHEN_TIME_OF_DAY, ns };
        return 0;
    }
    if (dps_parse_duration(at + (*at == '-' || *at == '+'), &ns, err))
        return refuse(text, "time",
                      "write 90s from the start, -5m from the end, 14:30:05, "
                      "2026-03-01T14:30:05Z or a Unix time",
                      err);
    *when = (struct dps_when){ *at == '-' ? DPS_WHEN_BEFORE_END : DPS_WHEN_AFTER_START, ns };
    return 0;
}

static int64_t nearest_time_of_day(int64_t since_midnight_ns, const struct dps_span *span)
{
    time_t start = span->start_unix_ns / DPS_SECOND;
    struct tm date = { 0 };
    localtime_r(&start, &date);
    __int128 same_day = local_time(date, since_midnight_ns);
    date.tm_mday++;
    __int128 next_day = local_time(date, since_midnight_ns);

    __int128 too_early = span->start_unix_ns - same_day;
    __int128 too_late = next_day - span->end_unix_ns;
    /* Someone who types the second in which the recording began means that day. */
    bool later = too_early >= MINUTE && too_late < too_early;
    return (int64_t)(later ? next_day : same_day);
}

struct dps_instant dps_when_resolve(struct dps_when when, const struct dps_span *span)
{
    switch (when.kind) {
    case DPS_WHEN_BEFORE_END:
        return (struct dps_instant){ .ns = span->end_ns - when.ns };
    case DPS_WHEN_TIME_OF_DAY:
        return (struct dps_instant){ .wall = true, .ns = nearest_time_of_day(when.ns, span) };
    case DPS_WHEN_WALL:
        return (struct dps_instant){ .wall = true, .ns = when.ns };
    default:
        return (struct dps_instant){ .ns = span->start_ns + when.ns };
    }
}
