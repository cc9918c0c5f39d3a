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
    bool applies_defaults; /* They come first, wherever they stand. */
    bool found, failed;
    unsigned n_warnings;
    dps_names styles;
};

static void complain(struct style_reader *reading, const char *text, const char *problem)
{
    if (reading->n_warnings++ < MOST_WARNINGS)
        reading->warn("%s:%u: ignored '%.80s': %s", reading->path, reading->line, text, problem);
}

/* inih would take an indented line for more of the value above, and the end of a long comment for a
 * line of its own.  It also tells of the first bad line only, and of no empty section. */
static char *next_line(char *room, int size, void *arg)
{
    struct style_reader *reading = arg;
    if (!reading->rest.len)
        return NULL;
    struct dps_slice line = dps_slice_trim(dps_slice_cut(&reading->rest, '\n'));
    reading->line++;
    snprintf(room, (size_t)size, "%.*s", DPS_SLICE_ARGS(line));
    if (!line.len || dps_is_one_of(*line.at, "#;") || dps_slice_starts(line, "```"))
        return memset(room, 0, 1);

    bool fits = line.len + 1 < (size_t)size;
    if (fits && strpbrk(room, *room == '[' ? "]" : "=:"))
        return room;
    if (reading->applies_defaults)
        complain(reading, room, fits ? "expected [styles.NAME] or KEY = VALUE" : "it is too long");
    return memset(room, 0, 1);
}

/* Without a remark after it, or quotes around it. */
static struct dps_slice bare_value(const char *text)
{
    const char *remark = strstr(text, " #");
    struct dps_slice value = remark ? dps_slice_span(text, remark) : dps_slice_of(text);
    return dps_ascii_punct_unquote(dps_slice_trim(value));
}

static void set_property(struct style_reader *reading, struct dps_look *look, bool is_color,
                         const char *text)
{
    struct dps_slice value = bare_value(text);
    bool valid = true;
    if (!is_color) {
        look->underlined = value.len > 0;
    } else if (reading->theme->medium == DPS_CONSOLE) {
        valid = !value.len || dps_color_read(value, &look->color);
    } else if (value.len && (valid = dps_color_is_css(value))) {
        free(look->css);
        reading->failed |= !(look->css = strndup(value.at, value.len));
    }
    if (!valid)
        complain(reading, text, "this is no colour");
}

static void apply(struct style_reader *reading, const char *key, const char *value)
{
    struct dps_slice selector = dps_slice_of(key);
    int medium = dps_slice_index(dps_slice_cut(&selector, '.'), "console html");
    const char *dot = strrchr(selector.at, '.');
    int property = dot ? dps_slice_index(dps_slice_of(dot + 1), "underline color") : -1;
    if (medium < 0 || property < 0) {
        complain(reading, key, "expected console or html, a selector, and color or underline");
        return;
    }
    selector = dps_slice_span(selector.at, dot);
    if (medium != (int)reading->theme->medium || dps_slice_starts(selector, "flag"))
        return;

    struct dps_look *look;
    int rc = dps_theme_select(reading->theme, selector, &look);
    if (!rc)
        set_property(reading, look, property, value);
    else if (rc == -EINVAL)
        complain(reading, key, "its selector is not key, value, delim, default or background");
    reading->failed |= rc == -ENOMEM;
}

static int take_setting(void *arg, const char *section, const char *key, const char *value)
{
    struct style_reader *reading = arg;
    struct dps_slice style = dps_slice_trim(dps_slice_of(section));
    bool is_default = dps_slice_is(style, "DEFAULT"), is_style = dps_slice_eat(&style, "styles.");
    bool wanted = is_style && dps_slice_is(style, reading->name);
    reading->found |= wanted;

    dps_names *styles = &reading->styles;
    if (is_style && (!styles->n || strcmp(styles->at[styles->n - 1], style.at) != 0))
        reading->failed |= !dps_names_add(styles, style.at);
    if (reading->applies_defaults ? is_default : wanted) {
        char folded[INI_MAX_LINE] = { 0 };
        for (size_t i = 0; key[i] && i + 1 < sizeof folded; i++)
            folded[i] = dps_is_letter(key[i]) ? key[i] | 0x20 : key[i];
        apply(reading, folded, value);
    }
    return 1;
}

/* Leaves the theme empty unless the text has the style. */
static void read_text(struct style_reader *reading, const char *path, struct dps_slice text)
{
    reading->path = path;
    for (int pass = 0; pass < 2; pass++) {
        reading->rest = text;
        reading->line = 0;
        reading->applies_defaults = !pass;
        ini_parse_stream(next_line, reading, take_setting, reading);
    }
    if (!reading->found) {
        dps_theme_free(reading->theme);
        *reading->theme = (struct dps_theme){ reading->theme->medium };
    }
}

static int read_file(struct style_reader *reading, const char *path, struct dps_error *err)
{
    struct dps_loaded loaded;
    int rc = dps_load_path(&loaded, path, DPS_MAX_STYLE_BYTES, err);
    if (!rc && strlen(loaded.text) < loaded.len)
        reading->warn("%s is not text", path);
    else if (!rc)
        read_text(reading, path,
                  (struct dps_slice){ loaded.text, dps_ascii_punct_file(loaded.text, loaded.len) });
    else if (rc == -ENOENT)
        reading->warn("%s", err->text);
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

static void read_built_in(struct style_reader *reading, const char *name)
{
    reading->name = name;
    read_text(reading, "the built-in styles", dps_slice_of(dps_asset_styles_conf));
    reading->theme->built_in = reading->found ? name : NULL;
}

static void tell_unknown(const struct style_reader *reading)
{
    struct dps_guess guess = { .typed = reading->name };
    for (size_t i = 0; i < reading->styles.n; i++)
        dps_guess_offer(&guess, reading->styles.at[i]);
    if (guess.best)
        reading->warn("there is no style '%s' (did you mean '%s'?)", reading->name, guess.best);
    else
        reading->warn("there is no style '%s'; dark and light are built in", reading->name);
}

int dps_theme_load(struct dps_theme *theme, const char *path, const char *name, dps_warner *warn,
                   struct dps_error *err)
{
    struct style_reader reading = { theme, .name = name, .warn = warn };
    int rc = 0;
    if (name && path)
        rc = read_file(&reading, path, err);
    else if (path)
        warn("%s is not used without --style NAME", path);
    if (!rc && name && !reading.found)
        read_built_in(&reading, name);
    if (!rc && name && !reading.found)
        tell_unknown(&reading);
    if (!rc && !reading.found)
        read_built_in(&reading, "auto");
    dps_names_free(&reading.styles);
    return !rc && reading.failed ? dps_no_memory(err) : rc;
}
