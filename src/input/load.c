#include "input/load.h"

#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/safe_open.h"
#include "input/archive.h"
#include "input/kind.h"

/* To see an archive in a compressed stream takes its first block, which in lz4 may be of 4 MiB. */
#define FIRST_LOOK_BYTES ((size_t)80 << 10)
#define LAST_LOOK_BYTES ((size_t)5 << 20)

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

int dps_load_decode(struct dps_loaded *loaded, const struct dps_load *load)
{
    struct dps_input_type type;
    int rc = dps_input_classify(dps_loaded_slice(loaded), &type, load->err);
    if (rc)
        dps_error_prefix(load->err, load->name);
    rc = rc ?: unwrap(loaded, &type, DPS_INPUT_COMPRESSED, load);
    rc = rc ?: unwrap(loaded, &type, DPS_INPUT_WIDE_TEXT, load);
    if (rc || type.kind < DPS_INPUT_FIRST_BINARY)
        return rc;
    dps_reject(load->err, -EMEDIUMTYPE, "%s is not a text file", load->name);
    dps_input_explain(dps_loaded_slice(loaded), load->err);
    return -EMEDIUMTYPE;
}

int dps_load_fd(struct dps_loaded *loaded, int fd, const char *name, size_t limit,
                struct dps_error *err)
{
    const struct dps_load load = { .name = name, .limit = limit, .err = err };
    return dps_loaded_read(loaded, fd, &load) ?: dps_load_decode(loaded, &load);
}

int dps_load_unless_bundle(struct dps_loaded *loaded, int fd, bool *is_bundle,
                           const struct dps_load *load)
{
    *loaded = (struct dps_loaded){ 0 };
    struct stat st;
    if ((*is_bundle = !fstat(fd, &st) && S_ISDIR(st.st_mode)))
        return 0;
    bool has_ended = false;
    struct dps_input_type type = { DPS_INPUT_COMPRESSED };
    int rc = 0;
    for (size_t len = FIRST_LOOK_BYTES;
         !rc && !has_ended && type.kind == DPS_INPUT_COMPRESSED && len <= LAST_LOOK_BYTES;
         len *= 4) {
        rc = dps_loaded_read_head(loaded, fd, len, &has_ended, load);
        /* Decoding fails in the same way, and then says so. */
        if (!rc && dps_input_classify(dps_loaded_slice(loaded), &type, load->err))
            break;
    }
    *is_bundle = type.kind == DPS_INPUT_ARCHIVE;
    if (rc || *is_bundle)
        return rc;
    rc = (has_ended ? 0 : dps_loaded_read_rest(loaded, fd, load)) ?: dps_load_decode(loaded, load);
    /* Each byte equals the next, and the last equals the padding. */
    if (!rc && loaded->len && !memcmp(loaded->text, loaded->text + 1, loaded->len))
        return dps_reject(load->err, -EBADMSG, "%s is an empty archive, or has only NUL bytes",
                          load->name);
    return rc;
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
