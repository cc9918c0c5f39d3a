/* Parses one record of a database file, or one message of a server, as a stream.  The rows in it go
 * straight into the form that a store keeps, or are skipped.  Only the little that surrounds them,
 * its envelope, becomes a tree of JSON values. */
#pragma once

#include <jansson.h>

#include "ovs/db/store.h"

/* Where the rows are. */
enum dps_ovsdb_layout {
    DPS_OVSDB_NO_ROWS,
    DPS_OVSDB_TRANSACTION, /* {TABLE: {UUID: ROW}} */
    DPS_OVSDB_RAFT_ENTRY,  /* {"data": [SCHEMA, TRANSACTION]}, or "prev_data" */
    DPS_OVSDB_REPLY, /* {"result": [{"rows": [ROW]}]}, with a result for each table that exists */
};

/* A row that is not yet in its table.  That of a deletion has no cell but its UUID. */
struct dps_ovsdb_change {
    struct dps_ovsdb_row *row;
    bool is_deletion;
};

typedef DPS_ARRAY(struct dps_ovsdb_change) dps_ovsdb_changes;

/* The parser allocates rows in 'store', and appends them to 'changes'.  NULL if memory ran out. */
struct dps_ovsdb_parser *dps_ovsdb_parser_new(struct dps_ovsdb_store *store,
                                              dps_ovsdb_changes *changes);
void dps_ovsdb_parser_free(struct dps_ovsdb_parser *parser);

/* Begins a record or a message. */
void dps_ovsdb_parser_start(struct dps_ovsdb_parser *parser, enum dps_ovsdb_layout layout);

/* Takes bytes from the front of '*text', up to the end of the JSON or to a fault in it, which is
 * -EINVAL.  '*envelopep' is NULL until that end, and then valid until the next start.  In it, the
 * rows of a table are an empty object or array. */
int dps_ovsdb_parser_feed(struct dps_ovsdb_parser *parser, struct dps_slice *text,
                          json_t **envelopep, struct dps_error *err);
