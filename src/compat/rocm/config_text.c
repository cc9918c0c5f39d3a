/* The text form of a configuration: lines of KEY = value, variables and comments. */
#include <stdio.h>

#include "compat/rocm/config_file.h"

#define MAX_NAME 128

struct config_reader {
    struct dps_config *config;
    DPS_MAP(char *) variables; /* Their values, by name. */
    struct dps_buf value, place;
};

static bool is_in_name(char c)
{
    return dps_is_alnum(c) || c == '_';
}

static const char *environment_value(struct dps_slice name)
{
    char copy[MAX_NAME + 1];
    snprintf(copy, sizeof copy, "%.*s", DPS_SLICE_ARGS(name));
    return getenv(copy);
}

static const char *variable_value(const struct config_reader *reader, struct dps_slice name)
{
    char **value = dps_map_find(&reader->variables, name);
    return value ? *value : NULL;
}

/* Without braces a name ends where it must to be a variable's, so $DIR_old is ${DIR}_old.  Shortens
 * 'name' to that. */
static const char *resolve(const struct config_reader *reader, struct dps_slice *name, bool braced)
{
    const char *value = variable_value(reader, *name) ?: dps_config_value(reader->config, *name);
    for (size_t len = DPS_MIN(name->len, MAX_NAME); !value && !braced && len; len--) {
        value = variable_value(reader, dps_slice_take(*name, len));
        if (value)
            name->len = len;
    }
    return value;
}

static int refuse_variable(struct dps_slice name, struct dps_error *err)
{
    name = dps_slice_take(name, MAX_NAME);
    dps_reject(err, -EINVAL, "$%.*s is not defined", DPS_SLICE_ARGS(name));
    if (environment_value(name))
        dps_error_remedy(err, "for the environment's, write $env:%.*s", DPS_SLICE_ARGS(name));
    return -EINVAL;
}

/* Appends what the reference at the start of '*rest' stands for, and skips it.  The text that it
 * yields is not expanded again, so nothing can loop. */
static int expand_reference(struct config_reader *reader, struct dps_slice *rest,
                            struct dps_error *err)
{
    struct dps_slice after = dps_slice_skip(*rest, 1);
    bool braced = dps_slice_eat(&after, "{");
    bool from_environment = dps_slice_eat(&after, "env:") || dps_slice_eat(&after, "ENV:");
    struct dps_slice name = dps_slice_cut_while(&after, is_in_name);
    char next = dps_slice_first(after);
    bool is_placeholder = next == '{' && dps_slice_index(name, "env cfg") >= 0;
    if (!name.len || is_placeholder) {
        dps_buf_putc(&reader->value, '$');
        *rest = dps_slice_skip(*rest, 1);
        return 0;
    }
    if (braced && next != '}')
        return dps_reject(err, -EINVAL, "${%.*s lacks its }",
                          DPS_SLICE_ARGS(dps_slice_take(name, MAX_NAME)));

    const char *value =
        from_environment ? environment_value(name) ?: "" : resolve(reader, &name, braced);
    if (!value)
        return refuse_variable(name, err);
    dps_buf_puts(&reader->value, value);
    *rest = dps_slice_span(dps_slice_end(name) + braced, dps_slice_end(after));
    return 0;
}

static int expand(struct config_reader *reader, struct dps_slice text, struct dps_error *err)
{
    dps_buf_clear(&reader->value);
    int rc = 0;
    while (!rc && text.len && reader->value.len <= DPS_CONFIG_MAX_BYTES) {
        if (*text.at == '$') {
            rc = expand_reference(reader, &text, err);
        } else {
            dps_buf_putc(&reader->value, *text.at);
            text = dps_slice_skip(text, 1);
        }
    }
    if (!rc && reader->value.failed)
        rc = dps_no_memory(err);
    return rc ?: dps_config_charge(reader->config, dps_buf_str(&reader->value), err);
}

/* Takes the comment off, and the quotes that are around the whole. */
static struct dps_slice bare_value(struct dps_slice text)
{
    char quote = dps_slice_first(text);
    struct dps_slice inside = dps_slice_skip(text, 1);
    const char *end = dps_is_one_of(quote, "\"'") ? dps_slice_chr(inside, quote) : NULL;
    if (end) {
        struct dps_slice after = dps_slice_span(end + 1, dps_slice_end(text));
        if (dps_slice_only(dps_slice_cut(&after, '#'), " \t,;"))
            return dps_slice_span(inside.at, end);
    }
    for (size_t i = 0; i < text.len; i++) {
        if (text.at[i] == '#' && (!i || dps_is_one_of(text.at[i - 1], " \t,;")))
            text.len = i;
    }
    while (dps_is_one_of(dps_slice_last(text), " \t,;"))
        text.len--;
    return text;
}

static int read_line(struct config_reader *reader, struct dps_slice line, struct dps_error *err)
{
    if (!line.len || *line.at == '#' || dps_slice_starts(line, "```"))
        return 0;
    struct dps_slice rest = line;
    if (dps_slice_eat(&rest, "export "))
        rest = dps_slice_trim_left(rest);
    bool is_export = dps_slice_eat(&rest, "$env:") || dps_slice_eat(&rest, "$ENV:");
    bool is_variable = is_export || dps_slice_eat(&rest, "$");
    struct dps_slice name = dps_slice_cut_while(&rest, is_in_name);
    bool has_blank = dps_is_blank(dps_slice_first(rest));
    rest = dps_slice_trim_left(rest);
    /* ROCm does without the sign, but then prose and other files would pass for settings. */
    bool is_key = is_variable || dps_slice_chr(name, '_');
    if (!name.len || name.len > MAX_NAME || !(dps_slice_eat(&rest, "=") || (has_blank && is_key)))
        return dps_reject(err, -EINVAL, "'%.*s' is not KEY = value",
                          DPS_SLICE_ARGS(dps_slice_take(line, 60)));

    int rc = expand(reader, bare_value(dps_slice_trim_left(rest)), err);
    const char *value = dps_buf_str(&reader->value);
    const char *place = dps_buf_str(&reader->place);
    if (!rc && is_export)
        rc = dps_config_export(reader->config, name, value, place, err);
    if (rc)
        return rc;
    if (!is_variable)
        return dps_config_set(reader->config, name, value, place, err);
    /* As in ROCm, a variable keeps its first value. */
    char **kept = dps_map_add(&reader->variables, name, strdup(value));
    return kept && *kept ? 0 : dps_no_memory(err);
}

int dps_config_read_text(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err)
{
    struct config_reader reader = { .config = config };
    int rc = 0;
    for (size_t number = 1; text.len && !rc; number++) {
        dps_buf_clear(&reader.place);
        dps_buf_printf(&reader.place, "%s:%zu", path, number);
        rc = read_line(&reader, dps_slice_trim(dps_slice_cut(&text, '\n')), err);
    }
    if (rc)
        dps_error_prefix(err, dps_buf_str(&reader.place));
    DPS_EACH (value, &reader.variables)
        free(*value);
    dps_map_free(&reader.variables);
    dps_buf_free(&reader.value);
    dps_buf_free(&reader.place);
    return rc;
}
