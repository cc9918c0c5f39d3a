#include "ovs/db/parser.h"

#include <setjmp.h>
#include <yajl/yajl_parse.h>

#include "ovs/db/row_builder.h"

/* A schema within a Raft entry, the deepest of real records, has 11 levels. */
#define MAX_DEPTH 64

/* The levels of 'depth' in the rows of a table. */
enum {
    IN_ENVELOPE,
    IN_TABLE,
    IN_ROW
};

struct dps_ovsdb_parser {
    struct dps_ovsdb_store *store;
    dps_ovsdb_changes *changes;
    enum dps_ovsdb_layout layout;

    yajl_handle yajl;
    struct dps_arena yajl_memory;
    jmp_buf no_memory;
    const char *fault; /* Why a callback has refused the text. */

    json_t *envelope, *open[MAX_DEPTH];
    size_t n_open;
    struct dps_buf key; /* Of the envelope's next value. */

    size_t depth;
    const struct dps_ovsdb_table *table; /* NULL while a table is skipped. */
    struct dps_row_builder builder;
};

/* YAJL does not check its allocations, so one that fails must not return. */
static void *need(struct dps_ovsdb_parser *parser, void *memory)
{
    if (!memory)
        longjmp(parser->no_memory, 1);
    return memory;
}

static void *reallocate(void *context, void *old, size_t size)
{
    struct dps_ovsdb_parser *parser = context;
    size_t *block = need(parser, dps_arena_alloc(&parser->yajl_memory, sizeof *block + size));
    *block = size;
    return old ? memcpy(block + 1, old, DPS_MIN(size, ((size_t *)old)[-1])) : block + 1;
}

static void *allocate(void *context, size_t size)
{
    return reallocate(context, NULL, size);
}

/* The arena takes everything back when the next record starts. */
static void release(void *context, void *memory)
{
}

static bool refuse(struct dps_ovsdb_parser *parser, const char *fault)
{
    parser->fault = fault;
    return false;
}

/* Frees 'value', which is NULL if memory ran out. */
static bool add_to_envelope(struct dps_ovsdb_parser *parser, json_t *value)
{
    if (!parser->n_open) {
        parser->envelope = need(parser, value);
        return json_is_object(value) || json_is_array(value) ||
               refuse(parser, "'[' or '{' expected");
    }
    json_t *parent = parser->open[parser->n_open - 1];
    const char *key = dps_buf_str(&parser->key);
    int rc = json_is_array(parent) ? json_array_append_new(parent, value)
                                   : json_object_set_new_nocheck(parent, key, value);
    return need(parser, rc || parser->key.failed ? NULL : parent);
}

/* Whether the envelope's second level is the value of 'key'. */
static bool is_under(const struct dps_ovsdb_parser *parser, const char *key)
{
    return json_object_get(parser->envelope, key) == parser->open[1];
}

static const struct dps_ovsdb_table *table_of_result(const struct dps_ovsdb_parser *parser)
{
    size_t n_results = json_array_size(parser->open[1]);
    DPS_EACH (table, &parser->store->tables) {
        if (table->exists && !--n_results)
            return table;
    }
    return NULL;
}

/* Whether the object or array that begins has the rows of a table.  If so, sets 'table'. */
static bool begins_table(struct dps_ovsdb_parser *parser, bool is_object)
{
    struct dps_slice key = dps_buf_slice(&parser->key);
    size_t n_open = parser->n_open;
    if (!n_open || !json_is_object(parser->open[n_open - 1]))
        return false;
    if (parser->layout == DPS_OVSDB_REPLY) {
        parser->table = n_open == 3 ? table_of_result(parser) : NULL;
        return n_open == 3 && !is_object && is_under(parser, "result") && dps_slice_is(key, "rows");
    }
    parser->table = dps_ovsdb_store_table(parser->store, key);
    if (parser->layout == DPS_OVSDB_RAFT_ENTRY)
        return is_object && n_open == 3 && json_array_size(parser->open[1]) == 2 &&
               (is_under(parser, "data") || is_under(parser, "prev_data"));
    return is_object && parser->layout == DPS_OVSDB_TRANSACTION && n_open == 1;
}

static void end_row(struct dps_ovsdb_parser *parser, bool is_deletion)
{
    struct dps_ovsdb_change change = {
        need(parser,
             dps_row_builder_finish(&parser->builder, is_deletion ? 1 : parser->table->n_columns,
                                    &parser->store->arena)),
        is_deletion,
    };
    need(parser, dps_array_push(parser->changes, change) ? parser : NULL);
    dps_row_builder_start(&parser->builder, parser->table);
}

static bool begin(struct dps_ovsdb_parser *parser, bool is_object)
{
    if (parser->n_open + parser->depth >= MAX_DEPTH)
        return refuse(parser, "it is nested too deeply");
    if (parser->depth) {
        if (parser->depth >= IN_ROW && !is_object)
            dps_row_builder_array(&parser->builder, parser->depth - IN_ROW);
        parser->depth++;
        return true;
    }
    bool is_table = begins_table(parser, is_object);
    json_t *value = is_object ? json_object() : json_array();
    add_to_envelope(parser, value);
    if (is_table) {
        parser->depth = IN_TABLE;
        dps_row_builder_start(&parser->builder, parser->table);
    } else {
        parser->open[parser->n_open++] = value;
    }
    return true;
}

static bool end(struct dps_ovsdb_parser *parser, bool is_object)
{
    if (!parser->depth)
        parser->n_open--;
    else if (parser->depth-- == IN_ROW && parser->table)
        end_row(parser, !is_object);
    return true;
}

/* A value without parts, among the rows.  In the place of a row it is null, and deletes it. */
static bool take_atom(struct dps_ovsdb_parser *parser, enum dps_atom_type type,
                      struct dps_slice text)
{
    if (parser->depth == IN_TABLE && parser->table) {
        end_row(parser, true);
    } else if (parser->builder.is_kept && type) {
        if (dps_slice_chr(text, '\0'))
            return refuse(parser, "\\u0000 is not allowed");
        dps_row_builder_atom(&parser->builder, type, text);
    }
    return true;
}

static int on_null(void *context)
{
    struct dps_ovsdb_parser *parser = context;
    return parser->depth ? take_atom(parser, DPS_ATOM_END, DPS_SLICE(""))
                         : add_to_envelope(parser, json_null());
}

static int on_boolean(void *context, int value)
{
    struct dps_ovsdb_parser *parser = context;
    return parser->depth
               ? take_atom(parser, DPS_ATOM_BOOLEAN, dps_slice_of(value ? "true" : "false"))
               : add_to_envelope(parser, json_boolean(value));
}

static int on_number(void *context, const char *text, size_t len)
{
    struct dps_ovsdb_parser *parser = context;
    if (parser->depth)
        return take_atom(parser, DPS_ATOM_NUMBER, (struct dps_slice){ text, len });
    json_error_t problem;
    json_t *number = json_loadb(text, len, JSON_DECODE_ANY, &problem);
    if (!number && json_error_code(&problem) == json_error_numeric_overflow)
        return refuse(parser, "a number is too large");
    return add_to_envelope(parser, number);
}

static int on_string(void *context, const unsigned char *bytes, size_t len)
{
    struct dps_ovsdb_parser *parser = context;
    struct dps_slice text = { (const char *)bytes, len };
    return parser->depth ? take_atom(parser, DPS_ATOM_STRING, text)
                         : add_to_envelope(parser, json_stringn_nocheck(text.at, len));
}

static int on_key(void *context, const unsigned char *bytes, size_t len)
{
    struct dps_ovsdb_parser *parser = context;
    struct dps_slice key = { (const char *)bytes, len };
    if (parser->depth == IN_ENVELOPE) {
        parser->key.len = 0;
        dps_buf_put_slice(&parser->key, key);
    } else if (parser->depth == IN_ROW && parser->table) {
        dps_row_builder_column(&parser->builder, dps_ovsdb_column(parser->table, key));
    } else if (parser->depth == IN_TABLE && parser->table) {
        dps_row_builder_column(&parser->builder, 0);
        dps_row_builder_atom(&parser->builder, DPS_ATOM_STRING,
                             dps_slice_take(key, strnlen(key.at, len)));
    }
    return true;
}

static int on_object(void *parser)
{
    return begin(parser, true);
}

static int on_object_end(void *parser)
{
    return end(parser, true);
}

static int on_array(void *parser)
{
    return begin(parser, false);
}

static int on_array_end(void *parser)
{
    return end(parser, false);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_object_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_array_end,
};

struct dps_ovsdb_parser *dps_ovsdb_parser_new(struct dps_ovsdb_store *store,
                                              dps_ovsdb_changes *changes)
{
    struct dps_ovsdb_parser *parser = malloc(sizeof *parser);
    if (parser)
        *parser = (struct dps_ovsdb_parser){ store, changes };
    return parser;
}

void dps_ovsdb_parser_free(struct dps_ovsdb_parser *parser)
{
    if (!parser)
        return;
    json_decref(parser->envelope);
    dps_arena_free(&parser->yajl_memory);
    dps_buf_free(&parser->key);
    dps_buf_free(&parser->builder.atoms);
    free(parser);
}

void dps_ovsdb_parser_start(struct dps_ovsdb_parser *parser, enum dps_ovsdb_layout layout)
{
    json_decref(parser->envelope);
    dps_arena_clear(&parser->yajl_memory);
    parser->layout = layout;
    parser->yajl = NULL;
    parser->envelope = NULL;
    parser->fault = NULL;
    parser->n_open = parser->depth = 0;
}

static int parse(struct dps_ovsdb_parser *parser, struct dps_slice *text, struct dps_error *err)
{
    if (!parser->yajl) {
        parser->yajl = yajl_alloc(
            &callbacks, &(yajl_alloc_funcs){ allocate, reallocate, release, parser }, parser);
        yajl_config(parser->yajl, yajl_allow_trailing_garbage, 1);
    }
    yajl_status status = yajl_parse(parser->yajl, (const unsigned char *)text->at, text->len);
    *text = dps_slice_skip(*text, yajl_get_bytes_consumed(parser->yajl));
    if (status == yajl_status_ok)
        return 0;
    const char *fault = parser->fault ?: (const char *)yajl_get_error(parser->yajl, 0, NULL, 0);
    return dps_reject(err, -EINVAL, "%.*s", (int)strcspn(fault, ".\n"), fault);
}

int dps_ovsdb_parser_feed(struct dps_ovsdb_parser *parser, struct dps_slice *text,
                          json_t **envelopep, struct dps_error *err)
{
    *envelopep = NULL;
    if (setjmp(parser->no_memory))
        return dps_no_memory(err);
    int rc = parse(parser, text, err);
    if (!rc && !parser->n_open)
        *envelopep = parser->envelope;
    return rc;
}
