#include "input/kind.h"

#include "base/array.h"
#include "input/archive.h"

/* The first that matches counts.  Compressions and archives are for libarchive to recognise. */
static const struct {
    struct dps_slice prefix;
    enum dps_input_kind kind;
    const char *format;
} signatures[] = {
    { DPS_SLICE("NXST_FLOW"), DPS_INPUT_FLOW_DUMP },
    { DPS_SLICE("OFPST_FLOW"), DPS_INPUT_FLOW_DUMP },
    { DPS_SLICE(" cookie="), DPS_INPUT_FLOW_DUMP },
    { DPS_SLICE("recirc_id("), DPS_INPUT_FLOW_DUMP },
    { DPS_SLICE("ufid:"), DPS_INPUT_FLOW_DUMP },
    { DPS_SLICE("OVSDB "), DPS_INPUT_OVSDB },
    { DPS_SLICE("{\"time_ns\""), DPS_INPUT_EXPORT },
    { DPS_SLICE("time_ns,"), DPS_INPUT_EXPORT },
    { DPS_SLICE("\xff\xfe\0\0"), DPS_INPUT_WIDE_TEXT, "UTF-32" },
    { DPS_SLICE("\0\0\xfe\xff"), DPS_INPUT_WIDE_TEXT, "UTF-32" },
    { DPS_SLICE("\xff\xfe"), DPS_INPUT_WIDE_TEXT, "UTF-16" },
    { DPS_SLICE("\xfe\xff"), DPS_INPUT_WIDE_TEXT, "UTF-16" },
    { DPS_SLICE("\211DPS"), DPS_INPUT_RECORDING },
    { DPS_SLICE("\xd4\xc3\xb2\xa1"), DPS_INPUT_FOREIGN, "packet capture" },
    { DPS_SLICE("\n\r\r\n"), DPS_INPUT_FOREIGN, "packet capture" },
    { DPS_SLICE("PERFILE2"), DPS_INPUT_FOREIGN, "perf.data" },
    { DPS_SLICE("PAR1"), DPS_INPUT_FOREIGN, "Parquet" },
};

static const char *const explanations[] = {
    [DPS_INPUT_FLOW_DUMP] = "it is a flow dump, for 'dpscope flows'",
    [DPS_INPUT_OVSDB] = "it is an OVSDB file, for the database options of 'dpscope flows'",
    [DPS_INPUT_JSON] = "it is JSON",
    [DPS_INPUT_EXPORT] = "it is an export of a recording",
    [DPS_INPUT_COMPRESSED] = "it is compressed with %s; unpack it first",
    [DPS_INPUT_ARCHIVE] = "it is a %s archive; unpack it, and name a file in it",
    [DPS_INPUT_RECORDING] = "it is a recording, for 'dpscope report'",
    [DPS_INPUT_FOREIGN] = "it is a %s file",
};

/* Compressed data and archives have control characters among their first bytes.  Text has none but
 * white space and those of a terminal's escape sequences, and so never loads libarchive. */
bool dps_input_is_text(struct dps_slice bytes)
{
    struct dps_slice head = dps_slice_take(bytes, DPS_INPUT_HEAD_BYTES);
    for (size_t i = 0; i < head.len; i++) {
        if ((unsigned char)head.at[i] < ' ' && !dps_is_one_of(head.at[i], "\t\n\r\a\b\f\033"))
            return false;
    }
    return true;
}

/* Names the encoding of wide text without a byte-order mark, by where ASCII has its NULs in it, or
 * returns NULL.  A recording with a damaged header has NULs too, but not in such a pattern. */
static const char *unmarked_encoding(struct dps_slice head)
{
    /* A prompt may have other characters, so each byte of four is judged by its majority. */
    size_t n_nuls[4] = { 0 };
    for (size_t i = 0; i < head.len; i++)
        n_nuls[i % 4] += !head.at[i];
    unsigned pattern = 0;
    for (size_t i = 0; i < 4; i++)
        pattern |= (unsigned)(n_nuls[i] > head.len / 8) << i;
    if (pattern == 0xa || pattern == 0x5)
        return pattern & 1 ? "UTF-16BE" : "UTF-16LE";
    if (pattern == 0xe || pattern == 0x7)
        return pattern & 1 ? "UTF-32BE" : "UTF-32LE";
    return NULL;
}

/* A Markdown fence or a comment may come first.  The parser then says so. */
static bool is_json_object(struct dps_slice head)
{
    dps_slice_eat(&head, "\xef\xbb\xbf");
    head = dps_slice_skip_any(head, " \t\r\n");
    if (dps_is_one_of(dps_slice_first(head), "`/#"))
        return dps_slice_find(head, "{\n") || dps_slice_find(head, "{\"");
    return dps_slice_first(head) == '{';
}

int dps_input_classify(struct dps_slice bytes, struct dps_input_type *type, struct dps_error *err)
{
    struct dps_slice head = dps_slice_take(bytes, DPS_INPUT_HEAD_BYTES);
    for (size_t i = 0; i < DPS_COUNT(signatures); i++) {
        *type = (struct dps_input_type){ signatures[i].kind, signatures[i].format };
        /* A paste may start with a prompt that looks like a signature, such as PAR1-gw$. */
        if (dps_slice_equal(dps_slice_take(head, signatures[i].prefix.len), signatures[i].prefix) &&
            !(type->kind == DPS_INPUT_FOREIGN && dps_input_is_text(head)))
            return 0;
    }
    *type = (struct dps_input_type){ is_json_object(head) ? DPS_INPUT_JSON : DPS_INPUT_UNKNOWN };
    if (dps_input_is_text(head))
        return 0;

    const struct dps_archive_module *archive;
    int rc = dps_archive_load(&archive, err);
    bool is_archive;
    if (!rc && (type->format = archive->identify(bytes, &is_archive)))
        type->kind = is_archive ? DPS_INPUT_ARCHIVE : DPS_INPUT_COMPRESSED;
    else if ((type->format = unmarked_encoding(head)))
        type->kind = DPS_INPUT_WIDE_TEXT;
    return rc;
}

bool dps_input_explain(struct dps_slice bytes, struct dps_error *err)
{
    struct dps_input_type type;
    dps_input_classify(bytes, &type, &(struct dps_error){ 0 });
    if (explanations[type.kind])
        dps_error_remedy(err, explanations[type.kind], type.format);
    return explanations[type.kind];
}
