#include "source/trace/kernel.h"

#include <fcntl.h>

#include "base/file.h"
#include "source/common/procfs.h"

/* Symbols have no sizes.  An address further on is taken to be in code that was loaded later. */
#define MAX_FUNCTION_BYTES (64 << 10)

static int compare_symbols(const void *left, const void *right)
{
    const struct dps_kernel_symbol *a = left, *b = right;
    return DPS_COMPARE(a->start, b->start) ?: strcmp(a->name, b->name);
}

/* A line is "ADDRESS TYPE NAME", and perhaps a tab and a module. */
void dps_kernel_read(struct dps_kernel *kernel)
{
    int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    bool is_there = fd >= 0 && !dps_proc_read_fd(fd, true, &kernel->text);
    dps_close(&fd);
    bool is_sorted = true;
    uint64_t previous = 0;
    for (char *line = kernel->text.data, *rest; is_there && *line;) {
        uint64_t start = strtoull(line, &rest, 16);
        line += dps_next_line(line) - line;
        if (!start || line - rest < 5 || !strchr("tTwW", rest[1]))
            continue;
        char *name = rest + 3;
        name[strcspn(name, "\t\n")] = '\0';
        if (!strcmp(name, "_stext"))
            kernel->base = start;
        struct dps_kernel_symbol symbol = { start, strcmp(name, "_etext") ? name : "" };
        is_sorted &= previous <= start;
        previous = start;
        if (!dps_array_push(&kernel->symbols, symbol)) {
            kernel->symbols.n = 0;
            return;
        }
    }
    if (!is_sorted)
        dps_array_sort(&kernel->symbols, compare_symbols);
}

const char *dps_kernel_function(const struct dps_kernel *kernel, uint64_t address, uint64_t *offset)
{
    *offset = kernel->base ? address - kernel->base : 0;
    const struct dps_kernel_symbol *best = kernel->symbols.at;
    for (size_t n = kernel->symbols.n; n > 1; n -= n / 2) {
        if (best[n / 2].start <= address)
            best += n / 2;
    }
    return kernel->symbols.n && address - best->start < MAX_FUNCTION_BYTES ? best->name : "";
}

void dps_kernel_free(struct dps_kernel *kernel)
{
    dps_buf_free(&kernel->text);
    dps_array_free(&kernel->symbols);
}
