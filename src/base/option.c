#include "base/option.h"

int dps_set_flag(void *field, const char *value, struct dps_error *err)
{
    *(bool *)field = true;
    return 0;
}

static int refuse_empty(const char *value, struct dps_error *err)
{
    return *value ? 0 : dps_reject(err, -EINVAL, "the value is empty");
}

int dps_set_text(void *field, const char *value, struct dps_error *err)
{
    *(const char **)field = value;
    return refuse_empty(value, err);
}

int dps_set_text_or_none(void *field, const char *value, struct dps_error *err)
{
    *(const char **)field = *value ? value : NULL;
    return 0;
}

int dps_add_text(void *field, const char *value, struct dps_error *err)
{
    return dps_names_add(field, value) ? refuse_empty(value, err) : dps_no_memory(err);
}

int dps_add_list(void *field, const char *value, struct dps_error *err)
{
    dps_names *names = field;
    size_t n_before = names->n;
    if (!dps_names_split(names, value))
        return dps_no_memory(err);
    return names->n > n_before ? 0 : refuse_empty("", err);
}
