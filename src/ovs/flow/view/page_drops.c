/* The causes of drops at the top of the page. */
#include "ovs/flow/view/drop_text.h"
#include "ovs/flow/view/page.h"
#include "ovs/flow/view/summary.h"
#include "render/markup.h"

/* For each fate.  The view "drops" has them all. */
#define MOST_CAUSES 10

struct drops_section {
    const struct dps_flow_view *view;
    struct dps_drop_context context;
    struct dps_buf *out;
    struct dps_buf text;
};

static void put_text(struct drops_section *section, const char *before, const char *after)
{
    dps_buf_puts(section->out, before);
    dps_markup_put(section->out, dps_buf_slice(&section->text));
    dps_buf_puts(section->out, after);
    section->out->failed |= section->text.failed;
    dps_buf_clear(&section->text);
}

static void put_cause(struct drops_section *section, const struct dps_drop_cause *cause)
{
    struct dps_buf *out = section->out;
    dps_buf_printf(out, "<tr><td>%s<td>", dps_human_sum(cause->totals.packets).text);
    dps_buf_puts(&section->text, cause->name);
    put_text(section, "", "");
    dps_put_drop_place(&section->text, &section->context, cause->drop);
    /* The blank that the place starts with is no part of the link. */
    dps_buf_putc(out, ' ');
    dps_buf_drop(&section->text, DPS_MIN(section->text.len, 1U));
    if (cause->totals.n_flows)
        dps_buf_printf(out, "<a href=\"#flow_%zu\">",
                       dps_flow_serial(section->view, section->context.dump, cause->flows[0]));
    put_text(section, "<small>", cause->totals.n_flows ? "</small></a>\n" : "</small>\n");
}

static void put_fate(struct drops_section *section, const struct dps_drops *drops,
                     enum dps_fate fate)
{
    dps_put_fate_title(&section->text, &drops->sums, fate);
    put_text(section, fate == DPS_LOST ? "<tr><th colspan=2><strong>" : "<tr><th colspan=2>",
             fate == DPS_LOST ? "</strong>" : "");
    if (fate == DPS_LOST)
        dps_put_drop_kinds(&section->text, &drops->sums, fate);
    put_text(section, " <small>", "</small>\n");
    size_t n = 0;
    DPS_EACH (cause, &drops->causes) {
        if (cause->drop->fate == fate && n++ < MOST_CAUSES)
            put_cause(section, cause);
    }
    if (n > MOST_CAUSES)
        dps_buf_printf(section->out, "<tr><td><td><small>and %s more</small>\n",
                       dps_human_sum(n - MOST_CAUSES).text);
}

int dps_page_put_drops(const struct dps_flow_view *view, const struct dps_dump *dump,
                       struct dps_buf *out, struct dps_error *err)
{
    struct drops_section section = { view, dps_drop_context_of(view, dump), out };
    struct dps_drops drops;
    int rc = dps_drops_make(&drops, &section.context, err);
    if (!rc && drops.causes.n) {
        dps_buf_puts(out, "<table class=\"drops\">\n");
        for (enum dps_fate fate = 0; fate < DPS_N_FATES; fate++) {
            if (drops.sums.fates[fate].packets)
                put_fate(&section, &drops, fate);
        }
        dps_buf_puts(out, "</table>\n");
    }
    dps_buf_free(&section.text);
    dps_drops_free(&drops);
    return rc;
}
