/* Sixteen bytes at a time, for skipping over text that needs no attention.  The compiler makes SSE2
 * or NEON of this. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Signed, so that "below a blank" also finds all that is not ASCII. */
typedef signed char dps_simd_bytes __attribute__((vector_size(16)));

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte is the lowest");

static inline dps_simd_bytes dps_simd_load(const char *at)
{
    dps_simd_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* The position of the first byte for which a comparison held, or 16. */
static inline size_t dps_simd_first(dps_simd_bytes compared)
{
#ifdef __SSE2__
    typedef char plain __attribute__((vector_size(16)));
    return (size_t)__builtin_ctz((unsigned)__builtin_ia32_pmovmskb128((plain)compared) | 1U << 16);
#else
    uint64_t halves[2];
    memcpy(halves, &compared, sizeof halves);
    if (halves[0])
        return (size_t)__builtin_ctzll(halves[0]) / 8;
    return halves[1] ? 8 + (size_t)__builtin_ctzll(halves[1]) / 8 : 16;
#endif
}

/* How many of 'len' bytes, from the start, are printable ASCII other than 'a', 'b' and 'c'. */
static inline size_t dps_count_plain(const char *at, size_t len, char a, char b, char c)
{
    size_t n = 0;
    for (; n + 16 <= len; n += 16) {
        dps_simd_bytes bytes = dps_simd_load(at + n);
        size_t first = dps_simd_first((bytes < ' ') | (bytes == 0x7f) | (bytes == (signed char)a) |
                                      (bytes == (signed char)b) | (bytes == (signed char)c));
        if (first < 16)
            return n + first;
    }
    while (n < len && at[n] >= ' ' && at[n] <= '~' && at[n] != a && at[n] != b && at[n] != c)
        n++;
    return n;
}

/* How many of 'len' bytes, from the start, are the same in 'a' and 'b'. */
static inline size_t dps_count_equal(const char *a, const char *b, size_t len)
{
    size_t n = 0;
    for (; n + 16 <= len; n += 16) {
        size_t first = dps_simd_first(dps_simd_load(a + n) != dps_simd_load(b + n));
        if (first < 16)
            return n + first;
    }
    while (n < len && a[n] == b[n])
        n++;
    return n;
}
