/* Keeps text from outside from becoming markup. */
#pragma once

#include "base/slice.h"

/* For HTML, SVG and Graphviz's HTML labels, in text or between double quotes.  Controls and bytes
 * that are not UTF-8 are spelled as \xNN. */
void dps_markup_put(struct dps_buf *buf, struct dps_slice text);

void dps_base64_put(struct dps_buf *buf, struct dps_slice bytes);
