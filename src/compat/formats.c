#include "compat/formats.h"

#include "base/paths.h"

static const struct dps_export_format *const formats[] = {
    &dps_export_jsonl,    &dps_export_csv,       &dps_export_parquet,
    &dps_export_perfetto, &dps_export_kernmlops, &dps_export_abd,
};

const struct dps_export_format *dps_export_find_format(const char *name)
{
    for (size_t i = 0; i < DPS_COUNT(formats); i++) {
        if (!strcasecmp(name, formats[i]->name))
            return formats[i];
    }
    return NULL;
}

const struct dps_export_format *dps_export_format_of_path(const char *path)
{
    for (size_t i = 0; i < DPS_COUNT(formats); i++) {
        if (dps_path_has_ending(path, formats[i]->endings))
            return formats[i];
    }
    return NULL;
}
