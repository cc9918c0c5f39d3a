#include "render/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "base/clock.h"

struct dps_human dps_human_printf(const char *format, ...)
{
    struct dps_human out;
    va_list args;
    va_start(args, format);
    vsnprintf(out.text, sizeof out.text, format, args);
    va_end(args);
    return out;
}

static struct dps_human three_digits(double value, bool whole, const char *suffix)
{
    double size = fabs(value);
    if (size > 0 && size < 0.005)
        return dps_human_printf("%s0.01%s", value < 0 ? ">-" : "<", suffix);
    if (size >= 1e6)
        return dps_human_printf("%.2e%s", value, suffix);
    int decimals = whole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return dps_human_printf("%.*f%s", decimals, value, suffix);
}

static struct dps_human scaled(double value, double base, const char *const *suffixes, size_t n)
{
    size_t step = 0;
    for (; step + 1 < n && fabs(value) >= 999.5; step++)
        value /= base;
    bool whole = step == 0 && fabs(value) < 1000 && value == (double)(int)value;
    return three_digits(value, whole, suffixes[step]);
}

struct dps_human dps_human_count(double count)
{
    static const char *const suffixes[] = { "", "k", "M", "G", "T", "P", "E" };
    return scaled(count, 1000, suffixes, DPS_COUNT(suffixes));
}

struct dps_human dps_human_bytes(double bytes)
{
    static const char *const suffixes[] = { " B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB" };

    /* A small size, such as an MTU, is known by its digits, and they take no more room. */
    if (bytes >= 1000 && bytes < 10000 && bytes == (int)bytes && (int)bytes % 256)
        return dps_human_printf("%d B", (int)bytes);
    return scaled(bytes, 1024, suffixes, DPS_COUNT(suffixes));
}

struct dps_human dps_human_bits(double bits)
{
    static const char *const suffixes[] = { " b", " kb", " Mb", " Gb", " Tb", " Pb", " Eb" };
    return scaled(bits, 1000, suffixes, DPS_COUNT(suffixes));
}

struct dps_human dps_human_ns(double ns)
{
    static const char *const suffixes[] = { " ns", " us", " ms", " s" };
    if (!(ns >= 99.95e9 && ns < 1e20))
        return scaled(ns, 1000, suffixes, DPS_COUNT(suffixes));

    int64_t seconds = (int64_t)(ns / 1e9 + 0.5);
    int minutes = (int)(seconds / 60 % 60);
    int hours = (int)(seconds / 3600);
    if (hours == 0)
        return dps_human_printf("%dm%02ds", minutes, (int)(seconds % 60));
    if (hours < 48)
        return dps_human_printf("%dh%02dm", hours, minutes);
    return dps_human_printf("%dd%02dh", hours / 24, hours % 24);
}

struct dps_human dps_human_offset(int64_t ns, bool rounds_up)
{
    int64_t last_digit_ns = DPS_MS;
    while (last_digit_ns < DPS_SECOND && ns >= 1000 * last_digit_ns)
        last_digit_ns *= 10;
    ns = (ns + (rounds_up ? last_digit_ns - 1 : 0)) / last_digit_ns * last_digit_ns;
    if (ns < 3600 * DPS_SECOND)
        return ns ? dps_human_ns((double)ns) : (struct dps_human){ "0 s" };

    int64_t seconds = ns / DPS_SECOND;
    return dps_human_printf("%dh%02dm%02ds", (int)(seconds / 3600), (int)(seconds / 60 % 60),
                            (int)(seconds % 60));
}

struct dps_human dps_human_share(double share)
{
    return three_digits(share * 100, share == 0, "%");
}

struct dps_human dps_human_exact(uint64_t count)
{
    struct dps_human out = { 0 };
    char digits[24];
    int n_digits = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *at = out.text;
    for (int i = 0; i < n_digits; i++) {
        if (i && (n_digits - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

struct dps_human dps_human_sum(unsigned __int128 count)
{
    return count >> 64 ? dps_human_count((double)count) : dps_human_exact((uint64_t)count);
}

struct dps_human dps_human_counted(unsigned __int128 count, const char *noun)
{
    return dps_human_printf("%s %s%s", dps_human_sum(count).text, noun, count == 1 ? "" : "s");
}

struct dps_human dps_human_more(uint64_t n_left_out)
{
    return dps_human_printf("and %s more", dps_human_exact(n_left_out).text);
}

void dps_put_more(struct dps_buf *buf, size_t n_all, size_t n_shown)
{
    if (n_all > n_shown)
        dps_buf_printf(buf, " %s", dps_human_more(n_all - n_shown).text);
}

struct dps_human dps_human_time(int64_t unix_ns, const char *format)
{
    struct dps_human out = { 0 };
    time_t seconds = unix_ns / DPS_SECOND;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(out.text, sizeof out.text, format, &local);
    return out;
}
