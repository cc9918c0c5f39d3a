/* What the words of a paste say about where a dump comes from. */
#pragma once

#include "ovs/flow/scan.h"

/* The parts are slices of the input, and empty if it does not tell them. */
struct dps_location {
    struct dps_slice host;      /* A machine, or a pod. */
    struct dps_slice container; /* On that host; or the directory of a file or of a socket. */
    struct dps_slice bridge;    /* Or the datapath. */
};

/* Whether a word is formed as the names of bridges usually are: br-int, br0, ovsbr1, s1. */
bool dps_looks_like_bridge(struct dps_slice word);

/* Whether a word is formed as the names of hosts usually are: node1, compute-0, hv2. */
bool dps_looks_like_host(struct dps_slice word);

static inline bool dps_is_name_char(char c)
{
    return dps_is_alnum(c) || dps_is_one_of(c, "-_.");
}

/* Whether a word starts with a letter, and has only letters, digits, and "-_." within it. */
bool dps_is_plain_name(struct dps_slice word);

/* Whether a word ends as the files of dumps do: .txt, .log, .flows. */
bool dps_has_text_extension(struct dps_slice word);

/* Whether a word has a directory or an extension. */
bool dps_looks_like_file(struct dps_slice word);

/* Sets the container and the bridge by the file that a dump was saved in.  The names in a sos
 * report are understood. */
void dps_location_set_file(struct dps_location *location, struct dps_slice path);

/* Sets the bridge by the argument of ovs-ofctl or ovs-dpctl, and the container if that is a socket
 * in an unusual directory. */
void dps_location_set_target(struct dps_location *location, struct dps_slice target);

/* prompt.c.  Takes a prompt off the front of 'text', and sets '*host' to the one that it names,
 * which may be empty.  A lone '#' or '>' is no prompt, since it may start a comment or a quotation.
 */
bool dps_take_prompt(struct dps_slice *text, struct dps_slice *host);
