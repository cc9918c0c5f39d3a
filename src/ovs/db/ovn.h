/* What OVN's databases say of a cookie or a tunnel key.  Once indexed, any thread may ask. */
#pragma once

#include "base/map.h"
#include "ovs/db/db.h"

/* A table whose rows a cookie or a hint can stand for, and how such a row reads. */
struct dps_ovn_kind {
    const char *table, *form;
};

/* Each list ends with a row of zeros. */
extern const struct dps_ovn_kind dps_ovn_south_kinds[], dps_ovn_north_kinds[];

/* All that is kept of the databases.  A column that is not listed there reads as empty. */
extern const struct dps_ovsdb_selection dps_ovn_south_columns[], dps_ovn_north_columns[];

struct dps_ovn_record {
    uint32_t prefix; /* The first 32 bits of its UUID, which are the cookie or the hint. */
    const struct dps_ovn_kind *kind;
    const char *uuid;
    const struct dps_ovsdb_row *row;
};

struct dps_ovn_records {
    const struct dps_ovn_record *at;
    size_t n;
};

/* A column that holds a string or a UUID; "" if the row lacks it. */
static inline const char *dps_ovn_text(const struct dps_ovn_record *record, const char *column)
{
    return dps_ovsdb_text(record->row, column);
}

/* A column that holds an integer; 0 if the row lacks it. */
static inline long long dps_ovn_integer(const struct dps_ovn_record *record, const char *column)
{
    return dps_ovsdb_integer(record->row, column);
}

/* The string that a column's map has for 'key', or NULL. */
static inline const char *dps_ovn_lookup(const struct dps_ovn_record *record, const char *column,
                                         const char *key)
{
    return dps_ovsdb_lookup(record->row, column, key);
}

typedef DPS_ARRAY(struct dps_ovn_record) dps_ovn_index;

struct dps_ovn {
    struct dps_ovsdb south, north; /* 'north' may stay empty. */
    dps_ovn_index cookies, hints;
    DPS_MAP(const char *) names; /* By a pair of tunnel keys: a datapath's, and a port's or 0. */

    /* Only for ACLs that have an equal elsewhere: see ovn_acls.h. */
    DPS_MAP(const struct dps_ovn_record *) acls;
};

/* Call dps_ovn_init(), load the databases, and then call dps_ovn_index_all(). */
void dps_ovn_init(struct dps_ovn *ovn, const struct dps_ovsdb_keys *keys);
int dps_ovn_index_all(struct dps_ovn *ovn, struct dps_error *err);
void dps_ovn_free(struct dps_ovn *ovn);

/* The Southbound rows of a cookie, and the Northbound rows behind one of those. */
struct dps_ovn_records dps_ovn_find(const struct dps_ovn *ovn, uint64_t cookie);
struct dps_ovn_records dps_ovn_causes(const struct dps_ovn *ovn,
                                      const struct dps_ovn_record *record);

/* The cookie's logical flow.  NULL if it has none, or several. */
const struct dps_ovn_record *dps_ovn_logical_flow(const struct dps_ovn *ovn, uint64_t cookie);

/* These return NULL for what is not known.  Port 0 is the switch or router itself. */
const char *dps_ovn_stage(const struct dps_ovn *ovn, uint64_t cookie);
const char *dps_ovn_name(const struct dps_ovn *ovn, uint64_t datapath, uint64_t port);

/* Appends the lines of ovn-detrace, free of control characters, or nothing. */
void dps_ovn_describe(const struct dps_ovn *ovn, uint64_t cookie, struct dps_buf *out);

/* dps_ovn_describe() for JSON or HTML: strings stay as they are, so a NUL ends each line. */
void dps_ovn_quote(const struct dps_ovn *ovn, uint64_t cookie, struct dps_buf *out);

/* Appends the line of an ACL, without its marks and its end.  Strings stay as they are. */
void dps_ovn_quote_acl(const struct dps_ovn *ovn, const struct dps_ovn_record *acl,
                       struct dps_buf *out);
