/* Finds the intact records in one file of a recording, and the stretches between them. */
#pragma once

#include "base/buf.h"
#include "store/files.h"

enum dps_find_kind {
    DPS_FOUND_END,
    DPS_FOUND_RECORD,
    DPS_FOUND_HEADER, /* A file header: at the start, or where segments were joined by cat. */
    DPS_FOUND_DAMAGE,
    DPS_FOUND_STUMP, /* The beginning of a record that the file ends in. */
};

struct dps_find {
    enum dps_find_kind kind;
    uint64_t offset, size;
    struct dps_record_header record;
    const char *bytes; /* A record's payload, or a file header; valid until the next call. */
};

/* All zeros, followed by dps_scanner_start(), is a fresh scanner. */
struct dps_scanner {
    const struct dps_file *file;
    uint64_t offset;       /* Where we are in the file. */
    struct dps_buf window; /* The file's bytes around there. */
    size_t used;           /* How many of those lie before 'offset'. */
    int read_error;
    uint64_t suspect_end; /* The end of the last record that failed its checksum. */
};

/* 'offset' may lie anywhere in a seekable file; a pipe is read from 0, once. */
void dps_scanner_start(struct dps_scanner *scanner, const struct dps_file *file, uint64_t offset);
void dps_scanner_free(struct dps_scanner *scanner);

/* Checks that the file, at offset 0, is a recording that we can read.  Consumes nothing. */
int dps_scanner_identify(struct dps_scanner *scanner, struct dps_error *err);

int dps_scanner_next(struct dps_scanner *scanner, struct dps_find *find, struct dps_error *err);

/* Finds the next intact key point in a seekable file, or the end.  Hops over other records. */
int dps_scanner_next_key(struct dps_scanner *scanner, struct dps_find *find, struct dps_error *err);
