/* The one place that tells from a file's first bytes what kind of file it is. */
#pragma once

#include "base/slice.h"

/* So many bytes are enough to classify anything but a compressed archive. */
#define DPS_INPUT_HEAD_BYTES 512

enum dps_input_kind {
    DPS_INPUT_UNKNOWN, /* Such as a paste that starts with a prompt: only a parser can tell. */
    DPS_INPUT_FLOW_DUMP,
    DPS_INPUT_OVSDB,
    DPS_INPUT_JSON,
    DPS_INPUT_EXPORT, /* Our own JSON Lines or CSV. */
    DPS_INPUT_WIDE_TEXT,

    DPS_INPUT_FIRST_BINARY,
    DPS_INPUT_COMPRESSED = DPS_INPUT_FIRST_BINARY,
    DPS_INPUT_ARCHIVE,
    DPS_INPUT_RECORDING,
    DPS_INPUT_FOREIGN, /* A binary format that no command reads. */
};

struct dps_input_type {
    enum dps_input_kind kind;
    const char *format; /* Where a kind has several: "UTF-16", "gzip", "tar", "perf.data". */
};

/* Whether the first bytes are plain text, which needs neither unpacking nor conversion. */
bool dps_input_is_text(struct dps_slice bytes);

/* Fails only if the bytes are no text, and the module that has libarchive cannot be loaded. */
int dps_input_classify(struct dps_slice bytes, struct dps_input_type *type, struct dps_error *err);

/* For an error that refuses 'bytes': adds what they are instead, and what to do with them.  Returns
 * false if that is not known. */
bool dps_input_explain(struct dps_slice bytes, struct dps_error *err);
