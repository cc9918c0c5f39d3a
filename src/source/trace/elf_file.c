#include "source/trace/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/array.h"
#include "base/buf.h"
#include "base/safe_open.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Limits the checksum: anyone can make a huge sparse file, and we would have to read it all. */
#define MOST_CRC_BYTES ((off_t)4 << 30)

struct debug_file_search {
    const unsigned char *id;
    ssize_t id_len;
    GElf_Word crc;
    struct dps_buf path;
    struct dps_elf *found;
};

int dps_open_regular(int at, const char *path)
{
    struct dps_error ignored;
    int fd = dps_safe_open_regular(at, path, &ignored);
    return fd == -EINVAL ? -ENOEXEC : fd;
}

int dps_open_executed(const char *path)
{
    int pinned = open(path, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return -errno;
    char own[48];
    snprintf(own, sizeof own, "/proc/thread-self/fd/%d", pinned);
    int fd = dps_open_regular(AT_FDCWD, own);
    close(pinned);
    return fd;
}

Elf_Scn *dps_elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr found;
        const char *text =
            gelf_getshdr(section, &found) ? elf_strptr(elf, names, found.sh_name) : NULL;
        if (!text || strcmp(text, name) != 0 || found.sh_type == SHT_NOBITS)
            continue;
        if (header)
            *header = found;
        return section;
    }
    return NULL;
}

static uLong crc_of(int fd)
{
    unsigned char block[1 << 16];
    uLong crc = 0;
    for (ssize_t n; (n = read(fd, block, sizeof block)) > 0;)
        crc = crc32(crc, block, (uInt)n);
    return crc;
}

static bool belongs(const struct debug_file_search *search, int fd, Elf *elf)
{
    if (!dps_elf_section(elf, ".symtab", NULL))
        return false;
    struct stat st;
    if (search->id_len <= 0)
        return !fstat(fd, &st) && st.st_size <= MOST_CRC_BYTES && crc_of(fd) == search->crc;
    const void *id;
    return dwelf_elf_gnu_build_id(elf, &id) == search->id_len &&
           !memcmp(id, search->id, (size_t)search->id_len);
}

static bool try_path(struct debug_file_search *search)
{
    int fd = dps_open_regular(AT_FDCWD, dps_buf_str(&search->path));
    dps_buf_clear(&search->path);
    if (fd < 0)
        return false;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (belongs(search, fd, elf)) {
        *search->found = (struct dps_elf){ fd, elf };
        return true;
    }
    elf_end(elf);
    close(fd);
    return false;
}

static bool try_build_id(struct debug_file_search *search)
{
    dps_buf_puts(&search->path, DEBUG_ROOT "/.build-id/");
    for (ssize_t i = 0; i < search->id_len; i++)
        dps_buf_printf(&search->path, i ? "%02x" : "%02x/", search->id[i]);
    dps_buf_puts(&search->path, ".debug");
    return try_path(search);
}

static void try_link(struct debug_file_search *search, const char *path, const char *link)
{
    static const char *const places[][2] = { { "", "" }, { "", ".debug/" }, { DEBUG_ROOT, "" } };
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash && i < DPS_COUNT(places); i++) {
        dps_buf_printf(&search->path, "%s%.*s/%s%s", places[i][0], (int)(slash - path), path,
                       places[i][1], link);
        if (try_path(search))
            return;
    }
}

void dps_debug_file_find(Elf *elf, const char *path, struct dps_elf *found)
{
    struct debug_file_search search = { .found = found };
    const void *id = NULL;
    search.id_len = dwelf_elf_gnu_build_id(elf, &id);
    search.id = id;
    const char *link = dwelf_elf_gnu_debuglink(elf, &search.crc);
    if (!(search.id_len > 0 && try_build_id(&search)) && link && !strchr(link, '/'))
        try_link(&search, path, link);
    dps_buf_free(&search.path);
}
