#include "compat/rocm/notices.h"

#include "render/units.h"

#define MAX_LISTED 40
#define MAX_UNKNOWN 10

static bool add_list(dps_names *notices, const char *opening, const dps_names *items)
{
    struct dps_buf line = { 0 };
    dps_buf_puts(&line, opening);
    for (size_t i = 0; i < DPS_MIN(items->n, MAX_LISTED); i++)
        dps_buf_printf(&line, "%s %s", i ? "," : "", items->at[i]);
    dps_put_more(&line, items->n, MAX_LISTED);
    bool ok = !items->n || (!line.failed && dps_names_add(notices, dps_buf_str(&line)));
    dps_buf_free(&line);
    return ok;
}

static bool add_ignored(dps_names *notices, const struct dps_config *config, enum dps_key_kind kind,
                        const char *opening, const dps_names *also)
{
    dps_names names = { 0 };
    bool ok = true;
    DPS_EACH (setting, &config->settings) {
        if (setting->kind == kind && !dps_key_is_idle(setting->name, setting->value))
            ok = ok && dps_names_add(&names, setting->name);
    }
    DPS_EACH (name, also)
        ok = ok && dps_names_add(&names, *name);
    ok = ok && add_list(notices, opening, &names);
    dps_names_free(&names);
    return ok;
}

static void describe_unknown(const struct dps_setting *setting, struct dps_error *message)
{
    dps_reject(message, -EINVAL, "%s: unknown key %.100s", setting->place, setting->key);
    bool is_old = !strncasecmp(setting->key, "OMNI", 4);
    /* The typing error may be in the prefix. */
    const char *after_prefix = strchrnul(setting->name, '_');
    const char *guess = *after_prefix && dps_key_kind(after_prefix + 1) == DPS_KEY_HONOURED &&
                                !strcasecmp(setting->key, setting->name)
                            ? after_prefix + 1
                            : dps_key_guess(setting->name);
    if (guess)
        dps_error_remedy(message, "did you mean %s%s?",
                         is_old ? DPS_OLD_KEY_PREFIX : DPS_KEY_PREFIX, guess);
}

static int add_unknown(dps_names *notices, const struct dps_config *config, struct dps_error *err)
{
    bool strict = false;
    int rc = dps_config_switch(config, "STRICT_CONFIG", &strict, err);
    if (rc)
        return rc;
    size_t n_unknown = 0;
    dps_names rest = { 0 };
    bool ok = true;
    DPS_EACH (setting, &config->settings) {
        if (setting->kind != DPS_KEY_UNKNOWN || rc || !ok)
            continue;
        if (strict && !setting->from_environment) {
            describe_unknown(setting, err);
            dps_error_remedy(err, "STRICT_CONFIG is on");
            rc = -EINVAL;
        } else if (n_unknown++ < MAX_UNKNOWN) {
            describe_unknown(setting, err);
            ok = dps_names_add(notices, err->text);
        } else {
            ok = dps_names_add(&rest, setting->key);
        }
    }
    ok = ok && add_list(notices, "more unknown keys:", &rest);
    dps_names_free(&rest);
    return ok ? rc : dps_no_memory(err);
}

int dps_notices_add(dps_names *notices, const struct dps_config *config, const dps_names *also,
                    struct dps_error *err)
{
    if (!add_ignored(notices, config, DPS_KEY_GPU, "GPUs are not profiled; ignoring",
                     &(dps_names){ 0 }) ||
        !add_ignored(notices, config, DPS_KEY_FOREIGN, "these have no effect in dpscope:", also))
        return dps_no_memory(err);
    return add_unknown(notices, config, err);
}
