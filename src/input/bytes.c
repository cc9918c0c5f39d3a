#include "input/bytes.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/parallel.h"
#include "render/units.h"

#define READ_BYTES ((size_t)1 << 20)
#define LEAST_SHARE_BYTES ((size_t)4 << 20)

/* From this size on, huge pages save more in faults than they waste in memory. */
#define HUGE_BYTES ((size_t)16 << 20)

int dps_load_refuse_size(const struct dps_load *load)
{
    return dps_reject(load->err, -EFBIG, "%s is larger than the limit of %s", load->name,
                      dps_human_bytes((double)load->limit).text);
}

/* Growing a mapping copies nothing, and its untouched pages cost nothing. */
int dps_loaded_reserve(struct dps_loaded *to, size_t extra, const struct dps_load *load)
{
    if (to->len > load->limit)
        return dps_load_refuse_size(load);
    size_t needed = to->len + extra + DPS_LOAD_PADDING;
    if (to->text && needed <= to->mapped)
        return 0;
    size_t size = DPS_MAX(needed, to->mapped + to->mapped / 2);
    char *text = to->text
                     ? mremap(to->text, to->mapped, size, MREMAP_MAYMOVE)
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (text == MAP_FAILED)
        return dps_no_memory(load->err);
    if (size >= HUGE_BYTES)
        madvise(text, size, MADV_HUGEPAGE);
    to->text = text;
    to->mapped = size;
    return 0;
}

struct parallel_read {
    int fd;
    off_t offset;
    char *text;
    size_t len, n_workers;
    atomic_bool failed;
};

static void read_share(void *arg, size_t worker)
{
    struct parallel_read *job = arg;
    size_t end = dps_share_start(job->len, worker + 1, job->n_workers);
    for (size_t at = dps_share_start(job->len, worker, job->n_workers); at < end;) {
        ssize_t n = pread(job->fd, job->text + at, end - at, job->offset + (off_t)at);
        if (n <= 0) {
            job->failed = true;
            return;
        }
        at += (size_t)n;
    }
}

/* Fresh pages and the copy are the kernel's work, and several cores can share it.  If this fails,
 * plain reading starts from the same place and finds out why. */
static void read_in_parallel(int fd, size_t size, struct dps_loaded *to)
{
    size_t n_workers = dps_count_workers(size, LEAST_SHARE_BYTES);
    off_t offset = n_workers > 1 ? lseek(fd, 0, SEEK_CUR) : -1;
    if (offset < 0 || (size_t)offset >= size)
        return;
    struct parallel_read job = { .fd = fd,
                                 .offset = offset,
                                 .text = to->text + to->len,
                                 .len = size - (size_t)offset,
                                 .n_workers = n_workers };
    dps_parallel(n_workers, read_share, &job);
    if (!job.failed && lseek(fd, (off_t)size, SEEK_SET) >= 0)
        to->len += job.len;
    else
        memset(job.text, 0, job.len);
}

int dps_loaded_read_head(struct dps_loaded *to, int fd, size_t len, bool *has_ended,
                         const struct dps_load *load)
{
    int rc = 0;
    while (!*has_ended && to->len < len && !(rc = dps_loaded_reserve(to, READ_BYTES, load))) {
        ssize_t n = read(fd, to->text + to->len, DPS_MIN(len - to->len, READ_BYTES));
        if (n < 0 && errno != EINTR)
            return dps_fail(load->err, -errno, "cannot read %s", load->name);
        to->len += n > 0 ? (size_t)n : 0;
        *has_ended = !n;
    }
    return rc;
}

int dps_loaded_read_rest(struct dps_loaded *to, int fd, const struct dps_load *load)
{
    struct stat st;
    size_t expected = !fstat(fd, &st) && S_ISREG(st.st_mode) ? (size_t)st.st_size : 0;
    if (expected > load->limit)
        return dps_load_refuse_size(load);
    int rc = dps_loaded_reserve(to, expected + READ_BYTES, load);
    if (rc)
        return rc;
    read_in_parallel(fd, expected, to);
    return dps_loaded_read_head(to, fd, SIZE_MAX, &(bool){ false }, load);
}

int dps_loaded_read(struct dps_loaded *to, int fd, const struct dps_load *load)
{
    *to = (struct dps_loaded){ 0 };
    return dps_loaded_read_rest(to, fd, load);
}

int dps_loaded_copy(struct dps_loaded *to, struct dps_slice bytes, const struct dps_load *load)
{
    *to = (struct dps_loaded){ 0 };
    int rc = dps_loaded_reserve(to, bytes.len, load);
    if (!rc)
        memcpy(to->text, bytes.at, to->len = bytes.len);
    return rc;
}

void dps_loaded_free(struct dps_loaded *loaded)
{
    if (loaded->text)
        munmap(loaded->text, loaded->mapped);
    *loaded = (struct dps_loaded){ 0 };
}
