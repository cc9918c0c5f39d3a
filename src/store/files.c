#include "store/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/safe_open.h"
#include "input/kind.h"

int dps_files_add(dps_files *files, int fd, char *name, struct dps_error *err)
{
    struct stat st;
    bool seekable = !fstat(fd, &st) && S_ISREG(st.st_mode);
    if (name && dps_array_push(files, (struct dps_file){ name, fd, seekable }))
        return 0;
    close(fd);
    free(name);
    return dps_no_memory(err);
}

int dps_files_add_segment(dps_files *files, int dir_fd, const char *dir, const char *entry,
                          struct dps_error *err)
{
    int fd = dps_safe_open_regular(dir_fd, entry, err);
    if (fd < 0) {
        dps_error_prefix(err, dir);
        return fd;
    }
    char *name;
    return dps_files_add(files, fd, asprintf(&name, "%s/%s", dir, entry) < 0 ? NULL : name, err);
}

void dps_files_close(dps_files *files)
{
    for (size_t i = 0; i < files->n; i++) {
        dps_close(&files->at[i].fd);
        free(files->at[i].name);
    }
    dps_array_free(files);
}

uint64_t dps_file_size(const struct dps_file *file)
{
    struct stat st;
    return file->seekable && !fstat(file->fd, &st) ? (uint64_t)st.st_size : 0;
}

static int refuse_other_kind(const char *name, struct dps_slice bytes, struct dps_error *err)
{
    struct dps_input_type type;
    dps_input_classify(bytes, &type, err);
    dps_reject(err, -EMEDIUMTYPE, "%s is not a dpscope recording", name);
    /* The magic ends with line ends, which only a transfer as text changes. */
    if (type.kind == DPS_INPUT_RECORDING)
        dps_error_remedy(err,
                         "it was one, but has been changed as if it were text; copy it as binary");
    else
        dps_input_explain(bytes, err);
    return -EMEDIUMTYPE;
}

/* Whether an intact record follows the place of the file's header, which is then only damaged. */
static bool has_first_record(const char *bytes, size_t len)
{
    struct dps_record_header record;
    return len >= DPS_FILE_HEADER_BYTES + DPS_RECORD_HEADER_BYTES &&
           dps_record_header_unpack(bytes + DPS_FILE_HEADER_BYTES, &record);
}

int dps_file_identify(const char *name, const char *bytes, size_t len,
                      struct dps_file_header *header, struct dps_error *err)
{
    if (!len)
        return dps_reject(err, -ENODATA, "%s is empty, not a dpscope recording", name);
    bool only_damaged = has_first_record(bytes, len);
    if (memcmp(bytes, DPS_MAGIC, DPS_MIN(len, DPS_MAGIC_BYTES)) != 0 && !only_damaged)
        return refuse_other_kind(name, (struct dps_slice){ bytes, len }, err);
    if (len < DPS_FILE_HEADER_BYTES)
        return dps_reject(err, -ENODATA, "%s is cut short inside its header, and holds no data",
                          name);

    /* With a bad checksum, the version is not believed if ours would make the checksum right, or if
     * it could be no real one. */
    bool intact = dps_file_header_unpack(bytes, header);
    const struct dps_file_header ours = { DPS_FORMAT_VERSION, header->segment, header->id };
    if (header->version <= DPS_FORMAT_VERSION ||
        (!intact && (dps_file_header_has_checksum(bytes, &ours) ||
                     (only_damaged && header->version > UINT8_MAX))))
        return 0;
    return dps_reject(err, -EPROTONOSUPPORT,
                      "%s is a recording in format version %u, newer than the version %d that this "
                      "dpscope reads (%s)",
                      name, header->version, DPS_FORMAT_VERSION,
                      intact ? "upgrade dpscope" : "or its header is damaged");
}

bool dps_is_recording(const char *path)
{
    char bytes[DPS_FILE_HEADER_BYTES + DPS_RECORD_HEADER_BYTES];
    size_t len = dps_safe_peek(AT_FDCWD, path, bytes, sizeof bytes);
    return (len >= DPS_MAGIC_BYTES && !memcmp(bytes, DPS_MAGIC, DPS_MAGIC_BYTES)) ||
           has_first_record(bytes, len);
}
