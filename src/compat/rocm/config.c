#include "compat/rocm/config.h"

static struct dps_setting *look_up(const struct dps_config *config, const char *name)
{
    return dps_map_find(&config->settings, dps_slice_of(dps_key_current(name)));
}

const struct dps_setting *dps_config_find(const struct dps_config *config, const char *name)
{
    const struct dps_setting *setting = look_up(config, name);
    return setting && *setting->value ? setting : NULL;
}

const char *dps_config_value(const struct dps_config *config, struct dps_slice key)
{
    const struct dps_setting *setting = look_up(config, dps_key_name(key).text);
    return setting ? setting->value : NULL;
}

int dps_setting_blame(const struct dps_setting *setting, int rc, struct dps_error *err)
{
    dps_error_prefix(err, setting->key);
    dps_error_prefix(err, setting->place);
    return rc;
}

int dps_config_switch(const struct dps_config *config, const char *name, bool *on,
                      struct dps_error *err)
{
    const struct dps_setting *setting = dps_config_find(config, name);
    if (!setting || dps_parse_switch(setting->value, on))
        return 0;
    dps_reject(err, -EINVAL, "'%.80s' is not ON or OFF", setting->value);
    return dps_setting_blame(setting, -EINVAL, err);
}

static void free_setting(struct dps_setting *setting)
{
    free(setting->name);
    free(setting->value);
    free(setting->key);
    free(setting->place);
}

int dps_config_store(struct dps_config *config, struct dps_slice key, const char *value,
                     const char *place, bool from_environment, struct dps_error *err)
{
    struct dps_key_name written = dps_key_name(key);
    const char *name = dps_key_current(written.text);
    struct dps_setting *old = look_up(config, name);
    bool outranked = old && name != written.text && old->from_environment == from_environment &&
                     !strcmp(dps_key_name(dps_slice_of(old->key)).text, name);
    if (outranked || (old && old->from_environment && !from_environment))
        return 0;

    struct dps_setting setting = {
        strdup(name),  dps_key_kind(name), strdup(value), strndup(key.at, key.len),
        strdup(place), from_environment,
    };
    struct dps_setting replaced = old ? *old : (struct dps_setting){ 0 };
    bool ok = setting.name && setting.value && setting.key && setting.place &&
              dps_map_set(&config->settings, dps_slice_of(name), setting);
    free_setting(ok ? &replaced : &setting);
    return ok ? 0 : dps_no_memory(err);
}

void dps_config_free(struct dps_config *config)
{
    DPS_EACH (setting, &config->settings)
        free_setting(setting);
    dps_map_free(&config->settings);
    dps_names_free(&config->files);
}
