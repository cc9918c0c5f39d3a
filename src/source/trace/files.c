#include "source/trace/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* Files that nothing maps any more are kept for the next process, up to this many. */
#define MAX_IDLE_FILES 128

/* The dynamic linker's first instructions have no call frame information. */
#define START_BYTES 64

#define FILE_CHANGED "it was deleted or changed before it could be read"

static int64_t modified_ns(const struct stat *st)
{
    return st->st_mtim.tv_sec * DPS_SECOND + st->st_mtim.tv_nsec;
}

/* Whether the file's contents were overwritten since we opened it. */
static bool has_changed(const struct dps_trace_file *file)
{
    struct stat now;
    return file->fd >= 0 && (fstat(file->fd, &now) || now.st_size != file->opened.st_size ||
                             modified_ns(&now) != modified_ns(&file->opened));
}

/* Whether 'fd' is the file that the process mapped, unchanged.  The device is not compared: btrfs
 * and overlayfs give stat() a different one than they give perf. */
static bool is_mapped_file(int fd, const struct dps_mapped *mapped, struct stat *st)
{
    if (fstat(fd, st) || st->st_ino != mapped->id.inode)
        return false;
    /* A new file often gets the inode number of one that was just deleted. */
    long generation = 0;
    if (mapped->id.generation && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
        (uint32_t)generation != (uint32_t)mapped->id.generation)
        return false;
    int64_t written_ns = modified_ns(st) - dps_clock_offsets().wall_ns;
    return written_ns <= mapped->time_ns || written_ns > dps_now_ns();
}

enum file_lookup {
    BY_PATH,
    BELOW_ITS_ROOT,
    AS_ITS_PROGRAM,
    AS_ITS_MAPPING,
    N_LOOKUPS
};

/* The path alone is not enough: the process may be in a container, or the file may be deleted. */
static int open_mapped(const struct dps_mapped *mapped, enum file_lookup lookup)
{
    if (lookup == BY_PATH)
        return dps_open_regular(AT_FDCWD, mapped->path);
    char path[80];
    if (lookup == AS_ITS_MAPPING)
        snprintf(path, sizeof path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapped->pid,
                 mapped->start, mapped->end);
    else
        snprintf(path, sizeof path, "/proc/%u/%s", mapped->pid,
                 lookup == AS_ITS_PROGRAM ? "exe" : "root");
    if (lookup != BELOW_ITS_ROOT)
        return dps_open_executed(path);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = root < 0 ? -errno : dps_open_regular(root, mapped->path + strspn(mapped->path, "/"));
    dps_close(&root);
    return fd;
}

static void open_file(struct dps_trace_file *file, const struct dps_mapped *mapped)
{
    file->error = FILE_CHANGED;
    for (enum file_lookup lookup = BY_PATH; lookup < N_LOOKUPS; lookup++) {
        int fd = open_mapped(mapped, lookup);
        if (lookup == BY_PATH && fd < 0 && fd != -ENOENT)
            file->error = strerror(-fd);
        if (fd >= 0 && is_mapped_file(fd, mapped, &file->opened)) {
            file->fd = fd;
            file->error = NULL;
            return;
        }
        dps_close(&fd);
    }
}

static void free_file(struct dps_trace_file *file)
{
    DPS_EACH (location, &file->locations)
        free(location->frame);
    dps_map_free(&file->locations);
    if (file->image)
        dps_image_close(file->image);
    else
        dps_close(&file->fd);
    free(file->path);
    free(file);
}

static void forget_idle(dps_files *files)
{
    size_t n_idle = 0, n_kept = 0;
    DPS_EACH (file, files)
        n_idle += !(*file)->n_users;
    for (size_t i = 0; i < files->n; i++) {
        if (n_idle > MAX_IDLE_FILES && !files->at[i]->n_users) {
            free_file(files->at[i]);
            n_idle--;
        } else {
            files->at[n_kept++] = files->at[i];
        }
    }
    files->n = n_kept;
}

struct dps_trace_file *dps_files_get(dps_files *files, const struct dps_mapped *mapped)
{
    for (size_t i = files->n; i--;) {
        struct dps_trace_file *file = files->at[i];
        if (memcmp(&file->id, &mapped->id, sizeof file->id) != 0 ||
            strcmp(file->path, mapped->path) != 0)
            continue;
        if (!file->id.inode || (file->fd >= 0 && !has_changed(file)))
            return file;
        break;
    }
    forget_idle(files);

    struct dps_trace_file *file = malloc(sizeof *file);
    if (!file)
        return NULL;
    *file = (struct dps_trace_file){ strdup(mapped->path), mapped->id, .fd = -1 };
    if (!file->path || !dps_array_push(files, file)) {
        free_file(file);
        return NULL;
    }
    if (file->id.inode)
        open_file(file, mapped);
    return file;
}

void dps_files_free(dps_files *files)
{
    DPS_EACH (file, files)
        free_file(*file);
    dps_array_free(files);
}

static void read_file(struct dps_trace_file *file)
{
    struct dps_error ignored;
    file->is_read = true;
    if (has_changed(file))
        file->error = FILE_CHANGED;
    else if (!strcmp(file->path, "[vdso]"))
        file->image = dps_image_of_vdso();
    else if (file->fd >= 0 && dps_image_open(file->fd, file->path, &file->image, &ignored))
        file->fd = -1; /* JIT compilers map files that are not ELF. */
    file->is_missing = file->error;
}

static struct dps_code_location describe(struct dps_trace_file *file, uint64_t address)
{
    struct dps_symbol *symbol = dps_image_function(file->image, address);
    Dwarf_Frame *frame = dps_image_frame(file->image, address);
    return (struct dps_code_location){
        .function = symbol ? dps_symbol_name(symbol) : "",
        .frame = frame,
        .is_start = address - file->image->header.e_entry < START_BYTES && !frame &&
                    !strncmp(basename(file->path), "ld", 2),
    };
}

struct dps_code_location dps_file_locate(struct dps_trace_file *file, uint64_t offset)
{
    if (!file->is_read)
        read_file(file);
    uint64_t address;
    const struct dps_code_location *location = NULL;
    if (file->image && dps_image_address(file->image, offset, &address))
        location = dps_map_add(&file->locations, DPS_BYTES_OF(offset), describe(file, address));
    return location ? *location : (struct dps_code_location){ .function = "" };
}
