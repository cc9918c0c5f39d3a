#include "compat/abd/parse.h"

#include "compat/abd/scan.h"

/* Beyond it lie timestamps in milliseconds, and offsets that frames cannot hold. */
#define MAX_SECONDS 4e9

/* The kernel's names are far shorter.  Each of a program's holders repeats its labels. */
#define MAX_PROGRAM_LABEL_BYTES 255

struct abd_parser {
    struct dps_abd_scan scan;
    struct dps_abd_document *document;
    struct dps_buf labels;
    int64_t unix_ns; /* Of the record. */
    int64_t interval_ns;
    bool has_list, has_metadata;
};

static bool is_absent(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_array(value) && !json_array_size(value));
}

/* To the microsecond, which is all that a double holds of a Unix time.  0 if it is no time. */
static int64_t time_of(const json_t *object, const char *key)
{
    double seconds = json_number_value(json_object_get(object, key));
    return seconds > 0 && seconds < MAX_SECONDS ? (int64_t)(seconds * 1e6 + 0.5) * 1000 : 0;
}

static int refuse_key(const struct abd_parser *parser, const char *key, const char *wanted)
{
    return dps_abd_scan_fail(&parser->scan, parser->scan.value_at,
                             "in this record, \"%.64s\" is not %s", key, wanted);
}

static int set_value(const struct abd_parser *parser, size_t stream, struct dps_abd_entry *entry,
                     size_t metric, const char *key, const json_t *value)
{
    if (is_absent(value))
        return 0;
    if (!json_is_number(value))
        return refuse_key(parser, key, "a number");
    const struct dps_table *table = dps_abd_stream_table(stream);
    double scale = dps_abd_keys[table - dps_abd_tables][metric].scale;
    double number = json_number_value(value) * scale;
    if (number < 0 || number >= 0x1p63)
        return refuse_key(parser, key, "in range");

    struct dps_values *values = (struct dps_values *)entry->values;
    if (table->metrics[metric].kind == DPS_FLOAT_GAUGE)
        dps_values_set_float(values, metric, number);
    else if (json_is_integer(value) && scale == 1)
        dps_values_set(values, metric, (uint64_t)json_integer_value(value));
    else
        dps_values_set(values, metric, (uint64_t)(number + 0.5));
    return 0;
}

/* Adds the row with the labels that have been gathered, and the values that 'object' has for it. */
static int add_row(struct abd_parser *parser, size_t stream, const json_t *object,
                   struct dps_abd_entry **entryp)
{
    struct dps_slice labels = dps_buf_slice(&parser->labels);
    struct dps_abd_entry *entry =
        dps_abd_samples_add(&parser->document->samples, stream, parser->unix_ns, &labels);
    if (!entry || parser->labels.failed)
        return dps_no_memory(parser->scan.err);
    if (entryp)
        *entryp = entry;
    const struct dps_table *table = dps_abd_stream_table(stream);
    const struct dps_abd_key *keys = dps_abd_keys[table - dps_abd_tables];
    if (!keys)
        dps_values_set((struct dps_values *)entry->values, 0, 1);
    int rc = 0;
    for (size_t i = 0; keys && i < table->n_metrics && !rc; i++) {
        if (keys[i].name)
            rc = set_value(parser, stream, entry, i, keys[i].name,
                           json_object_get(object, keys[i].name));
    }
    return rc;
}

static void set_label(struct abd_parser *parser, const char *label)
{
    dps_buf_clear(&parser->labels);
    if (label)
        dps_buf_add(&parser->labels, label, strlen(label) + 1);
}

static int add_label(struct abd_parser *parser, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value))
        dps_buf_puts(&parser->labels, json_string_value(value));
    else if (json_is_number(value))
        dps_buf_printf(&parser->labels, "%.17g", json_number_value(value));
    else if (!is_absent(value))
        return refuse_key(parser, key, "text or a number");
    dps_buf_putc(&parser->labels, '\0');
    return 0;
}

static int add_system(struct abd_parser *parser, const json_t *record)
{
    set_label(parser, "all");
    int rc = add_row(parser, DPS_ABD_HOST, record, NULL);
    set_label(parser, NULL);
    struct dps_abd_entry *entry;
    rc = rc ?: add_row(parser, DPS_ABD_SCHEDULER, record, NULL)
            ?: add_row(parser, DPS_ABD_MEMORY, record, &entry);
    if (rc)
        return rc;
    struct dps_values *values = (struct dps_values *)entry->values;
    if (dps_values_has(values, DPS_ABD_MEMORY_TOTAL) &&
        dps_values_has(values, DPS_ABD_MEMORY_AVAILABLE))
        dps_values_set(values, DPS_ABD_MEMORY_USED,
                       values->raw[DPS_ABD_MEMORY_TOTAL] - values->raw[DPS_ABD_MEMORY_AVAILABLE]);
    return 0;
}

static int add_cores(struct abd_parser *parser, json_t *cores)
{
    if (!json_is_object(cores))
        return is_absent(cores) ? 0 : refuse_key(parser, "cores", "an object");
    const char *key;
    json_t *value;
    json_object_foreach (cores, key, value) {
        struct dps_slice number = dps_slice_of(key);
        if (!dps_slice_eat(&number, "core_") || !dps_is_digit(*number.at))
            return refuse_key(parser, key, "a core's name, such as core_0");
        set_label(parser, number.at);
        struct dps_abd_entry *entry;
        int rc = add_row(parser, DPS_ABD_CORES, NULL, &entry)
                     ?: set_value(parser, DPS_ABD_CORES, entry, 0, key, value);
        if (rc)
            return rc;
    }
    return 0;
}

static int add_process(struct abd_parser *parser, const json_t *process)
{
    set_label(parser, NULL);
    int rc = add_label(parser, process, "pid") ?: add_label(parser, process, "name")
                 ?: add_row(parser, DPS_ABD_PROCESSES, process, NULL);
    if (rc || is_absent(json_object_get(process, "cmdline")))
        return rc;
    return add_label(parser, process, "cmdline") ?: add_row(parser, DPS_ABD_CMDLINES, NULL, NULL);
}

typedef int item_fn(struct abd_parser *parser, const json_t *item);

static int add_each(struct abd_parser *parser, const json_t *object, const char *key, item_fn *add)
{
    const json_t *list = json_object_get(object, key);
    int rc = is_absent(list) || json_is_array(list) ? 0 : refuse_key(parser, key, "a list");
    for (size_t i = 0; i < json_array_size(list) && !rc; i++) {
        const json_t *item = json_array_get(list, i);
        rc =
            json_is_object(item) ? add(parser, item) : refuse_key(parser, key, "a list of objects");
    }
    return rc;
}

static int add_holder(struct abd_parser *parser, const json_t *holder)
{
    size_t program_len = parser->labels.len;
    int rc = add_label(parser, holder, "comm") ?: add_label(parser, holder, "pid")
                 ?: add_row(parser, DPS_ABD_HOLDERS, NULL, NULL);
    parser->labels.len = program_len;
    return rc;
}

static int add_program(struct abd_parser *parser, const json_t *program)
{
    struct dps_abd_stream *stream = &parser->document->samples.streams[DPS_ABD_PROGRAMS];
    size_t n_known = stream->objects.n;
    struct dps_abd_entry *entry;
    set_label(parser, NULL);
    int rc = add_label(parser, program, "id") ?: add_label(parser, program, "name")
                 ?: add_label(parser, program, "type");
    if (!rc && parser->labels.len > MAX_PROGRAM_LABEL_BYTES + 3)
        return dps_abd_scan_fail(
            &parser->scan, parser->scan.value_at,
            "in this record, a program's id, name and type have more than %d bytes",
            MAX_PROGRAM_LABEL_BYTES);
    rc = rc ?: add_row(parser, DPS_ABD_PROGRAMS, program, &entry);
    if (rc)
        return rc;
    if (entry->row == n_known)
        stream->objects.at[n_known].counts_from_zero = json_equal(
            json_object_get(program, "delta_run_time_ns"), json_object_get(program, "run_time_ns"));
    return add_each(parser, program, "pids", add_holder);
}

static int add_record(struct abd_parser *parser, json_t *record)
{
    bool is_process = json_object_get(record, "pid"), is_ebpf = json_object_get(record, "programs");
    bool is_system = !is_process && (json_object_get(record, "cpu_percent") ||
                                     json_object_get(record, "memory_percent"));
    json_t *cores = json_object_get(record, "cores");
    if (!is_process && !is_ebpf && !is_system && !cores) {
        dps_abd_scan_fail(&parser->scan, parser->scan.value_at,
                          "not a record of ABD's: it has no cpu_percent, cores, pid or programs");
        return parser->unix_ns ? -EBADMSG : -EMEDIUMTYPE;
    }
    parser->unix_ns = time_of(record, "timestamp");
    if (!parser->unix_ns)
        return refuse_key(parser, "timestamp", "a Unix time in seconds");

    if (is_process)
        return add_process(parser, record);
    if (is_ebpf &&
        !dps_abd_samples_add(&parser->document->samples, DPS_ABD_PROGRAMS, parser->unix_ns, NULL))
        return dps_no_memory(parser->scan.err);
    int rc = is_system ? add_system(parser, record) : 0;
    return rc ?: add_cores(parser, cores) ?: add_each(parser, record, "processes", add_process)
              ?: add_each(parser, record, "programs", add_program);
}

static int read_records(struct abd_parser *parser)
{
    int rc;
    parser->has_list = true;
    for (bool first = true; (rc = dps_abd_scan_more(&parser->scan, ']', first)) > 0;
         first = false) {
        json_t *record;
        rc = dps_abd_scan_value(&parser->scan, &record) ?: add_record(parser, record);
        json_decref(record);
        if (rc)
            break;
    }
    return rc;
}

static int read_member(struct abd_parser *parser, const char *key)
{
    if ((!strcmp(key, "data") || !strcmp(key, "samples")) && dps_abd_scan_eat(&parser->scan, '['))
        return read_records(parser);
    json_t *value;
    int rc = dps_abd_scan_value(&parser->scan, &value);
    if (rc)
        return rc;
    if (!strcmp(key, "metadata")) {
        parser->has_metadata = json_object_get(value, "sample_interval");
        parser->document->start_ns = time_of(value, "start_time");
        parser->interval_ns = time_of(value, "sample_interval");
    }
    parser->document->is_summary |=
        !strcmp(key, "program_summaries") || json_object_get(value, "cpu_avg");
    json_decref(value);
    return 0;
}

static int read_object(struct abd_parser *parser)
{
    int rc;
    for (bool first = true; (rc = dps_abd_scan_more(&parser->scan, '}', first)) > 0;
         first = false) {
        json_t *key;
        rc = dps_abd_scan_key(&parser->scan, &key) ?: read_member(parser, json_string_value(key));
        json_decref(key);
        if (rc)
            break;
    }
    return rc;
}

static int conclude(struct abd_parser *parser)
{
    struct dps_abd_document *document = parser->document;
    struct dps_abd_samples *samples = &document->samples;
    if (!samples->last_ns && !document->is_summary && !(parser->has_list && parser->has_metadata))
        return dps_reject(parser->scan.err, -EMEDIUMTYPE,
                          "%s is not a dpscope recording, nor one of ABD's files: it is JSON "
                          "without their \"data\" or \"samples\"",
                          parser->scan.name);
    if (samples->last_ns - samples->first_ns > DPS_TIME_MAX / 8)
        return dps_reject(parser->scan.err, -ERANGE, "%s has timestamps that are years apart",
                          parser->scan.name);
    document->is_summary &= !samples->last_ns;
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        samples->streams[i].start_ns = document->start_ns;
        samples->streams[i].interval_ns = DPS_MIN(parser->interval_ns, DPS_TIME_MAX);
    }
    dps_abd_samples_sort(samples);
    return dps_abd_scan_end(&parser->scan);
}

int dps_abd_parse(char *text, size_t len, const char *name, struct dps_abd_document *document,
                  struct dps_error *err)
{
    dps_abd_scan_mend(text, len);
    struct dps_slice all = { text, len };
    dps_slice_eat(&all, "\xef\xbb\xbf");
    struct abd_parser parser = { { name, all, all.at, .err = err }, document };
    int rc = dps_abd_scan_eat(&parser.scan, '{')
                 ? read_object(&parser) ?: conclude(&parser)
                 : dps_reject(err, -EMEDIUMTYPE,
                              "%s has text before its JSON, such as a comment or a Markdown fence "
                              "(remove that)",
                              name);
    dps_buf_free(&parser.labels);
    return rc;
}
