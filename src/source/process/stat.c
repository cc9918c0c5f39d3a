#include "source/process/stat.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/common/procfs.h"

/* Fields, numbered as in proc(5). */
enum {
    STATE = 3,
    PPID = 4,
    FLAGS = 9,
    MINFLT = 10,
    MAJFLT = 12,
    CUTIME = 16,
    CSTIME = 17,
    NUM_THREADS = 20,
    STARTTIME = 22,
    EXIT_SIGNAL = 38,
    ARG_START = 48,
    ARG_END = 49,
};

#define PF_KTHREAD 0x00200000

bool dps_process_stat_parse(const char *text, struct dps_process_stat *stat)
{
    /* The name may hold anything, brackets and newlines too. */
    const char *name = strchr(text, '(');
    const char *at = strrchr(text, ')');
    if (!name || !at || at < name || at[1] != ' ' || !at[2])
        return false;
    size_t name_len = DPS_MIN((size_t)(at - name - 1), sizeof stat->name - 1);
    memcpy(stat->name, name + 1, name_len);
    stat->name[name_len] = '\0';
    char state = at[2];
    stat->thread = false;
    at += 3;

    uint64_t fields[ARG_END + 1] = { 0 };
    size_t n = STATE + 1;
    for (; n <= ARG_END && *at == ' '; n++) {
        bool negative = at[1] == '-';
        if (n == EXIT_SIGNAL)
            stat->thread = negative;
        at += 1 + negative;
        if (!dps_scan_u64(&at, &fields[n]))
            break;
    }
    stat->parent = (pid_t)fields[PPID];
    stat->kernel_thread = fields[FLAGS] & PF_KTHREAD;
    stat->minor_faults = fields[MINFLT];
    stat->major_faults = fields[MAJFLT];
    stat->children_ticks = fields[CUTIME] + fields[CSTIME];
    stat->n_threads = fields[NUM_THREADS];
    stat->start_ticks = fields[STARTTIME];
    stat->image = fields[ARG_START] + (fields[ARG_END] << 16);
    /* The main thread may have left while the others go on. */
    stat->exited = (state == 'Z' || state == 'X') && stat->n_threads <= 1;

    /* A worker's name ends with whatever it last worked on. */
    if (stat->kernel_thread && !strncmp(stat->name, "kworker/", 8) && stat->name[8] != 'R')
        stat->name[strcspn(stat->name, "+-")] = '\0';
    return n > STARTTIME;
}

bool dps_process_stat_read(pid_t pid, struct dps_buf *text, struct dps_process_stat *stat)
{
    return !dps_proc_read_of(pid, "stat", text) && dps_process_stat_parse(text->data, stat);
}

void dps_process_cmdline(pid_t pid, struct dps_buf *text)
{
    if (dps_proc_read_of(pid, "cmdline", text))
        dps_buf_clear(text);
    while (text->len && !text->data[text->len - 1])
        text->len--;
    for (size_t i = 0; i < text->len; i++) {
        if (!text->data[i])
            text->data[i] = ' ';
    }
}

int64_t dps_process_cpu_ns(pid_t pid)
{
    /* What clock_getcpuclockid() computes, without the system call by which it checks the pid. */
    return dps_clock_ns((clockid_t)(~(unsigned)pid << 3 | 2));
}
