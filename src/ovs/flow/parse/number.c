#include "ovs/flow/parse/number.h"

#include <arpa/inet.h>

#include "base/array.h"

static const struct dps_wide zero;

/* Each digit's value plus 1.  Cookies and addresses mix digits and letters at random, so a test
 * for either would often be mispredicted. */
static const uint8_t digit_numbers[256] = {
    ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
    12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

/* 16 or more for what is no digit. */
static unsigned digit_value(char c)
{
    return digit_numbers[(unsigned char)c] - 1U;
}

static unsigned take_base(struct dps_slice *text)
{
    if (text->len <= 2 || text->at[0] != '0' || (text->at[1] | 0x20) != 'x')
        return 10;
    *text = dps_slice_skip(*text, 2);
    return 16;
}

static inline bool read_digits(struct dps_slice text, unsigned base, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = digit_value(text.at[i]);
        if (digit >= base || sum > UINT64_MAX / base ||
            __builtin_add_overflow(sum * base, digit, &sum))
            return false;
    }
    *value = sum;
    return text.len > 0;
}

bool dps_read_u64(struct dps_slice text, uint64_t *value)
{
    return take_base(&text) == 16 ? read_digits(text, 16, value) : read_digits(text, 10, value);
}

bool dps_read_hex(struct dps_slice text, uint64_t *value)
{
    return read_digits(text, 16, value);
}

bool dps_read_wide(struct dps_slice text, struct dps_wide *value)
{
    *value = zero;
    if (dps_read_u64(text, &value->limbs[0]))
        return true;

    unsigned base = take_base(&text);
    size_t n_limbs = 1;
    for (size_t i = 0; i < text.len; i++) {
        unsigned __int128 carry = digit_value(text.at[i]);
        if (carry >= base)
            return false;
        for (size_t limb = 0; limb < n_limbs; limb++, carry >>= 64) {
            carry += (unsigned __int128)value->limbs[limb] * base;
            value->limbs[limb] = (uint64_t)carry;
        }
        if (carry && n_limbs == DPS_WIDE_LIMBS)
            return false;
        if (carry)
            value->limbs[n_limbs++] = (uint64_t)carry;
    }
    return text.len > 0;
}

bool dps_read_decimal(struct dps_slice text, struct dps_slice *digits)
{
    text.len -= dps_slice_last(text) == 's' || dps_slice_last(text) == '%';
    size_t n_points = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (!dps_is_digit(text.at[i]) && (text.at[i] != '.' || n_points++))
            return false;
    }
    *digits = text;
    return text.len < 40 && dps_is_digit(dps_slice_first(text)) && dps_slice_last(text) != '.';
}

double dps_decimal_value(struct dps_slice digits)
{
    /* One division of two exact numbers, so that 5.5 and 5.500 come out the same. */
    double whole = 0, scale = 1;
    bool fraction = false;
    for (size_t i = 0; i < digits.len; i++) {
        if (digits.at[i] != '.') {
            whole = whole * 10 + (digits.at[i] - '0');
            scale *= fraction ? 10 : 1;
        }
        fraction |= digits.at[i] == '.';
    }
    return whole / scale;
}

void dps_wide_set_ones(struct dps_wide *wide, unsigned bits)
{
    *wide = zero;
    for (size_t i = 0; i < bits / 64; i++)
        wide->limbs[i] = UINT64_MAX;
    if (bits % 64)
        wide->limbs[bits / 64] = (UINT64_C(1) << bits % 64) - 1;
}

/* Splits off the mask, and has all bits count until that is read. */
static bool split_mask(struct dps_slice *text, struct dps_slice *mask, unsigned bits,
                       struct dps_masked *masked)
{
    size_t len = text->len;
    *mask = *text;
    *text = dps_slice_cut(mask, '/');
    masked->bits = bits;
    dps_wide_set_ones(&masked->mask, bits);
    return text->len < len;
}

bool dps_read_masked(struct dps_slice text, unsigned bits, struct dps_masked *masked)
{
    struct dps_slice mask;
    bool has_mask = split_mask(&text, &mask, bits, masked);
    return dps_read_wide(text, &masked->value) && (!has_mask || dps_read_wide(mask, &masked->mask));
}

/* Reads 'n_bytes' numbers of at most 'n_digits' digits, with 'separator' between them. */
static inline bool read_bytes(struct dps_slice text, int n_bytes, char separator, unsigned base,
                              size_t n_digits, uint64_t *address)
{
    uint64_t sum = 0;
    size_t at = 0;
    for (int i = 0; i < n_bytes; i++) {
        if (i && (at == text.len || text.at[at++] != separator))
            return false;
        unsigned byte = 0;
        size_t start = at;
        for (; at < DPS_MIN(text.len, start + n_digits) && digit_value(text.at[at]) < base; at++)
            byte = byte * base + digit_value(text.at[at]);
        if (at == start || byte > UINT8_MAX)
            return false;
        sum = sum << 8 | byte;
    }
    *address = sum;
    return at == text.len;
}

bool dps_read_plain_mac(struct dps_slice text, uint64_t *address)
{
    return read_bytes(text, 6, ':', 16, 2, address);
}

bool dps_read_plain_ipv4(struct dps_slice text, uint64_t *address)
{
    return read_bytes(text, 4, '.', 10, 3, address);
}

bool dps_read_mac(struct dps_slice text, struct dps_masked *masked)
{
    struct dps_slice mask;
    bool has_mask = split_mask(&text, &mask, DPS_MAC_BITS, masked);
    masked->value = zero;
    return dps_read_plain_mac(text, masked->value.limbs) &&
           (!has_mask || dps_read_plain_mac(mask, masked->mask.limbs));
}

static bool read_address(struct dps_slice text, unsigned bits, struct dps_wide *address)
{
    *address = zero;
    if (bits == DPS_IPV4_BITS)
        return dps_read_plain_ipv4(text, address->limbs);

    char string[INET6_ADDRSTRLEN] = { 0 };
    uint64_t halves[2];
    if (!text.len || text.len >= sizeof string ||
        inet_pton(AF_INET6, memcpy(string, text.at, text.len), halves) != 1)
        return false;
    address->limbs[0] = be64toh(halves[1]);
    address->limbs[1] = be64toh(halves[0]);
    return true;
}

bool dps_read_ip(struct dps_slice text, struct dps_masked *masked)
{
    unsigned bits = dps_slice_chr(text, ':') ? DPS_IPV6_BITS : DPS_IPV4_BITS;
    struct dps_slice mask;
    bool has_mask = split_mask(&text, &mask, bits, masked);
    if (!read_address(text, bits, &masked->value))
        return false;

    uint64_t prefix;
    if (!has_mask || !dps_read_u64(mask, &prefix))
        return !has_mask || read_address(mask, bits, &masked->mask);
    if (prefix > bits)
        return false;
    struct dps_wide host;
    dps_wide_set_ones(&host, bits - (unsigned)prefix);
    masked->mask.limbs[0] &= ~host.limbs[0];
    masked->mask.limbs[1] &= ~host.limbs[1];
    return true;
}

int dps_wide_compare(const struct dps_wide *a, const struct dps_wide *b)
{
    for (size_t i = DPS_WIDE_LIMBS; i--;) {
        if (a->limbs[i] != b->limbs[i])
            return DPS_COMPARE(a->limbs[i], b->limbs[i]);
    }
    return 0;
}

bool dps_masked_contains(const struct dps_masked *outer, const struct dps_masked *inner)
{
    uint64_t excess = 0;
    for (size_t i = 0; i < DPS_WIDE_LIMBS; i++) {
        uint64_t differing = outer->value.limbs[i] ^ inner->value.limbs[i];
        excess |= outer->mask.limbs[i] & (differing | ~inner->mask.limbs[i]);
    }
    return !excess;
}

void dps_masked_bounds(const struct dps_masked *masked, struct dps_wide *low, struct dps_wide *high)
{
    dps_wide_set_ones(high, masked->bits);
    for (size_t i = 0; i < DPS_WIDE_LIMBS; i++) {
        uint64_t free_bits = high->limbs[i] & ~masked->mask.limbs[i];
        low->limbs[i] = masked->value.limbs[i] & ~free_bits;
        high->limbs[i] = masked->value.limbs[i] | free_bits;
    }
}

int dps_masked_prefix(const struct dps_masked *masked)
{
    const uint64_t *limbs = masked->mask.limbs;
    unsigned __int128 mask = (unsigned __int128)limbs[1] << 64 | limbs[0];
    unsigned __int128 host = ~(mask << (128 - masked->bits));
    return host & (host + 1) ? -1 : __builtin_popcountll(limbs[0]) + __builtin_popcountll(limbs[1]);
}

void dps_put_wide(struct dps_buf *buf, const struct dps_wide *wide)
{
    const uint64_t ten_to_19 = UINT64_C(10000000000000000000);
    uint64_t high = 0;
    for (size_t i = 1; i < DPS_WIDE_LIMBS; i++)
        high |= wide->limbs[i];
    if (!high) {
        dps_buf_put_u64(buf, wide->limbs[0]);
        return;
    }
    struct dps_wide quotient = *wide;
    unsigned __int128 rest = 0;
    for (size_t i = DPS_WIDE_LIMBS; i--;) {
        rest = rest << 64 | wide->limbs[i];
        if (rest) {
            quotient.limbs[i] = (uint64_t)(rest / ten_to_19);
            rest %= ten_to_19;
        }
    }
    dps_put_wide(buf, &quotient);
    dps_buf_printf(buf, "%019llu", (unsigned long long)rest);
}

void dps_put_u128(struct dps_buf *buf, unsigned __int128 value)
{
    dps_put_wide(buf, &(struct dps_wide){ { (uint64_t)value, (uint64_t)(value >> 64) } });
}

void dps_put_hex(struct dps_buf *buf, uint64_t value)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        dps_buf_putc(buf, "0123456789abcdef"[value >> shift & 15]);
}

void dps_put_ip(struct dps_buf *buf, const struct dps_wide *address, unsigned bits)
{
    if (bits == DPS_IPV6_BITS) {
        char text[INET6_ADDRSTRLEN];
        const uint64_t halves[] = { htobe64(address->limbs[1]), htobe64(address->limbs[0]) };
        dps_buf_puts(buf, inet_ntop(AF_INET6, halves, text, sizeof text));
        return;
    }
    for (int shift = 24; shift >= 0; shift -= 8) {
        dps_buf_put_u64(buf, address->limbs[0] >> shift & UINT8_MAX);
        if (shift)
            dps_buf_putc(buf, '.');
    }
}
