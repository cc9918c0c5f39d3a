#include "source/perf/definitions.h"

#include <ini.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/ascii_punct.h"
#include "input/load.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_DEFINITIONS 1024
#define MAX_EVENTS 64

/* It becomes the name of a file and of a column. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

extern const char dps_asset_counters_ini[];

bool dps_events_split(dps_names *names, const char *list)
{
    return dps_names_split_outside(names, list, '/');
}

struct dps_definition *dps_definitions_find(const dps_definitions *definitions, const char *name)
{
    DPS_EACH (definition, definitions) {
        if (!strcmp(definition->name, name))
            return definition;
    }
    return NULL;
}

void dps_definitions_free(dps_definitions *definitions)
{
    DPS_EACH (definition, definitions)
        dps_names_free(&definition->events);
    dps_array_free(definitions);
}

struct definition_parser {
    dps_definitions *all;
    struct dps_definition *current; /* NULL before the first stanza. */
    size_t file_number;             /* 0 for the built-in definitions. */
    size_t n_stanzas;
    const char *path;
    struct dps_slice rest;
    unsigned line, stanza_line;
    int rc;
    struct dps_error *err;
};

static DPS_PRINTF(3, 4) void refuse(struct definition_parser *parser, unsigned line,
                                    const char *format, ...)
{
    char problem[sizeof parser->err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    if (!parser->rc)
        parser->rc = dps_reject(parser->err, -EINVAL, "%s:%u: %s", parser->path, line, problem);
}

static void end_stanza(struct definition_parser *parser)
{
    if (parser->current && !parser->current->events.n)
        refuse(parser, parser->stanza_line, "[%s] has no events", parser->current->name);
}

static void begin_stanza(struct definition_parser *parser, struct dps_slice heading)
{
    end_stanza(parser);
    if (parser->rc)
        return;
    struct dps_definition fresh = { .is_built_in = !parser->file_number,
                                    .file_number = parser->file_number };
    struct dps_slice name = dps_slice_trim(dps_slice_cut(&heading, ']'));
    snprintf(fresh.name, sizeof fresh.name, "%.*s", DPS_SLICE_ARGS(name));
    struct dps_definition *old = dps_definitions_find(parser->all, fresh.name);
    if (!name.len || name.len >= sizeof fresh.name || !dps_slice_only(name, NAME_CHARACTERS))
        refuse(parser, parser->line, "'%s' is no name: it takes 1 to %zu letters, digits and _",
               fresh.name, sizeof fresh.name - 1);
    else if (old && old->file_number == fresh.file_number)
        refuse(parser, parser->line, "[%s] is there twice", fresh.name);
    else if (parser->n_stanzas++ == MAX_DEFINITIONS)
        refuse(parser, parser->line, "a file has at most %d counters", MAX_DEFINITIONS);
    else if (!old && !dps_array_push(parser->all, fresh))
        parser->rc = dps_no_memory(parser->err);
    if (parser->rc)
        return;
    parser->current = old ?: &parser->all->at[parser->all->n - 1];
    dps_names_free(&parser->current->events);
    *parser->current = fresh;
    parser->stanza_line = parser->line;
}

/* inih tells of no stanza that is empty, cuts long lines, and takes every indented line for more of
 * the value above.  Here only one without a key is, and goes to the handler as "events". */
static char *feed_line(char *room, int size, void *arg)
{
    struct definition_parser *parser = arg;
    if (!parser->rest.len || parser->rc)
        return NULL;
    struct dps_slice whole = dps_slice_cut(&parser->rest, '\n'), line = dps_slice_trim(whole);
    parser->line++;
    *room = '\0';
    if (!line.len || dps_is_one_of(*line.at, "#;") || dps_slice_starts(line, "```"))
        return room;
    if (*line.at == '[' && dps_slice_chr(line, ']')) {
        begin_stanza(parser, dps_slice_skip(line, 1));
        return room;
    }

    size_t key_len = strspn(line.at, NAME_CHARACTERS " \t");
    struct dps_slice key = dps_slice_trim(dps_slice_take(line, key_len));
    bool has_key = line.at[key_len] == '=' || dps_slice_index(key, "component label events") >= 0;
    bool continues =
        !has_key && dps_is_blank(*whole.at) && parser->current && parser->current->events.n;
    if (snprintf(room, (size_t)size, "%s%.*s", continues ? "events=" : "", DPS_SLICE_ARGS(line)) >=
        size - 2)
        refuse(parser, parser->line, "the line is too long (events can go on, indented, below)");
    return room;
}

static struct dps_slice strip_value(const char *text)
{
    const char *remark = strstr(text, " #") ?: strstr(text, "\t#") ?: strchr(text, '\0');
    return dps_ascii_punct_unquote(dps_slice_trim(dps_slice_span(text, remark)));
}

static void add_events(struct definition_parser *parser, struct dps_slice value)
{
    char list[INI_MAX_LINE];
    snprintf(list, sizeof list, "%.*s", DPS_SLICE_ARGS(value));
    /* Each may have quotes of its own. */
    for (char *quote = list; (quote = strpbrk(quote, "\"'"));)
        *quote = ' ';
    if (!dps_events_split(&parser->current->events, list))
        parser->rc = dps_no_memory(parser->err);
    else if (parser->current->events.n > MAX_EVENTS)
        refuse(parser, parser->line, "a counter has at most %d events", MAX_EVENTS);
}

static int take_key(void *arg, const char *section, const char *key, const char *text)
{
    struct definition_parser *parser = arg;
    struct dps_definition *definition = parser->current;
    struct dps_slice value = strip_value(text);
    int which = dps_slice_index(dps_slice_of(key), "component label events");
    if (which < 0)
        refuse(parser, parser->line, "unknown key '%s' (there are component, label and events)",
               key);
    else if (!definition)
        refuse(parser, parser->line, "expected [NAME] first");
    else if (which == 2)
        add_events(parser, value);
    else if (value.len >= sizeof definition->label)
        refuse(parser, parser->line, "a %s has at most %zu bytes", key,
               sizeof definition->label - 1);
    else
        snprintf(which ? definition->label : definition->component, sizeof definition->label,
                 "%.*s", DPS_SLICE_ARGS(value));
    return 1;
}

static int parse(dps_definitions *definitions, const char *path, size_t file_number,
                 const char *text, struct dps_error *err)
{
    struct definition_parser parser = { .all = definitions,
                                        .file_number = file_number,
                                        .path = path,
                                        .rest = dps_slice_of(text),
                                        .err = err };
    int bad_line = ini_parse_stream(feed_line, &parser, take_key, &parser);
    if (bad_line > 0) {
        parser.rc = 0;
        refuse(&parser, (unsigned)bad_line, "expected [NAME] or KEY = VALUE");
    }
    end_stanza(&parser);
    if (!parser.rc && !parser.current)
        return dps_reject(err, -EINVAL, "%s defines no counter", path);
    return parser.rc;
}

int dps_definitions_load(dps_definitions *definitions, const dps_names *files,
                         struct dps_error *err)
{
    int rc = parse(definitions, "counters.ini", 0, dps_asset_counters_ini, err);
    for (size_t i = 0; i < files->n && !rc; i++) {
        struct dps_loaded loaded;
        rc = dps_load_path(&loaded, files->at[i], MAX_FILE_BYTES, err);
        if (!rc && strlen(loaded.text) < loaded.len)
            rc = dps_reject(err, -EINVAL, "%s is not text", files->at[i]);
        if (!rc) {
            dps_ascii_punct_file(loaded.text, loaded.len);
            rc = parse(definitions, files->at[i], i + 1, loaded.text, err);
        }
        dps_loaded_free(&loaded);
    }
    return rc;
}
