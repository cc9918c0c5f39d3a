/* The HTML page: page.c writes its frame, and page_rows.c the outlines within that. */
#pragma once

#include "flow/view/outline.h"

/* One dump or thread on the page. */
struct dps_page_section {
    const struct dps_outline *outline;
    size_t number;         /* Unique on the page. */
    const char *anchor;    /* The dump's name, as ids have it. */
    const bool *has_table; /* By table, up to 'n_tables'; NULL for a datapath. */
    size_t n_tables;
    uint64_t most_packets;
    bool packed; /* Long runs of flows are compressed, and the script unpacks those in sight. */
};

/* A row whose subject is the struct dps_group of a table's flows. */
dps_row_painter dps_paint_table_heading;

void dps_page_put_id_part(struct dps_buf *buf, struct dps_slice name);
void dps_page_put_table_id(struct dps_buf *buf, const struct dps_page_section *section,
                           uint32_t table);
void dps_page_put_node_id(struct dps_buf *buf, const struct dps_page_section *section, size_t node);

/* Appends a style that says how hot 'packets' are, if there are any. */
void dps_page_put_heat(struct dps_buf *buf, unsigned __int128 packets, unsigned __int128 most);

int dps_page_write_rows(const struct dps_page_section *section, struct dps_output *out,
                        struct dps_error *err);

/* With a 'drawing', which is SVG, the threads of a datapath are merged as they are in that. */
int dps_page_write(const struct dps_flow_view *view, struct dps_slice drawing,
                   struct dps_output *out, struct dps_error *err);
