#include "analysis/doca_pipes.h"

const char *dps_pipe_label(const struct dps_pipe *pipe, size_t index)
{
    return pipe->table == DPS_DOCA_PORTS && index > DPS_DOCA_PORT ? ""
                                                                  : dps_row_label(pipe->row, index);
}

/* The labels up to the pipe's id, without the empty ones at the end. */
static struct dps_slice key_of(enum dps_doca_table table, const struct dps_row *row)
{
    const char *last =
        dps_row_label(row, table == DPS_DOCA_PORTS ? DPS_DOCA_PORT : DPS_DOCA_PIPE_ID);
    struct dps_slice key = dps_slice_span(row->labels, last + strlen(last));
    while (key.len && !dps_slice_last(key))
        key.len--;
    return key;
}

void dps_pipes_add(struct dps_pipes *pipes, enum dps_doca_table table, struct dps_row *row)
{
    struct dps_slice key = key_of(table, row);
    if (pipes->failed)
        return;
    /* Entries mostly come in runs. */
    if (!pipes->list.n || !dps_slice_equal(key, pipes->keys.keys.at[pipes->last]))
        pipes->last = dps_intern(&pipes->keys, key);
    pipes->failed = pipes->last == DPS_NO_ID;
    if (pipes->last == pipes->list.n) {
        pipes->failed = !dps_array_push(&pipes->list, (struct dps_pipe){ row, table });
        if (!pipes->failed)
            dps_row_ref(row);
    }
    if (!pipes->failed && table == DPS_DOCA_COUNTERS) {
        pipes->list.at[pipes->last].n_counters++;
        pipes->failed = !dps_array_push(&pipes->counters, pipes->last);
    }
}

static int compare_label(const struct dps_pipe *a, const struct dps_pipe *b, size_t index)
{
    return strverscmp(dps_pipe_label(a, index), dps_pipe_label(b, index));
}

static int compare_ports(const struct dps_pipe *a, const struct dps_pipe *b)
{
    int portless = !*dps_pipe_label(a, DPS_DOCA_PORT) - !*dps_pipe_label(b, DPS_DOCA_PORT);
    return compare_label(a, b, DPS_DOCA_PID) ?: portless ?: compare_label(a, b, DPS_DOCA_PORT);
}

static int compare_pipes(const void *a, const void *b)
{
    int order = compare_ports(a, b)
                    ?: strcmp(dps_pipe_label(a, DPS_DOCA_PIPE), dps_pipe_label(b, DPS_DOCA_PIPE));
    return order ?: compare_label(a, b, DPS_DOCA_PIPE_ID);
}

bool dps_pipes_finish(struct dps_pipes *pipes)
{
    uint32_t *sorted = pipes->failed ? NULL : malloc((pipes->counters.n + 1) * sizeof *sorted);
    if (!sorted)
        return !(pipes->failed = true);
    uint32_t first = 0;
    DPS_EACH (pipe, &pipes->list) {
        pipe->first = first;
        first += pipe->n_counters;
        pipe->n_counters = 0;
    }
    /* Until now 'counters' has held the pipe of each. */
    for (uint32_t i = 0; i < pipes->counters.n; i++) {
        struct dps_pipe *pipe = &pipes->list.at[pipes->counters.at[i]];
        sorted[pipe->first + pipe->n_counters++] = i;
    }
    free(pipes->counters.at);
    pipes->counters.at = sorted;
    pipes->counters.cap = pipes->counters.n;
    dps_array_sort(&pipes->list, compare_pipes);
    return true;
}

size_t dps_pipes_end_of_port(const struct dps_pipes *pipes, size_t first)
{
    size_t end = first + 1;
    while (end < pipes->list.n && !compare_ports(&pipes->list.at[first], &pipes->list.at[end]))
        end++;
    return end;
}

void dps_pipes_free(struct dps_pipes *pipes)
{
    DPS_EACH (pipe, &pipes->list)
        dps_row_unref(pipe->row);
    dps_array_free(&pipes->list);
    dps_array_free(&pipes->counters);
    dps_intern_free(&pipes->keys);
    *pipes = (struct dps_pipes){ 0 };
}
