#include "ovs/flow/view/wrap.h"

#include <wchar.h>

#include "base/array.h"
#include "render/text.h"

#define LEAST_WIDTH 16

/* A place in the text, and the sequence that is in effect there.  Each of a pen's sequences says
 * all, so the last one is enough. */
struct wrap_position {
    const char *at;
    struct dps_slice sequence;
};

/* Returns the columns that it has passed. */
static int step(struct wrap_position *place)
{
    if (*place->at == '\033') {
        const char *end = strchrnul(place->at, 'm');
        place->sequence = dps_slice_span(place->at, end + (*end != '\0'));
        place->at += place->sequence.len;
        return 0;
    }
    uint32_t code;
    size_t len = dps_utf8_decode(place->at, &code);
    place->at += len ?: 1;
    return len > 1 ? DPS_MAX(wcwidth((wchar_t)code), 0) : 1;
}

static struct wrap_position end_of_line(struct wrap_position place, int width)
{
    struct wrap_position gap = { 0 };
    for (int used = 0; *place.at;) {
        struct wrap_position before = place;
        used += step(&place);
        if (used > width)
            return gap.at ? gap : before;
        if (dps_is_one_of(*before.at, ", ") && *place.at != ' ' && 3 * used > width)
            gap = place;
    }
    return place;
}

void dps_wrap(struct dps_buf *buf, const char *text, struct dps_slice margin, int width,
              int hanging)
{
    struct wrap_position start = { text };
    for (int room = width;; room = width - hanging) {
        struct wrap_position end = end_of_line(start, DPS_MAX(room, LEAST_WIDTH));
        dps_buf_put_slice(buf, start.sequence);
        dps_buf_put_slice(buf, dps_slice_span(start.at, end.at));
        if (!*end.at)
            return;
        dps_buf_puts(buf, end.sequence.len ? "\033[0m\n" : "\n");
        dps_buf_put_slice(buf, margin);
        start = end;
    }
}
