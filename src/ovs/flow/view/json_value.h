/* Writes decoded values as ovs-flowviz does: indented by four blanks, and in ASCII.  It is apart
 * from render/json.h, whose writer has no state, because indenting needs a depth. */
#pragma once

#include "ovs/flow/parse/value.h"

struct dps_pretty {
    struct dps_buf *buf;
    size_t depth;
    bool first; /* Nothing has been written at this depth yet. */
};

/* Starts the next element of a list, or the next member of an object. */
void dps_pretty_next(struct dps_pretty *pretty);
void dps_pretty_key(struct dps_pretty *pretty, struct dps_slice key);

void dps_pretty_open(struct dps_pretty *pretty, char bracket);
void dps_pretty_close(struct dps_pretty *pretty, char bracket);
void dps_pretty_string(struct dps_pretty *pretty, struct dps_slice text);

/* Writes a value without its name. */
void dps_pretty_value(struct dps_pretty *pretty, const struct dps_value *value);

/* Writes the next element of a list.  One that has a name becomes an object with one member. */
void dps_pretty_element(struct dps_pretty *pretty, const struct dps_value *value);
