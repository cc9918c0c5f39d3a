#include "store/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* Takes over 'fd' and 'name', which is NULL if memory ran out. */
static int add_file(dps_files *files, int fd, char *name, struct dps_error *err)
{
    struct stat st;
    bool seekable = !fstat(fd, &st) && S_ISREG(st.st_mode);
    if (name && dps_array_push(files, (struct dps_file){ name, fd, seekable }))
        return 0;
    close(fd);
    free(name);
    return dps_no_memory(err);
}

static int open_segment(dps_files *files, const char *dir, const char *entry, struct dps_error *err)
{
    char *name;
    if (asprintf(&name, "%s/%s", dir, entry) < 0)
        return dps_no_memory(err);
    int fd = open(name, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return add_file(files, fd, name, err);

    /* One that vanished has just been rotated out. */
    int rc = errno == ENOENT ? 0 : dps_fail(err, -errno, "cannot open %s", name);
    free(name);
    return rc;
}

static int is_segment(const struct dirent *entry)
{
    return dps_segment_number(entry->d_name) != 0;
}

static int open_segments(dps_files *files, const char *dir, struct dps_error *err)
{
    struct dirent **entries;
    int n = scandir(dir, &entries, is_segment, versionsort);
    if (n < 0)
        return dps_fail(err, -errno, "cannot open %s", dir);

    int rc = 0;
    for (int i = 0; i < n; i++) {
        if (!rc)
            rc = open_segment(files, dir, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (!rc && !files->n)
        return dps_reject(err, -EISDIR, "%s is a directory that holds no segments of a recording",
                          dir);
    return rc;
}

int dps_files_open(dps_files *files, const char *path, struct dps_error *err)
{
    bool is_stdin = !strcmp(path, "-");
    struct stat st;
    if (!is_stdin && !stat(path, &st) && S_ISDIR(st.st_mode))
        return open_segments(files, path, err);

    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return dps_fail(err, -errno, "cannot open %s", path);
    return add_file(files, fd, strdup(is_stdin ? "standard input" : path), err);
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

static const char *guess_foreign(const char *bytes, size_t len)
{
    static const struct {
        const char *prefix;
        const char *guess;
    } signatures[] = {
        { "\x1f\x8b", ": it is compressed with gzip; unpack it first" },
        { "\x28\xb5\x2f\xfd", ": it is compressed with zstd; unpack it first" },
        { "\3757zXZ", ": it is compressed with xz; unpack it first" },
        { "PK\x03\x04", ": it is a zip archive; unpack it first" },
        { "\211DPS", ": it was one, but has been changed as if it were text; copy it as binary" },
        { "\xd4\xc3\xb2\xa1", ": it is a packet capture" },
        { "\x0a\x0d\x0d\x0a", ": it is a packet capture" },
        { "PERFILE2", ": it is a perf.data file" },
        { "{\"time_ns\"", ": it is an export of one" },
        { "time_ns,", ": it is an export of one" },
    };
    for (size_t i = 0; i < DPS_COUNT(signatures); i++) {
        size_t prefix_len = strlen(signatures[i].prefix);
        if (len >= prefix_len && !memcmp(bytes, signatures[i].prefix, prefix_len))
            return signatures[i].guess;
    }
    return "";
}

int dps_file_identify(const char *name, const char *bytes, size_t len,
                      struct dps_file_header *header, struct dps_error *err)
{
    if (!len)
        return dps_reject(err, -ENODATA, "%s is empty, not a dpscope recording", name);
    struct dps_record_header record;
    bool only_damaged = len >= DPS_FILE_HEADER_BYTES + DPS_RECORD_HEADER_BYTES &&
                        dps_record_header_unpack(bytes + DPS_FILE_HEADER_BYTES, &record);
    if (memcmp(bytes, DPS_MAGIC, DPS_MIN(len, DPS_MAGIC_BYTES)) != 0 && !only_damaged)
        return dps_reject(err, -EMEDIUMTYPE, "%s is not a dpscope recording%s", name,
                          guess_foreign(bytes, len));
    if (len < DPS_FILE_HEADER_BYTES)
        return dps_reject(err, -ENODATA, "%s is cut short inside its header, and holds no data",
                          name);

    /* With a bad checksum, only a version that could be a real one is believed. */
    bool intact = dps_file_header_unpack(bytes, header);
    if (header->version > DPS_FORMAT_VERSION &&
        (intact || !only_damaged || header->version <= UINT8_MAX))
        return dps_reject(err, -EPROTONOSUPPORT,
                          "%s is a recording in format version %u, newer than the version %d that "
                          "this dpscope reads (%s)",
                          name, header->version, DPS_FORMAT_VERSION,
                          intact ? "upgrade dpscope" : "or its header is damaged");
    return 0;
}

bool dps_is_recording(const char *path)
{
    struct stat st;
    if (stat(path, &st) || !S_ISREG(st.st_mode))
        return false;
    char bytes[DPS_MAGIC_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool match = fd >= 0 && read(fd, bytes, sizeof bytes) == sizeof bytes &&
                 !memcmp(bytes, DPS_MAGIC, sizeof bytes);
    dps_close(&fd);
    return match;
}
