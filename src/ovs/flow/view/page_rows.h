/* Writes the outlines of the HTML page, within the frame that page.c writes. */
#pragma once

#include "ovs/flow/analysis/owners_charge.h"
#include "ovs/flow/view/outline.h"

/* One dump or thread on the page. */
struct dps_page_section {
    const struct dps_outline *outline; /* A row at depth 0 opens a fold, and its text is markup. */
    size_t number;                     /* Unique on the page. */
    const char *anchor;                /* The dump's name, as ids have it. */
    const struct dps_intern *tables;   /* The numbers of its tables; NULL for a datapath. */
    const struct dps_charges *charges; /* NULL for a datapath. */
    size_t first_owner;                /* The number on the page of the first owner in 'charges'. */
    uint64_t most_packets;
    bool packed; /* Long runs of rows are compressed, and the script unpacks those in sight. */
};

/* Appends 'name' with only the characters that may be in an element's id. */
void dps_page_put_id_part(struct dps_buf *buf, struct dps_slice name);
void dps_page_put_table_id(struct dps_buf *buf, const struct dps_page_section *section,
                           uint32_t table);

/* Places 'packets', which must not be 0, on a logarithmic scale from 0 to 100 for 'most'. */
int dps_page_heat(unsigned __int128 packets, unsigned __int128 most);

int dps_page_write_rows(const struct dps_page_section *section, struct dps_output *out,
                        struct dps_error *err);
