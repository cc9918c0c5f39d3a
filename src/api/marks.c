#include "api/marks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "api/counters.h"
#include "metric/marks.h"
#include "render/units.h"

#define FILLING_BYTES ((size_t)256 << 10)
#define FULL_BYTES ((size_t)16 << 20)

/* Beyond FULL_BYTES there is room for the ends of regions, so that a flood does not cut those
 * around it: first with their counters, and then without. */
#define FULL_FOR_COUNTERS_BYTES ((size_t)20 << 20)
#define FULL_FOR_ENDS_BYTES ((size_t)24 << 20)

/* The most that an event takes without its counters, and that each counter adds. */
#define LONGEST_EVENT_BYTES (DPSCOPE_MAX_NAME + 192)
#define LONGEST_INCREASE_BYTES (DPSCOPE_MAX_NAME + 21)

struct dpscope_region {
    uint64_t id;
    char name[DPSCOPE_MAX_NAME + 1];
    bool is_lost; /* A recorder had no room for its beginning. */
    size_t n_values;
    uint64_t values[]; /* Of the counters, at its beginning. */
};

/* Guards the inboxes, their list, 'last_region' and 'pid'.  The list's head is also read without
 * it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dps_inbox *_Atomic inboxes;
static uint64_t last_region;
static pid_t pid;

/* Cached, since gettid() would cost more than all the rest of a mark. */
static _Thread_local pid_t tid;

void dps_inbox_open(struct dps_inbox *inbox)
{
    pthread_mutex_lock(&lock);
    pid = getpid();
    inbox->first_region = last_region + 1;
    inbox->next = inboxes;
    inboxes = inbox;
    pthread_mutex_unlock(&lock);
}

void dps_inbox_close(struct dps_inbox *inbox)
{
    pthread_mutex_lock(&lock);
    if (inboxes == inbox)
        inboxes = inbox->next;
    for (struct dps_inbox *other = inboxes; other; other = other->next) {
        if (other->next == inbox)
            other->next = inbox->next;
    }
    pthread_mutex_unlock(&lock);
}

/* 'name' may be NULL. */
static void put_loss(struct dps_buf *events, const char *name, uint64_t count)
{
    if (!count || !dps_buf_reserve(events, LONGEST_EVENT_BYTES))
        return;
    size_t start = dps_event_begin(events, DPS_EVENT_REGION_LOST, dps_now_ns());
    if (name)
        dps_event_text(events, "name", name);
    dps_event_uint(events, "count", count);
    dps_event_uint(events, "last_id", last_region);
    dps_event_end(events, start);
}

void dps_inbox_take(struct dps_inbox *inbox, struct dps_buf *events)
{
    dps_buf_clear(events);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < inbox->n_lost_names; i++)
        put_loss(&inbox->events, inbox->lost_regions[i].name, inbox->lost_regions[i].count);
    put_loss(&inbox->events, NULL, inbox->n_other_lost_regions);
    inbox->n_lost_names = inbox->n_other_lost_regions = 0;
    struct dps_buf arrived = inbox->events;
    uint64_t n_lost = inbox->n_lost;
    inbox->events = *events;
    inbox->n_lost = 0;
    pthread_mutex_unlock(&lock);
    *events = arrived;

    if (n_lost && dps_buf_reserve(events, LONGEST_EVENT_BYTES))
        dps_event_warnf(events, "lost %s marks, beginnings or ends of regions: they came too fast",
                        dps_human_exact(n_lost).text);
}

static void note_lost_region(struct dps_inbox *inbox, const char *name)
{
    for (size_t i = 0; i < DPS_LOST_NAMES; i++) {
        if (i == inbox->n_lost_names) {
            memcpy(inbox->lost_regions[i].name, name, strlen(name) + 1);
            inbox->lost_regions[inbox->n_lost_names++].count = 0;
        }
        if (!strcmp(inbox->lost_regions[i].name, name)) {
            inbox->lost_regions[i].count++;
            return;
        }
    }
    inbox->n_other_lost_regions++;
}

/* A mark, or one end of a region. */
struct notice {
    const char *type, *name;
    struct dpscope_region *region;         /* NULL for a mark. */
    const struct dps_increases *increases; /* NULL but for a region's end. */
};

/* False if there was no room. */
static bool deliver(struct dps_inbox *inbox, const struct notice *notice, int64_t time_ns)
{
    struct dps_buf *events = &inbox->events;
    const struct dps_increases *increases = notice->increases;
    size_t before = events->len;
    size_t limit = increases && !notice->region->is_lost ? FULL_FOR_ENDS_BYTES : FULL_BYTES;
    if (before >= FULL_FOR_COUNTERS_BYTES)
        increases = NULL;
    size_t longest = LONGEST_EVENT_BYTES + (increases ? increases->n : 0) * LONGEST_INCREASE_BYTES;
    /* With the room made first, there is never half an event. */
    if (before >= limit || !dps_buf_reserve(events, longest)) {
        events->failed = false;
        inbox->n_lost++;
        return false;
    }
    size_t start = dps_event_begin(events, notice->type, time_ns);
    dps_event_text(events, "name", notice->name);
    dps_event_uint(events, "pid", (uint64_t)pid);
    dps_event_uint(events, "tid", (uint64_t)tid);
    if (notice->region)
        dps_event_uint(events, "id", notice->region->id);
    if (increases)
        dps_increases_put(events, increases);
    dps_event_end(events, start);
    if (before < FILLING_BYTES && events->len >= FILLING_BYTES)
        sem_post(inbox->filling);
    return true;
}

/* The clock is read under the lock, so that the events are in order of time.  A region that begins
 * gets its id. */
static void announce(const struct notice *notice)
{
    struct dpscope_region *region = notice->region;
    bool begins = region && !notice->increases;
    tid = tid ?: gettid();
    pthread_mutex_lock(&lock);
    int64_t time_ns = dps_now_ns();
    if (begins)
        region->id = ++last_region;
    for (struct dps_inbox *inbox = inboxes; inbox; inbox = inbox->next) {
        if (region && region->id < inbox->first_region)
            continue;
        if (!deliver(inbox, notice, time_ns) && begins) {
            note_lost_region(inbox, notice->name);
            region->is_lost = true;
        }
    }
    pthread_mutex_unlock(&lock);
}

/* Does not cut a character of UTF-8 in two. */
static void copy_name(char *copy, const char *name)
{
    name = name ?: "";
    size_t len = strnlen(name, DPSCOPE_MAX_NAME);
    while (len > DPSCOPE_MAX_NAME - 3 && (name[len] & 0xc0) == 0x80)
        len--;
    memcpy(copy, name, len);
    copy[len] = '\0';
}

void dpscope_mark(const char *name)
{
    if (!inboxes)
        return;
    char copy[DPSCOPE_MAX_NAME + 1];
    copy_name(copy, name);
    announce(&(struct notice){ DPS_EVENT_MARK, copy });
}

static void lose_region(const char *name)
{
    char copy[DPSCOPE_MAX_NAME + 1];
    copy_name(copy, name);
    pthread_mutex_lock(&lock);
    last_region++;
    for (struct dps_inbox *inbox = inboxes; inbox; inbox = inbox->next) {
        inbox->n_lost++;
        note_lost_region(inbox, copy);
    }
    pthread_mutex_unlock(&lock);
}

/* At both ends of a region the counters are read without the lock, so no other thread waits. */
struct dpscope_region *dpscope_region_begin(const char *name)
{
    if (!inboxes)
        return NULL;
    size_t n_values = dps_counters_in_regions();
    struct dpscope_region *region = malloc(sizeof *region + n_values * sizeof *region->values);
    if (!region) {
        lose_region(name);
        return NULL;
    }
    copy_name(region->name, name);
    region->is_lost = false;
    region->n_values = n_values;
    dps_counters_read(region->values, n_values);
    announce(&(struct notice){ DPS_EVENT_REGION_BEGIN, region->name, region });
    return region;
}

void dpscope_region_end(struct dpscope_region *region)
{
    if (!region)
        return;
    struct dps_increases increases;
    dps_counters_compare(region->values, region->n_values, &increases);
    announce(&(struct notice){ DPS_EVENT_REGION_END, region->name, region, &increases });
    free(region);
}

/* The recorders stay with the parent. */
static void forget_inboxes(void)
{
    pthread_mutex_init(&lock, NULL);
    inboxes = NULL;
    tid = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_inboxes);
}
