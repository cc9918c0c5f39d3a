#include "view/top/scroll.h"

#include "render/wrap.h"
#include "view/top/terminal.h"

void dps_scroll_draw(const struct dps_tab *tab, struct dps_buf *text, struct dps_buf *out)
{
    if (!tab->height) {
        dps_buf_put_slice(out, dps_buf_slice(text));
        dps_scratch_free(text, out);
        tab->layout->put_status(tab, out);
        dps_text_end_line(out);
        return;
    }

    /* The screen would cut a line that was left whole for pasting, such as a command. */
    dps_wrap_since(text, 0, tab->width, 3);
    struct dps_scroll *state = tab->state;
    size_t n_lines = 0;
    for (size_t i = 0; i < text->len; i++)
        n_lines += text->data[i] == '\n';
    state->first_line = DPS_MIN(state->first_line, n_lines - DPS_MIN(n_lines, tab->height));
    state->has_more = state->first_line + tab->height < n_lines;
    struct dps_slice rest = dps_buf_slice(text);
    for (size_t i = 0; i < state->first_line + tab->height; i++) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        if (i >= state->first_line) {
            dps_buf_put_slice(out, line);
            dps_buf_putc(out, '\n');
        }
    }
    dps_scratch_free(text, out);
}

void dps_scroll_put_status(const struct dps_tab *tab, struct dps_buf *out)
{
    if (((struct dps_scroll *)tab->state)->has_more)
        dps_text_put_styled(out, DPS_ACCENT, "More below. ");
    dps_text_style(out, DPS_DIM);
}

/* It may scroll beyond the last line, which the next drawing corrects. */
bool dps_scroll_take_key(const struct dps_tab *tab, int key)
{
    struct dps_scroll *state = tab->state;
    int distance = dps_key_distance(key, (int)tab->height);
    state->first_line = (size_t)DPS_MAX((int64_t)state->first_line + distance, 0);
    return distance;
}
