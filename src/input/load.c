#include "input/load.h"

#include <iconv.h>
#include <unistd.h>

#include "base/safe_open.h"
#include "input/archive.h"
#include "input/kind.h"

static int convert_to_utf8(struct dps_loaded *to, struct dps_slice from, const char *encoding,
                           const struct dps_load *load)
{
    /* Two bytes of UTF-16 become at most three of UTF-8. */
    size_t room = from.len / 2 * 3, len = from.len;
    int rc = dps_loaded_reserve(to, room, load);
    if (rc)
        return rc;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return dps_fail(load->err, -errno, "cannot read %s as %s", load->name, encoding);
    char *end = to->text;
    /* EINVAL is half a character at the end of a file that was cut short, which loses nothing. */
    bool is_damaged =
        iconv(converter, (char **)&from.at, &from.len, &end, &room) == SIZE_MAX && errno != EINVAL;
    iconv_close(converter);
    to->len = (size_t)(end - to->text);
    if (is_damaged)
        return dps_reject(load->err, -EILSEQ, "%s: damaged %s text at byte %zu", load->name,
                          encoding, len - from.len);
    return dps_loaded_reserve(to, 0, load);
}

/* If 'loaded' is of the kind 'layer', replaces it with its contents, and classifies those. */
static int unwrap(struct dps_loaded *loaded, struct dps_input_type *type, enum dps_input_kind layer,
                  const struct dps_load *load)
{
    if (type->kind != layer)
        return 0;
    struct dps_loaded outer = *loaded;
    struct dps_slice bytes = dps_loaded_slice(&outer);
    const struct dps_archive_module *archive;
    *loaded = (struct dps_loaded){ 0 };
    int rc = layer == DPS_INPUT_WIDE_TEXT
                 ? convert_to_utf8(loaded, bytes, type->format, load)
                 : dps_archive_load(&archive, load->err) ?: archive->unpack(loaded, bytes, load);
    dps_loaded_free(&outer);
    return rc ?: dps_input_classify(dps_loaded_slice(loaded), type, load->err);
}

int dps_load_fd(struct dps_loaded *loaded, int fd, const char *name, size_t limit,
                struct dps_error *err)
{
    const struct dps_load load = { .name = name, .limit = limit, .err = err };
    struct dps_input_type type;
    int rc = dps_loaded_read(loaded, fd, &load);
    if (!rc && (rc = dps_input_classify(dps_loaded_slice(loaded), &type, err)))
        dps_error_prefix(err, name);
    rc = rc ?: unwrap(loaded, &type, DPS_INPUT_COMPRESSED, &load);
    rc = rc ?: unwrap(loaded, &type, DPS_INPUT_WIDE_TEXT, &load);
    if (rc || type.kind < DPS_INPUT_FIRST_BINARY)
        return rc;
    dps_reject(err, -EMEDIUMTYPE, "%s is not a text file", name);
    dps_input_explain(dps_loaded_slice(loaded), err);
    return -EMEDIUMTYPE;
}

int dps_load_path(struct dps_loaded *loaded, const char *path, size_t limit, struct dps_error *err)
{
    *loaded = (struct dps_loaded){ 0 };
    int fd = dps_safe_open(AT_FDCWD, path, O_RDONLY, 0, err);
    if (fd < 0)
        return fd;
    int rc = dps_load_fd(loaded, fd, path, limit, err);
    close(fd);
    return rc;
}
