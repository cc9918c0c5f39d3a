/* The JSON form of a configuration: {"rocprof-sys": {"settings": {"KEY": {"value": ...}}}}. */
#include <jansson.h>

#include "compat/rocm/config_file.h"
#include "render/json.h"

/* The outer name has changed with the product's, and a run's metadata.json has one level more. */
#define SETTINGS_DEPTH 2

static json_t *find_settings(json_t *object, int depth)
{
    json_t *settings = json_object_get(object, "settings");
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member) {
        if (!settings && depth)
            settings = find_settings(member, depth - 1);
    }
    return json_is_object(settings) ? settings : NULL;
}

static bool put_scalar(struct dps_buf *text, const json_t *value)
{
    if (json_is_string(value))
        dps_buf_put_slice(text, dps_slice_trim(dps_slice_of(json_string_value(value))));
    else if (json_is_number(value))
        dps_json_put_double(text, json_number_value(value));
    else if (json_is_boolean(value))
        dps_buf_puts(text, json_is_true(value) ? "true" : "false");
    else
        return json_is_null(value);
    return true;
}

static bool put_value(struct dps_buf *text, const json_t *value)
{
    if (!json_is_array(value))
        return put_scalar(text, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        dps_buf_puts(text, i ? "," : "");
        if (!put_scalar(text, json_array_get(value, i)))
            return false;
    }
    return true;
}

static int read_setting(struct dps_config *config, const char *key, const json_t *setting,
                        const char *path, struct dps_error *err)
{
    /* What ROCm's serialiser and its own notes leave among the settings. */
    if (dps_slice_index(dps_slice_of(key), "cereal_class_version command_line environment") >= 0)
        return 0;
    struct dps_buf text = { 0 };
    int rc = 0;
    if (!put_value(&text, json_is_object(setting) ? json_object_get(setting, "value") : setting))
        rc = dps_reject(err, -EINVAL, "it needs a \"value\": a text, number, boolean or list");
    else if (text.failed)
        rc = dps_no_memory(err);
    const char *value = dps_buf_str(&text);
    if (!rc)
        rc = dps_config_charge(config, value, err)
                 ?: dps_config_set(config, dps_slice_of(key), value, path, err);
    if (rc) {
        dps_error_prefix(err, key);
        dps_error_prefix(err, path);
    }
    dps_buf_free(&text);
    return rc;
}

int dps_config_read_json(struct dps_config *config, struct dps_slice text, const char *path,
                         struct dps_error *err)
{
    json_error_t why;
    json_t *root = json_loadb(text.at, text.len, JSON_DECODE_INT_AS_REAL, &why);
    if (!root)
        return dps_reject(err, -EINVAL, "%s:%d: bad JSON: %s", path, why.line, why.text);
    json_t *settings = find_settings(root, SETTINGS_DEPTH);
    int rc = settings ? 0 : dps_reject(err, -EINVAL, "%s has no object \"settings\"", path);
    const char *key;
    json_t *setting;
    json_object_foreach (settings, key, setting) {
        if (!rc)
            rc = read_setting(config, key, setting, path, err);
    }
    json_decref(root);
    return rc;
}
