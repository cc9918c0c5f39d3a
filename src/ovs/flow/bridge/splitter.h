/* The state that split.c and its helpers share while they walk over an input's boundaries. */
#pragma once

#include "base/map.h"
#include "ovs/flow/bridge/sections.h"

/* The lines that have one label, or none.  Streams may be interleaved, as by pdsh. */
struct dps_line_stream {
    struct dps_slice label;
    uint32_t section;              /* The index of its open section, or DPS_NO_ID. */
    uint32_t generation;           /* The splitter's generation when that section was opened. */
    bool goes_on;                  /* Its last header has "flags=[more]". */
    struct dps_slice first_thread; /* The header at which the next dump of a datapath starts. */
    unsigned other_replies;        /* A bit for each enum dps_bridge_reply that its section has. */
};

/* The tables and matches of the flows from 'first' up to 'end', which are of one section. */
struct dps_seen_flows {
    const struct dps_flow *first, *end;
    DPS_MAP(const struct dps_flow *) flows; /* From a table and a match to the first such flow. */
    struct dps_buf key;
};

struct dps_splitter {
    struct dps_sections *sections;
    struct dps_dump *input;
    size_t start;      /* The index of the input's first section. */
    bool is_one_reply; /* All headers in the input are parts of one reply. */
    bool failed;

    DPS_MAP(struct dps_line_stream) streams; /* By label. */
    struct dps_line_stream *stream;          /* That of the current line. */

    /* From a connection in a log to its bridge, which is empty if several bridges have used it. */
    DPS_MAP(struct dps_slice) connections;

    struct dps_command_line command;
    uint32_t generation;         /* Counts the commands. */
    size_t next_call;            /* The first of the command's calls that has had no output yet. */
    size_t first_section;        /* The first section since the command. */
    bool has_headings;           /* Headings name the command's output, so its order need not. */
    bool has_seen_host;          /* Some prompt has named a host. */
    struct dps_location shell;   /* Where the commands run. */
    struct dps_location heading; /* What the headings since the command have named. */
    struct dps_slice naming_label; /* The label of the latest command or heading. */
    uint32_t joined_line; /* The last line that was read as the rest of a wrapped command. */
    uint32_t header_line; /* The line of the latest header. */
    struct dps_seen_flows seen;

    const char *position;      /* All before this has been given to a section. */
    size_t n_flows, n_damages; /* Those before 'position'. */
};

/* The section that the current stream has open, or NULL.  It moves when another is started. */
struct dps_input_section *dps_splitter_section(const struct dps_splitter *splitter);

/* The first flow that no section has yet, or NULL. */
const struct dps_flow *dps_splitter_next_flow(const struct dps_splitter *splitter);

/* The call that has printed the next flows, or else the next 'reply'; a blank one if none is left.
 */
struct dps_shell_call dps_splitter_next_call(struct dps_splitter *splitter,
                                             enum dps_bridge_reply reply);

/* Opens a section for the output of 'call'.  NULL if memory ran out. */
struct dps_input_section *dps_splitter_start(struct dps_splitter *splitter,
                                             struct dps_shell_call call, uint32_t line);

/* split_commands.c.  Taking a command finishes the one before it; the caller finishes the last. */
void dps_splitter_take_command(struct dps_splitter *splitter, const struct dps_boundary *boundary);
void dps_splitter_finish_command(struct dps_splitter *splitter);

/* split_headings.c.  'next' is the following boundary, or NULL. */
void dps_splitter_take_heading(struct dps_splitter *splitter, const struct dps_boundary *boundary,
                               const struct dps_boundary *next);

/* split_logs.c.  The connections of the whole input must be found first, since a log may say whose
 * a connection is only after its messages. */
void dps_splitter_find_connections(struct dps_splitter *splitter);
void dps_splitter_take_message(struct dps_splitter *splitter, const struct dps_boundary *boundary);

/* split_unmarked.c.  Whether 'flow' begins another dump than that of the open 'section'.  The next
 * boundary is at 'end'. */
bool dps_splitter_starts_dump(struct dps_splitter *splitter,
                              const struct dps_input_section *section, const struct dps_flow *flow,
                              const char *end);
