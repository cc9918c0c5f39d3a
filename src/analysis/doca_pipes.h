/* Sorts the rows of DOCA Flow's tables into ports, and within each into pipes. */
#pragma once

#include "base/intern.h"
#include "metric/doca.h"

/* A pipe, or what belongs to a port or a program itself. */
struct dps_pipe {
    struct dps_row *row;        /* A reference to a row that has the pipe's labels. */
    enum dps_doca_table table;  /* Of that row; only DPS_DOCA_PIPES tells the type. */
    uint32_t first, n_counters; /* In 'counters'. */
};

/* All zeros is empty.  Add the ports' rows, the pipes' and the counters', and finish. */
struct dps_pipes {
    /* Sorted by program and port, with what belongs to no port last.  Within a port, the entry for
     * the port itself comes first, and then its pipes by name. */
    DPS_ARRAY(struct dps_pipe) list;
    DPS_ARRAY(uint32_t) counters; /* Their indexes as they were added, pipe after pipe. */
    bool failed;

    struct dps_intern keys;
    uint32_t last; /* The pipe of the row that was added last. */
};

void dps_pipes_add(struct dps_pipes *pipes, enum dps_doca_table table, struct dps_row *row);

/* False if memory ran out. */
bool dps_pipes_finish(struct dps_pipes *pipes);
void dps_pipes_free(struct dps_pipes *pipes);

/* One of the first four labels; empty if it does not apply. */
const char *dps_pipe_label(const struct dps_pipe *pipe, size_t index);

static inline bool dps_pipe_is_real(const struct dps_pipe *pipe)
{
    return *dps_pipe_label(pipe, DPS_DOCA_PIPE_ID);
}

/* The index after the last that shares a port with the one at 'first'. */
size_t dps_pipes_end_of_port(const struct dps_pipes *pipes, size_t first);
