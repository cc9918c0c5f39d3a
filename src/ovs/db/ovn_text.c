/* Writes OVN's rows as text, by the templates in ovn_kinds.c. */
#include "ovs/db/ovn.h"
#include "render/text.h"

#define SOUTH_MARK "  * "
#define NORTH_MARK "   * "

struct ovn_text_writer {
    const struct dps_ovn *ovn;
    struct dps_buf *out;
    bool verbatim;
    const struct dps_ovsdb_row *row;
};

static void put_string(const struct ovn_text_writer *writer, const char *text)
{
    if (writer->verbatim)
        dps_buf_puts(writer->out, text);
    else
        dps_text_put(writer->out, text);
}

static void end_line(const struct ovn_text_writer *writer)
{
    dps_buf_putc(writer->out, writer->verbatim ? '\0' : '\n');
}

static void put_text(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    put_string(writer, dps_datum_text(datum));
}

static void put_integer(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    dps_buf_put_i64(writer->out, dps_datum_integer(datum));
}

static void put_bool(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    dps_buf_puts(writer->out, dps_datum_is_true(datum) ? "True" : "False");
}

static void put_log(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    dps_buf_puts(writer->out, dps_datum_is_true(datum) ? " (log)" : "");
}

/* Tier 0 is the default, and releases before 23.06 have no other. */
static void put_tier(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    if (dps_datum_integer(datum))
        dps_buf_printf(writer->out, ", tier=%lld", dps_datum_integer(datum));
}

static void put_atom(const struct ovn_text_writer *writer, const struct dps_atom *atom)
{
    if (atom && atom->type == DPS_ATOM_NUMBER) {
        put_integer(writer, atom);
        return;
    }
    dps_buf_putc(writer->out, '\'');
    put_text(writer, atom);
    dps_buf_putc(writer->out, '\'');
}

static void put_each(const struct ovn_text_writer *writer, const struct dps_atom *datum,
                     void (*put)(const struct ovn_text_writer *writer,
                                 const struct dps_atom *element))
{
    DPS_EACH_ATOM (atom, datum) {
        dps_buf_puts(writer->out, atom == datum ? "" : ", ");
        put(writer, atom);
    }
}

static void put_set(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    dps_buf_putc(writer->out, '[');
    put_each(writer, datum, put_atom);
    dps_buf_putc(writer->out, ']');
}

static void put_map(const struct ovn_text_writer *writer, const struct dps_atom *datum)
{
    dps_buf_putc(writer->out, '{');
    DPS_EACH_KEY (key, datum) {
        dps_buf_puts(writer->out, key == datum ? "" : ", ");
        put_atom(writer, key);
        dps_buf_puts(writer->out, ": ");
        put_atom(writer, dps_atom_next(key));
    }
    dps_buf_putc(writer->out, '}');
}

static void put_name(const struct ovn_text_writer *writer, const struct dps_atom *external_ids)
{
    put_string(writer, dps_datum_lookup(external_ids, "name") ?: "None");
}

static void put_stage(const struct ovn_text_writer *writer, const struct dps_atom *external_ids)
{
    put_string(writer, dps_datum_lookup(external_ids, "stage-name") ?: "None");
}

static void put_row(const struct ovn_text_writer *outer, const struct dps_ovsdb_row *row,
                    const char *template);

static const struct dps_ovsdb_row *follow(const struct ovn_text_writer *writer, const char *table,
                                          const struct dps_atom *uuid)
{
    return dps_ovsdb_row(&writer->ovn->south, table, dps_datum_text(uuid));
}

static void put_datapath(const struct ovn_text_writer *writer, const struct dps_atom *uuid)
{
    put_row(writer, follow(writer, "Datapath_Binding", uuid), "\"{external_ids:name}\" (");
    put_text(writer, uuid);
    dps_buf_putc(writer->out, ')');
}

static void put_datapath_lines(const struct ovn_text_writer *writer, const struct dps_atom *uuids)
{
    DPS_EACH_ATOM (uuid, uuids) {
        dps_buf_puts(writer->out, "    ");
        put_datapath(writer, uuid);
        put_row(writer, writer->row, " [{pipeline}]\n");
    }
}

static void put_datapath_group(const struct ovn_text_writer *writer, const struct dps_atom *uuid)
{
    put_datapath_lines(writer,
                       dps_ovsdb_get(follow(writer, "Logical_DP_Group", uuid), "datapaths"));
}

static void put_chassis(const struct ovn_text_writer *writer, const struct dps_atom *uuid)
{
    const struct dps_ovsdb_row *chassis = follow(writer, "Chassis", uuid);
    if (dps_ovsdb_get(chassis, "name"))
        put_row(writer, chassis, "chassis-name \"{name}\", chassis-str \"{hostname}\"");
}

static void put_port(const struct ovn_text_writer *writer, const struct dps_atom *uuid)
{
    put_row(writer, follow(writer, "Port_Binding", uuid), "{logical_port}");
}

static void put_ports(const struct ovn_text_writer *writer, const struct dps_atom *uuids)
{
    put_each(writer, uuids, put_port);
}

static const struct {
    const char *name;
    void (*put)(const struct ovn_text_writer *writer, const struct dps_atom *datum);
} styles[] = {
    { "", put_text },
    { "int", put_integer },
    { "bool", put_bool },
    { "log", put_log },
    { "set", put_set },
    { "map", put_map },
    { "group", put_datapath_group },
    { "name", put_name },
    { "stage", put_stage },
    { "datapath", put_datapath },
    { "ports", put_ports },
    { "chassis", put_chassis },
    { "datapaths", put_datapath_lines },
    { "tier", put_tier },
};

static void put_placeholder(const struct ovn_text_writer *writer, struct dps_slice placeholder)
{
    struct dps_slice column = dps_slice_cut(&placeholder, ':');
    for (size_t i = 0; i < DPS_COUNT(styles); i++) {
        if (dps_slice_is(placeholder, styles[i].name))
            styles[i].put(writer, dps_ovsdb_cell(writer->row, column));
    }
}

static void put_row(const struct ovn_text_writer *outer, const struct dps_ovsdb_row *row,
                    const char *template)
{
    const struct ovn_text_writer writer = { outer->ovn, outer->out, outer->verbatim, row };
    for (struct dps_slice rest = dps_slice_of(template); rest.len;) {
        if (dps_slice_eat(&rest, "{")) {
            put_placeholder(&writer, dps_slice_cut(&rest, '}'));
        } else if (dps_slice_eat(&rest, "\n")) {
            end_line(&writer);
            dps_buf_puts(writer.out, SOUTH_MARK);
        } else {
            size_t len = strcspn(rest.at, "{\n");
            dps_buf_add(writer.out, rest.at, len);
            rest = dps_slice_skip(rest, len);
        }
    }
}

static void put_found(struct ovn_text_writer *writer, struct dps_ovn_records found, size_t i,
                      bool is_hint)
{
    if (i && found.at[i].kind == found.at[i - 1].kind) {
        dps_buf_printf(writer->out, NORTH_MARK "[Duplicate uuid %s]", is_hint ? "hint" : "cookie");
        end_line(writer);
    }
    dps_buf_puts(writer->out, is_hint ? NORTH_MARK : SOUTH_MARK);
    put_row(writer, found.at[i].row, found.at[i].kind->form);
    end_line(writer);
}

static void put_cookie(struct ovn_text_writer *writer, uint64_t cookie)
{
    struct dps_ovn_records found = dps_ovn_find(writer->ovn, cookie);
    for (size_t i = 0; i < found.n; i++) {
        put_found(writer, found, i, false);
        struct dps_ovn_records causes = dps_ovn_causes(writer->ovn, &found.at[i]);
        for (size_t j = 0; j < causes.n; j++)
            put_found(writer, causes, j, true);
    }
}

void dps_ovn_describe(const struct dps_ovn *ovn, uint64_t cookie, struct dps_buf *out)
{
    put_cookie(&(struct ovn_text_writer){ ovn, out }, cookie);
}

void dps_ovn_quote(const struct dps_ovn *ovn, uint64_t cookie, struct dps_buf *out)
{
    put_cookie(&(struct ovn_text_writer){ ovn, out, .verbatim = true }, cookie);
}

void dps_ovn_quote_acl(const struct dps_ovn *ovn, const struct dps_ovn_record *acl,
                       struct dps_buf *out)
{
    put_row(&(struct ovn_text_writer){ ovn, out, .verbatim = true }, acl->row, acl->kind->form);
}
