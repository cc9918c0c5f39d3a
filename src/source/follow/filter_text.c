#include "source/follow/filter_text.h"

#include <ctype.h>
#include <linux/filter.h>
#include <stdlib.h>

#include "base/ascii_punct.h"

#define BLANKS " \t\r\n"
#define VLAN_ID_MASK 0xfff

void dps_filter_text_clean(const char *typed, struct dps_buf *out)
{
    char *copy = strdup(typed);
    if (!copy) {
        out->failed = true;
        return;
    }
    /* The second pass is for what the first leaves alone between double quotes. */
    struct dps_slice inner = dps_ascii_punct_unquote(dps_ascii_punct_value(copy));
    char *start = copy + (inner.at - copy);
    start[inner.len] = '\0';
    for (const char *at = dps_ascii_punct_value(start).at; *at; at++) {
        if (*at == '#')
            at += strcspn(at, "\n") - 1;
        else if (*at != '\\' || !isspace((unsigned char)at[1]))
            dps_buf_putc(out, *at);
    }
    free(copy);
}

/* A keyword, a number or a name, which a backslash keeps from being a keyword. */
static struct dps_slice word_at(const char *at)
{
    size_t len = 0;
    while (isalnum((unsigned char)at[len]) || dps_is_one_of(at[len], "-_.\\"))
        len++;
    return (struct dps_slice){ at, len };
}

/* Returns NULL if there is none, or if it is about the frame within a tunnel. */
static const char *find_outer_vlan(const char *text)
{
    for (const char *at = text; *at;) {
        struct dps_slice word = word_at(at);
        if (dps_slice_is(word, "vlan"))
            return at;
        if (dps_slice_is(word, "geneve") || dps_slice_is(word, "vxlan") ||
            dps_slice_is(word, "mpls") || dps_slice_is(word, "pppoes"))
            break;
        at += word.len ?: 1;
    }
    return NULL;
}

/* Reads a number, which may be in brackets, and returns what follows it or else NULL. */
static const char *read_vlan_id(const char *at, unsigned long *id)
{
    size_t depth = 0;
    for (; dps_is_one_of(*at, BLANKS "("); at++)
        depth += *at == '(';
    if (!isdigit((unsigned char)*at))
        return NULL;
    char *end;
    *id = strtoul(at, &end, 0);
    if (word_at(end).len)
        return NULL;
    for (; depth && dps_is_one_of(*end, BLANKS ")"); end++)
        depth -= *end == ')';
    return depth ? NULL : end;
}

void dps_filter_text_lift_vlan(const char *text, struct dps_buf *out)
{
    const char *vlan = find_outer_vlan(text);
    unsigned long id = 0;
    const char *after_id = vlan ? read_vlan_id(vlan + strlen("vlan"), &id) : NULL;
    /* libpcap has the words for an ID that is too high. */
    if (!vlan || id > VLAN_ID_MASK) {
        dps_buf_puts(out, text);
        return;
    }
    dps_buf_add(out, text, (size_t)(vlan - text));
    dps_buf_printf(out, "(ether[%u] = 1", (unsigned)(SKF_AD_OFF + SKF_AD_VLAN_TAG_PRESENT));
    if (after_id)
        dps_buf_printf(out, " and ether[%u:2] & %d = %lu", (unsigned)(SKF_AD_OFF + SKF_AD_VLAN_TAG),
                       VLAN_ID_MASK, id);
    dps_buf_printf(out, ")%s", after_id ?: vlan + strlen("vlan"));
}

size_t dps_filter_text_count_terms(const char *text)
{
    size_t n_terms = 1;
    for (const char *at = text; *at;) {
        struct dps_slice word = word_at(at);
        n_terms += dps_slice_is(word, "and") || dps_slice_is(word, "or") ||
                   (dps_is_one_of(*at, "&|") && at[1] == *at);
        at += word.len ?: 1;
    }
    return n_terms;
}
