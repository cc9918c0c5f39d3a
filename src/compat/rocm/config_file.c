#include "compat/rocm/config_file.h"

#include <unistd.h>

#include "base/ascii_punct.h"
#include "input/load.h"

#define MAX_FILE_BYTES ((size_t)1 << 20)
#define MAX_FILES 32
#define MAX_ASSIGNMENTS 4096
#define ENVIRONMENT "the environment"

static int read_file(struct dps_config *config, const char *path, struct dps_error *err)
{
    if (config->files.n == MAX_FILES)
        return dps_reject(err, -E2BIG, "%s: a configuration has %d files at most", path, MAX_FILES);
    if (!dps_names_add(&config->files, path))
        return dps_no_memory(err);

    struct dps_loaded loaded;
    int rc = dps_load_path(&loaded, path, MAX_FILE_BYTES, err);
    if (!rc) {
        struct dps_slice text = { loaded.text, dps_ascii_punct_file(loaded.text, loaded.len) };
        char first = loaded.text[strspn(loaded.text, " \t\r\n")];
        if (dps_slice_chr(text, '\0'))
            rc = dps_reject(err, -EINVAL, "%s is not a text file", path);
        else if (first == '<')
            rc = dps_reject(err, -EINVAL, "%s is XML (give the text or JSON form instead)", path);
        else if (first == '{')
            rc = dps_config_read_json(config, text, path, err);
        else
            rc = dps_config_read_text(config, text, path, err);
    }
    dps_loaded_free(&loaded);
    return rc;
}

/* A file is read once, so one may name itself, as generated ones do. */
static int read_named(struct dps_config *config, struct dps_slice name, bool may_be_absent,
                      struct dps_error *err)
{
    struct dps_buf buf = { 0 };
    if (dps_slice_eat(&name, "~/") || dps_slice_eat(&name, "%env{HOME}%/")) {
        dps_buf_printf(&buf, "%s/", getenv("HOME") ?: "");
        may_be_absent |= dps_slice_starts(name, ".rocprof") || dps_slice_starts(name, ".omnitrace");
    }
    dps_buf_put_slice(&buf, name);
    const char *path = dps_buf_str(&buf);
    bool skip = (may_be_absent && access(path, F_OK)) || dps_names_index(&config->files, path) >= 0;
    int rc = buf.failed ? dps_no_memory(err) : skip ? 0 : read_file(config, path, err);
    dps_buf_free(&buf);
    return rc;
}

static int read_list(struct dps_config *config, const char *list, struct dps_error *err)
{
    int rc = 0;
    while (!rc && *(list += strspn(list, ":;, \t"))) {
        bool suppressed = false;
        rc = dps_config_switch(config, "SUPPRESS_CONFIG", &suppressed, err);
        struct dps_slice name = { list, strcspn(list, ":;,") };
        if (!rc && !suppressed)
            rc = read_named(config, dps_slice_trim(name), false, err);
        list += name.len;
    }
    return rc;
}

int dps_config_charge(struct dps_config *config, const char *value, struct dps_error *err)
{
    config->n_bytes += strlen(value);
    if (config->n_bytes > DPS_CONFIG_MAX_BYTES)
        return dps_reject(err, -E2BIG, "the values so far expand to more than %zu MiB",
                          DPS_CONFIG_MAX_BYTES >> 20);
    if (++config->n_assignments > MAX_ASSIGNMENTS)
        return dps_reject(err, -E2BIG, "a configuration has %d settings at most", MAX_ASSIGNMENTS);
    return 0;
}

static int export(struct dps_slice name, const char *value, struct dps_error *err)
{
    char *copy = strndup(name.at, name.len);
    int rc = copy && !setenv(copy, value, 0) ? 0 : dps_fail(err, -errno, "cannot export it");
    free(copy);
    return rc;
}

int dps_config_set(struct dps_config *config, struct dps_slice key, const char *value,
                   const char *place, struct dps_error *err)
{
    struct dps_key_name name = dps_key_name(key);
    if (!strcmp(name.text, "CONFIG_FILE"))
        return read_list(config, value, err);
    bool is_unknown = dps_key_kind(dps_key_current(name.text)) == DPS_KEY_UNKNOWN;
    int rc = name.had_prefix && is_unknown ? export(key, value, err) : 0;
    return rc ?: dps_config_store(config, key, value, place, false, err);
}

int dps_config_export(struct dps_config *config, struct dps_slice name, const char *value,
                      const char *place, struct dps_error *err)
{
    struct dps_key_name key = dps_key_name(name);
    bool is_key = key.had_prefix && dps_key_kind(dps_key_current(key.text)) != DPS_KEY_UNKNOWN;
    return export(name, value, err) ?: is_key ? dps_config_set(config, name, value, place, err) : 0;
}

/* A script with Windows' line ends leaves a \r in it, and Docker's --env-file the quotes. */
static int store_variable(struct dps_config *config, struct dps_slice key, struct dps_slice value,
                          struct dps_error *err)
{
    char *copy = strndup(value.at, value.len);
    if (!copy)
        return dps_no_memory(err);
    value = (struct dps_slice){ copy, dps_ascii_punct_file(copy, value.len) };
    value.len -= dps_slice_last(value) == '\n';
    value = dps_ascii_punct_unquote(dps_slice_trim(value));
    copy[dps_slice_end(value) - copy] = '\0';
    int rc = dps_config_store(config, key, value.at, ENVIRONMENT, true, err);
    free(copy);
    return rc;
}

static int read_environment(struct dps_config *config, const char *prefix, struct dps_error *err)
{
    int rc = 0;
    for (char **entry = environ; *entry && !rc; entry++) {
        struct dps_slice value = dps_slice_of(*entry);
        struct dps_slice key = dps_slice_cut(&value, '=');
        if (dps_slice_starts(key, prefix))
            rc = store_variable(config, key, value, err);
    }
    return rc;
}

int dps_config_load(struct dps_config *config, const dps_names *paths, struct dps_error *err)
{
    int rc = read_environment(config, DPS_OLD_KEY_PREFIX, err)
                 ?: read_environment(config, DPS_KEY_PREFIX, err);
    for (size_t i = 0; i < paths->n && !rc; i++)
        rc = read_named(config, dps_slice_of(paths->at[i]), false, err);
    if (rc || paths->n)
        return rc;

    const struct dps_setting *list = dps_config_find(config, "CONFIG_FILE");
    if (!list)
        return read_list(config,
                         "~/.omnitrace.cfg:~/.omnitrace.json:~/.rocprofsys.cfg:~/.rocprofsys.json:"
                         "~/.rocprof-sys.cfg:~/.rocprof-sys.json",
                         err);
    /* Reading moves the settings, but not the text of one from the environment. */
    const char *key = list->key;
    rc = read_list(config, list->value, err);
    if (rc == -ENOENT)
        dps_error_prefix(err, key);
    return rc;
}
