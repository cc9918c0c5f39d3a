/* The HTML page: page.c writes its frame, and page_rows.c the outlines within that. */
#pragma once

#include "ovs/flow/view/outline.h"

/* One dump or thread on the page. */
struct dps_page_section {
    /* A row at depth 0 opens a fold, and its detail is the offset of its markup in 'headings'. */
    const struct dps_outline *outline;
    const struct dps_buf *headings;
    size_t number;         /* Unique on the page. */
    const char *anchor;    /* The dump's name, as ids have it. */
    const bool *has_table; /* By table, up to 'n_tables'; NULL for a datapath. */
    size_t n_tables;
    uint64_t most_packets;
    bool packed; /* Long runs of rows are compressed, and the script unpacks those in sight. */
};

void dps_page_put_id_part(struct dps_buf *buf, struct dps_slice name);
void dps_page_put_table_id(struct dps_buf *buf, const struct dps_page_section *section,
                           uint32_t table);

/* From 0 to 100. */
int dps_page_heat(unsigned __int128 packets, unsigned __int128 most);

int dps_page_write_rows(const struct dps_page_section *section, struct dps_output *out,
                        struct dps_error *err);

/* Appends the largest causes of drops, or nothing if no packet has met one. */
int dps_page_put_drops(const struct dps_flow_view *view, const struct dps_dump *dump,
                       struct dps_buf *out, struct dps_error *err);

/* Has the graph of each dump before its flows, where Graphviz can draw it.  'drawing' is that of
 * the only dump, or empty; with it, the threads of a datapath are merged as
 * they are in that. */
int dps_page_write(const struct dps_flow_view *view, struct dps_slice drawing,
                   struct dps_output *out, struct dps_error *err);
