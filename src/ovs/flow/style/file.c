#include "ovs/flow/style/file.h"

#include <ini.h>
#include <stdio.h>
#include <unistd.h>

#include "base/ascii_punct.h"
#include "base/names.h"
#include "input/load.h"
#include "ovs/flow/assets.h"
#include "ovs/flow/style/color.h"

#define FILE_NAME "ovs-flowviz.conf"
#define MOST_WARNINGS 10

struct style_reader {
    struct dps_theme *theme;
    const char *path, *name;
    dps_warner *warn;

    struct dps_slice rest;
    unsigned line;
    bool applies_defaults; /* The first pass applies [DEFAULT], wherever that stands. */
    bool found, failed;
    unsigned n_warnings;
    dps_names styles;
};

static void complain(struct style_reader *reader, const char *text, const char *problem)
{
    if (reader->n_warnings++ < MOST_WARNINGS)
        reader->warn("%s:%u: ignored '%.80s': %s", reader->path, reader->line, text, problem);
}

/* inih would take an indented line for more of the value above, and the end of a long comment for a
 * line of its own.  It also tells of the first bad line only, and of no empty section. */
static char *next_line(char *room, int size, void *arg)
{
    struct style_reader *reader = arg;
    if (!reader->rest.len)
        return NULL;
    struct dps_slice line = dps_slice_trim(dps_slice_cut(&reader->rest, '\n'));
    reader->line++;
    snprintf(room, (size_t)size, "%.*s", DPS_SLICE_ARGS(line));
    if (!line.len || dps_is_one_of(*line.at, "#;") || dps_slice_starts(line, "```"))
        return memset(room, 0, 1);

    bool fits = line.len + 1 < (size_t)size;
    if (fits && strpbrk(room, *room == '[' ? "]" : "=:"))
        return room;
    if (reader->applies_defaults)
        complain(reader, room, fits ? "expected [styles.NAME] or KEY = VALUE" : "it is too long");
    return memset(room, 0, 1);
}

/* Returns a value without the comment after it or the quotes around it. */
static struct dps_slice bare_value(const char *text)
{
    const char *remark = strstr(text, " #");
    struct dps_slice value = remark ? dps_slice_span(text, remark) : dps_slice_of(text);
    return dps_ascii_punct_unquote(dps_slice_trim(value));
}

static void set_property(struct style_reader *reader, struct dps_look *look, bool is_color,
                         const char *text)
{
    struct dps_slice value = bare_value(text);
    bool valid = true;
    if (!is_color) {
        look->underlined = value.len > 0;
    } else if (reader->theme->medium == DPS_CONSOLE) {
        valid = !value.len || dps_color_read(value, &look->color);
    } else if (value.len && (valid = dps_color_is_css(value))) {
        free(look->css);
        reader->failed |= !(look->css = strndup(value.at, value.len));
    }
    if (!valid)
        complain(reader, text, "this is no colour");
}

static void apply(struct style_reader *reader, const char *key, const char *value)
{
    struct dps_slice selector = dps_slice_of(key);
    int medium = dps_slice_index(dps_slice_cut(&selector, '.'), "console html");
    const char *dot = strrchr(selector.at, '.');
    int property = dot ? dps_slice_index(dps_slice_of(dot + 1), "underline color") : -1;
    if (medium < 0 || property < 0) {
        complain(reader, key, "expected console or html, a selector, and color or underline");
        return;
    }
    selector = dps_slice_span(selector.at, dot);
    if (medium != (int)reader->theme->medium || dps_slice_starts(selector, "flag"))
        return;

    struct dps_look *look;
    int rc = dps_theme_select(reader->theme, selector, &look);
    if (!rc)
        set_property(reader, look, property, value);
    else if (rc == -EINVAL)
        complain(reader, key, "its selector is not key, value, delim, default or background");
    reader->failed |= rc == -ENOMEM;
}

static int take_setting(void *arg, const char *section, const char *key, const char *value)
{
    struct style_reader *reader = arg;
    struct dps_slice style = dps_slice_trim(dps_slice_of(section));
    bool is_default = dps_slice_is(style, "DEFAULT"), is_style = dps_slice_eat(&style, "styles.");
    bool wanted = is_style && dps_slice_is(style, reader->name);
    reader->found |= wanted;

    dps_names *styles = &reader->styles;
    if (is_style && (!styles->n || strcmp(styles->at[styles->n - 1], style.at) != 0))
        reader->failed |= !dps_names_add(styles, style.at);
    if (reader->applies_defaults ? is_default : wanted) {
        char folded[INI_MAX_LINE] = { 0 };
        for (size_t i = 0; key[i] && i + 1 < sizeof folded; i++)
            folded[i] = dps_is_letter(key[i]) ? key[i] | 0x20 : key[i];
        apply(reader, folded, value);
    }
    return 1;
}

/* Leaves the theme empty unless the text has the style. */
static void read_text(struct style_reader *reader, const char *path, struct dps_slice text)
{
    reader->path = path;
    for (int pass = 0; pass < 2; pass++) {
        reader->rest = text;
        reader->line = 0;
        reader->applies_defaults = !pass;
        ini_parse_stream(next_line, reader, take_setting, reader);
    }
    if (!reader->found) {
        dps_theme_free(reader->theme);
        *reader->theme = (struct dps_theme){ reader->theme->medium };
    }
}

static int read_file(struct style_reader *reader, const char *path, struct dps_error *err)
{
    struct dps_loaded loaded;
    int rc = dps_load_path(&loaded, path, DPS_MAX_STYLE_BYTES, err);
    if (!rc && strlen(loaded.text) < loaded.len)
        reader->warn("%s is not text", path);
    else if (!rc)
        read_text(reader, path,
                  (struct dps_slice){ loaded.text, dps_ascii_punct_file(loaded.text, loaded.len) });
    else if (rc == -ENOENT)
        reader->warn("%s", err->text);
    dps_loaded_free(&loaded);
    return rc == -ENOENT ? 0 : rc;
}

const char *dps_theme_usual_file(char path[PATH_MAX])
{
    const struct {
        const char *root, *below;
    } places[] = { { getenv("HOME"), "/.config/ovs" },
                   { getenv("OVS_PKGDATADIR") ?: "/usr/share/openvswitch", "" } };
    for (size_t i = 0; i < DPS_COUNT(places); i++) {
        snprintf(path, PATH_MAX, "%s%s/" FILE_NAME, places[i].root ?: "", places[i].below);
        if (places[i].root && !access(path, R_OK))
            return path;
    }
    return NULL;
}

static void read_built_in(struct style_reader *reader, const char *name)
{
    reader->name = name;
    read_text(reader, "the built-in styles", dps_slice_of(dps_asset_styles_conf));
    reader->theme->built_in = reader->found ? name : NULL;
}

static void tell_unknown(const struct style_reader *reader)
{
    struct dps_guess guess = { .typed = reader->name };
    for (size_t i = 0; i < reader->styles.n; i++)
        dps_guess_offer(&guess, reader->styles.at[i]);
    if (guess.best)
        reader->warn("there is no style '%s' (did you mean '%s'?)", reader->name, guess.best);
    else
        reader->warn("there is no style '%s'; dark and light are built in", reader->name);
}

int dps_theme_load(struct dps_theme *theme, const char *path, const char *name, dps_warner *warn,
                   struct dps_error *err)
{
    struct style_reader reader = { theme, .name = name, .warn = warn };
    int rc = 0;
    if (name && path)
        rc = read_file(&reader, path, err);
    else if (path)
        warn("%s is not used without --style NAME", path);
    if (!rc && name && !reader.found)
        read_built_in(&reader, name);
    if (!rc && name && !reader.found)
        tell_unknown(&reader);
    if (!rc && !reader.found)
        read_built_in(&reader, "auto");
    dps_names_free(&reader.styles);
    return !rc && reader.failed ? dps_no_memory(err) : rc;
}
