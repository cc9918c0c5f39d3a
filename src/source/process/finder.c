#include "source/process/finder.h"

#include "base/clock.h"
#include "base/file.h"
#include "source/process/stat.h"

/* A little under a second, so that sampling once a second makes a round every time. */
#define ROUND_INTERVAL_NS (950 * DPS_MS)

/* A last pid that stands still may have come full circle, or be a sandbox's invention. */
#define LONGEST_WITHOUT_LISTING_NS (10 * DPS_SECOND)

#define MAX_PROBES 4096
#define RECHECKS_PER_ROUND 64

void dps_finder_close(struct dps_finder *finder)
{
    if (finder->proc) {
        closedir(finder->proc);
        dps_close(&finder->loadavg.fd);
    }
    dps_buf_free(&finder->text);
    dps_array_free(&finder->known);
    dps_array_free(&finder->listing);
}

/* 0 if the kernel does not say, which leaves us with the listings. */
static pid_t read_last_pid(struct dps_finder *finder)
{
    struct dps_error ignored;
    if (dps_proc_read(&finder->loadavg, &finder->text, &ignored))
        return 0;
    const char *at = strrchr(finder->text.data, ' ');
    uint64_t pid;
    return at && dps_scan_u64(&at, &pid) ? (pid_t)pid : 0;
}

/* Whether 'pid' was handed out after 'from', up to 'to'; pids wrap around. */
static bool between(pid_t pid, pid_t from, pid_t to)
{
    return from <= to ? pid > from && pid <= to : pid > from || pid <= to;
}

/* Only a process that has run can have called exec, and its clock tells that cheaply.  On a busy
 * host the budget makes the rest wait for their turn. */
static void recheck(struct dps_finder *finder)
{
    size_t n = finder->known.n;
    size_t first = 0;
    while (first < n && finder->known.at[first].pid < finder->next_recheck)
        first++;

    int budget = RECHECKS_PER_ROUND;
    for (size_t i = 0; i < n && budget; i++) {
        struct dps_known_pid *known = &finder->known.at[(first + i) % n];
        if (known->settled)
            continue;
        int64_t cpu_ns = dps_process_cpu_ns(known->pid);
        if (cpu_ns != known->cpu_ns && cpu_ns >= 0)
            budget -= finder->examine(finder->context, known->pid) != DPS_FOLLOWED;
        known->cpu_ns = cpu_ns;
        finder->next_recheck = known->pid + 1;
    }
}

static int list_all(struct dps_finder *finder, pid_t last_pid, struct dps_error *err)
{
    rewinddir(finder->proc);
    finder->listing.n = 0;
    size_t index = 0;
    for (pid_t pid; (pid = dps_proc_next_number(finder->proc)) >= 0;) {
        while (index < finder->known.n && finder->known.at[index].pid < pid)
            index++;
        struct dps_known_pid entry;
        if (index < finder->known.n && finder->known.at[index].pid == pid &&
            !between(pid, finder->listed_last_pid, last_pid)) {
            entry = finder->known.at[index];
        } else {
            entry = (struct dps_known_pid){ pid, .cpu_ns = dps_process_cpu_ns(pid) };
            entry.settled = finder->examine(finder->context, pid) == DPS_NEVER;
        }
        if (!dps_array_push(&finder->listing, entry))
            return dps_no_memory(err);
    }

    __typeof__(finder->known) spare = finder->known;
    finder->known = finder->listing;
    finder->listing = spare;
    finder->listed_last_pid = last_pid;
    finder->next_listing_ns = dps_now_ns() + LONGEST_WITHOUT_LISTING_NS;
    return 0;
}

int dps_finder_poll(struct dps_finder *finder, struct dps_error *err)
{
    if (!finder->proc) {
        if (!(finder->proc = opendir("/proc")))
            return dps_fail(err, -errno, "cannot open /proc");
        finder->loadavg = DPS_PROC_FILE("/proc/loadavg");
    }
    pid_t last_pid = read_last_pid(finder);
    if (!finder->next_listing_ns)
        finder->last_pids[0] = finder->last_pids[1] = last_pid;

    /* Going back two ticks gives a second look at processes seen between fork and exec. */
    pid_t from = finder->last_pids[1];
    int64_t now_ns = dps_now_ns();
    bool is_round = now_ns >= finder->next_round_ns;
    bool has_new_pids = last_pid != finder->listed_last_pid || !last_pid;
    int rc = 0;
    if (now_ns >= finder->next_listing_ns || (is_round && has_new_pids) || last_pid < from ||
        last_pid - from > MAX_PROBES) {
        rc = list_all(finder, last_pid, err);
    } else {
        for (pid_t pid = from + 1; pid <= last_pid; pid++) {
            if (dps_process_cpu_ns(pid) >= 0)
                finder->examine(finder->context, pid);
        }
    }
    if (is_round) {
        finder->next_round_ns = now_ns + ROUND_INTERVAL_NS;
        if (finder->watch_exec)
            recheck(finder);
    }
    finder->last_pids[1] = finder->last_pids[0];
    finder->last_pids[0] = last_pid;
    return rc;
}
