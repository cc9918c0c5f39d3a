#include "ovs/flow/parse/extras.h"

/* A message is free text, so a quote within it, as in "can't", does not end it. */
static const char *find_closing_quote(struct dps_slice text, char quote)
{
    const char *last = NULL;
    for (const char *at; (at = dps_slice_chr(text, quote)); last = at) {
        text = dps_slice_from(text, at + 1);
        if (!text.len || dps_slice_starts(text, ", dp-") ||
            dps_slice_starts(dps_slice_trim_left(text), "ufid:"))
            return at;
    }
    return last && !dps_is_alnum(last[1]) ? last : NULL;
}

/* 'rest' starts after the colon. */
static void read_message(struct dps_slice rest, struct dps_kv *extra)
{
    rest = dps_slice_trim_left(rest);
    const char *end;
    if (dps_is_one_of(dps_slice_first(rest), "'\"")) {
        const char *closing = find_closing_quote(dps_slice_skip(rest, 1), *rest.at);
        extra->broken = !closing;
        extra->value = dps_slice_span(rest.at + 1, closing ?: dps_slice_end(rest));
        end = closing ? closing + 1 : dps_slice_end(rest);
    } else {
        rest = dps_slice_span(rest.at, dps_slice_find(rest, " ufid:") ?: dps_slice_end(rest));
        end = dps_slice_find(rest, ", dp-") ?: dps_slice_end(rest);
        extra->value = dps_slice_span(rest.at, end);
        extra->broken = !rest.len;
    }
    extra->text = dps_slice_span(extra->key.at, end);
}

bool dps_extra_next(struct dps_slice *rest, struct dps_kv *extra)
{
    struct dps_slice text = *rest;
    if (!dps_slice_eat(&text, ", "))
        return false;
    struct dps_slice start = text = dps_slice_trim_left(text);
    bool labelled = dps_slice_eat(&text, "dp-extra-info:");
    if (!labelled && dps_slice_eat(&text, "dp-offload-info:")) {
        *extra = (struct dps_kv){ .key = dps_slice_span(start.at, text.at - 1), .delimiter = ':' };
        read_message(text, extra);
    } else if (!dps_kv_next(&text, extra)) {
        *extra = (struct dps_kv){ start, .broken = true };
        if (!labelled)
            return false;
    } else if (dps_slice_starts(start, "dp-")) {
        /* Decoration may stick to the closing bracket. */
        const char *closing = dps_slice_chr(extra->text, ')');
        if (closing) {
            text = dps_slice_span(extra->text.at, closing + 1);
            dps_kv_next(&text, extra);
        }
        extra->broken =
            !closing && (labelled || extra->delimiter != ':' || !extra->value.len || extra->broken);
    } else if (extra->delimiter != ':' || !dps_is_identifier(extra->key)) {
        return false;
    }
    *rest = dps_slice_from(*rest, dps_slice_end(extra->text));
    return true;
}
