/* The settings of a qdisc or a class, in the words of tc.  Sizes are exact: "1600b", "1000p". */
#pragma once

#include "base/buf.h"
#include "metric/block.h"
#include "source/common/netlink.h"

#define DPS_QDISC_SETTINGS_BYTES 160

/* Takes a message about a qdisc or a class.  The text is empty for a kind that we cannot read. */
void dps_qdisc_settings(const struct nlmsghdr *message, char text[DPS_QDISC_SETTINGS_BYTES]);

/* The settings as a note on the row of their qdisc or class.  All zeros is none. */
struct dps_qdisc_note {
    struct dps_note note;
    char text[DPS_QDISC_SETTINGS_BYTES];
};

/* Ends the note if 'text' is another than it has. */
void dps_qdisc_note_change(struct dps_qdisc_note *note, struct dps_block *notes, const char *text);

/* Like dps_note_set().  Empty settings have no row. */
bool dps_qdisc_note_set(struct dps_qdisc_note *note, struct dps_block *notes,
                        const struct dps_row *parent);
