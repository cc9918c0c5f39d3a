#include "source/trace/kallsyms.h"

#include <fcntl.h>

#include "base/file.h"
#include "source/common/procfs.h"

/* Symbols have no sizes.  An address further than this from its symbol is taken to be in code that
 * was loaded after we read them. */
#define MAX_FUNCTION_BYTES (64 << 10)

static int compare_symbols(const void *left, const void *right)
{
    const struct dps_kernel_symbol *a = left, *b = right;
    return DPS_COMPARE(a->start, b->start) ?: strcmp(a->name, b->name);
}

/* A line is "ADDRESS TYPE NAME", and perhaps a tab and a module. */
void dps_kallsyms_read(struct dps_kallsyms *kallsyms)
{
    int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    bool is_there = fd >= 0 && !dps_proc_read_fd(fd, true, &kallsyms->text);
    dps_close(&fd);
    bool is_sorted = true;
    uint64_t previous = 0;
    for (char *line = kallsyms->text.data, *rest; is_there && *line;) {
        uint64_t start = strtoull(line, &rest, 16);
        line += dps_next_line(line) - line;
        if (!start || line - rest < 5 || !strchr("tTwW", rest[1]))
            continue;
        char *name = rest + 3;
        name[strcspn(name, "\t\n")] = '\0';
        if (!strcmp(name, "_stext"))
            kallsyms->base = start;
        struct dps_kernel_symbol symbol = { start, strcmp(name, "_etext") ? name : "" };
        is_sorted &= previous <= start;
        previous = start;
        if (!dps_array_push(&kallsyms->symbols, symbol)) {
            kallsyms->symbols.n = 0;
            return;
        }
    }
    if (!is_sorted)
        dps_array_sort(&kallsyms->symbols, compare_symbols);
}

const char *dps_kallsyms_function(const struct dps_kallsyms *kallsyms, uint64_t address,
                                  uint64_t *offset)
{
    *offset = kallsyms->base ? address - kallsyms->base : 0;
    const struct dps_kernel_symbol *best = kallsyms->symbols.at;
    for (size_t n = kallsyms->symbols.n; n > 1; n -= n / 2) {
        if (best[n / 2].start <= address)
            best += n / 2;
    }
    return kallsyms->symbols.n && address - best->start < MAX_FUNCTION_BYTES ? best->name : "";
}

void dps_kallsyms_free(struct dps_kallsyms *kallsyms)
{
    dps_buf_free(&kallsyms->text);
    dps_array_free(&kallsyms->symbols);
}
