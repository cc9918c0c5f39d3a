/* The numbers and fixed layouts of a recording.  docs/recording-format.md is the specification;
 * every later release must read what this one writes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DPS_FORMAT_VERSION 1

#define DPS_MAGIC "\211DPS\r\n\032\n"
#define DPS_MAGIC_BYTES 8
#define DPS_FILE_HEADER_BYTES 28

/* Starts like the magic, so that one search finds either after damage. */
#define DPS_SYNC "\211REC"
#define DPS_SYNC_BYTES 4
#define DPS_RECORD_HEADER_BYTES 36

/* Recordings hold command lines, so they are for their owner alone. */
#define DPS_FILE_MODE 0600
#define DPS_DIRECTORY_MODE 0700

#define DPS_MAX_CHUNK_BYTES ((size_t)512 << 20)
#define DPS_MAX_TABLES 1024
#define DPS_MAX_SERIES ((size_t)1 << 24)
#define DPS_MAX_LABEL_BYTES ((size_t)1 << 30)   /* Of all rows at one time. */
#define DPS_MAX_SCHEMA_BYTES ((size_t)64 << 20) /* Of all tables and origins that differ. */

enum dps_record_type {
    DPS_RECORD_CHUNK = 1,
    DPS_RECORD_END = 2,
    DPS_RECORD_FOLLOWS = 3, /* Names the segment before, if foreign files had numbers between. */
};

enum {
    DPS_CHUNK_KEY = 1, /* Reading can start here. */
};

enum dps_entry_type {
    DPS_ENTRY_ORIGIN = 1,
    DPS_ENTRY_CLOCK = 2,
    DPS_ENTRY_TABLE = 3,
    DPS_ENTRY_FRAME = 4,
    DPS_ENTRY_RUN = 5,
};

enum {
    DPS_BLOCK_RESTART = 1, /* Coded against nothing, rather than against the block before. */
};

/* The members of these two structs are in the order and of the widths that a recording has. */
struct dps_file_header {
    uint32_t version;
    uint32_t segment; /* 0 in a single file, else counting from 1. */
    uint64_t id;      /* Random; the same in all segments of a recording. */
};

struct dps_record_header {
    uint16_t type;
    uint16_t flags;
    uint32_t length; /* Of the payload. */
    int64_t time_ns; /* No frame in an earlier chunk is later than this. */
    int64_t unix_ns;
    uint32_t payload_crc;
};

uint32_t dps_crc(const void *data, size_t len);

void dps_file_header_pack(const struct dps_file_header *header, char *bytes);
void dps_record_header_pack(const struct dps_record_header *header, char *bytes);

/* These return false if 'bytes' is no intact header.  The first fills 'header' even so, and the
 * second may. */
bool dps_file_header_unpack(const char *bytes, struct dps_file_header *header);
bool dps_record_header_unpack(const char *bytes, struct dps_record_header *header);

/* Whether the checksum in 'bytes' is the one of 'header', whatever their other fields say. */
bool dps_file_header_has_checksum(const char *bytes, const struct dps_file_header *header);

/* A segment's file name within the directory of a rotating recording. */
#define DPS_SEGMENT_NAME_BYTES 16
void dps_segment_name(uint32_t segment, char *name);

/* The number in a segment's name, or 0 for any other name. */
uint32_t dps_segment_number(const char *name);
