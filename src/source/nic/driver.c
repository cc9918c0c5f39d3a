#include "source/nic/driver.h"

#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "metric/driver_counters.h"
#include "source/nic/metrics.h"

/* The kernel writes as many items as the driver has at that moment, whatever size we state.  So
 * each reply gets far more address space than it needs, followed by pages that fault. */
#define REPLY_BYTES ((size_t)4 << 20)
#define GUARD_BYTES ((size_t)64 << 10)
#define SPACE_BYTES (2 * (REPLY_BYTES + GUARD_BYTES))

char *dps_ethtool_space_map(void)
{
    char *space = mmap(NULL, SPACE_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return NULL;
    madvise(space, SPACE_BYTES, MADV_NOHUGEPAGE);
    if (!mprotect(space + REPLY_BYTES, GUARD_BYTES, PROT_NONE) &&
        !mprotect(space + SPACE_BYTES - GUARD_BYTES, GUARD_BYTES, PROT_NONE))
        return space;
    munmap(space, SPACE_BYTES);
    return NULL;
}

void dps_ethtool_space_unmap(char *space)
{
    if (space)
        munmap(space, SPACE_BYTES);
}

static int ask(const struct dps_driver_query *query, void *command)
{
    struct ifreq request = { .ifr_data = command };
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", query->interface);
    return ioctl(query->socket, SIOCETHTOOL, &request) ? -errno : 0;
}

void dps_driver_identify(struct dps_driver *driver, const struct dps_driver_query *query)
{
    if (driver->is_identified)
        return;
    struct ethtool_drvinfo reply = { .cmd = ETHTOOL_GDRVINFO };
    /* ENODEV says that the link has just been renamed, and the next tick will know its name. */
    driver->is_identified = ask(query, &reply) != -ENODEV;
    memcpy(driver->name, reply.driver, sizeof driver->name - 1);
    memcpy(driver->version, reply.version, sizeof driver->version - 1);
}

/* Some drivers list a name twice; a label must tell the two apart. */
static void name_counter(const struct ethtool_gstrings *names, size_t index, char *name,
                         size_t size)
{
    const char *all = (const char *)names->data;
    const char *own = all + index * ETH_GSTRING_LEN;
    unsigned n_before = 0;
    for (const char *other = all; other != own; other += ETH_GSTRING_LEN)
        n_before += !strncmp(other, own, ETH_GSTRING_LEN);

    int indent = 0;
    while (indent < ETH_GSTRING_LEN && own[indent] == ' ')
        indent++;
    int len = snprintf(name, size, "%.*s", ETH_GSTRING_LEN - indent, own + indent);
    if (n_before)
        snprintf(name + len, size - (size_t)len, "#%u", n_before + 1);
}

/* Takes the row called 'name' out of 'old'.  Counters keep their order, so look near 'hint'. */
static struct dps_row *take_row(struct dps_driver *old, const char *name, size_t *hint)
{
    for (size_t i = 0; i < old->rows.n; i++, ++*hint) {
        struct dps_row **slot = &old->rows.at[*hint % old->rows.n];
        struct dps_row *row = *slot;
        if (row && !strcmp(dps_row_label(row, DPS_NIC_COUNTER), name)) {
            *slot = NULL;
            return row;
        }
    }
    return NULL;
}

static struct dps_row *add_row(const struct dps_driver *driver,
                               const struct dps_driver_query *query, const char *name)
{
    struct dps_row *row = dps_block_add_under(query->block, query->link, &name);
    if (row) {
        row->born_ns = driver->link_id ? 0 : query->link->born_ns;
        const struct dps_driver_counter *known =
            dps_driver_counter_find(dps_driver_named(driver->name), name);
        row->flags = known && known->cause ? DPS_ROW_ALERT : 0;
    }
    return row;
}

/* The set of counters changes with the number of queues, and when XDP is attached. */
static int rebuild_rows(struct dps_driver *driver, const struct dps_driver_query *query,
                        size_t n_counters)
{
    struct ethtool_gstrings *names = (void *)(query->space + REPLY_BYTES + GUARD_BYTES);
    *names = (struct ethtool_gstrings){ .cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS };
    int rc = ask(query, names);
    if (rc || names->len != n_counters)
        return rc ? rc : -EAGAIN;

    __typeof__(driver->rows) fresh = { 0 };
    if (!dps_array_reserve(&fresh, n_counters))
        return -ENOMEM;
    for (size_t i = 0, hint = 0; i < n_counters && !rc; i++) {
        char name[ETH_GSTRING_LEN + 16];
        name_counter(names, i, name, sizeof name);
        struct dps_row *row = take_row(driver, name, &hint) ?: add_row(driver, query, name);
        fresh.at[fresh.n++] = row;
        rc = row ? 0 : -ENOMEM;
    }
    dps_driver_retire(driver, query->block);
    driver->rows = fresh;
    driver->link_id = query->link->id;
    if (rc)
        dps_driver_retire(driver, query->block);
    return rc;
}

static void set_values(struct dps_driver *driver, struct dps_block *block,
                       const struct ethtool_stats *stats)
{
    for (size_t i = 0; stats->n_stats == driver->rows.n && i < driver->rows.n; i++)
        dps_values_set(dps_block_values(block, driver->rows.at[i]), 0, stats->data[i]);
}

int dps_driver_read(struct dps_driver *driver, const struct dps_driver_query *query)
{
    struct ethtool_stats *stats = (void *)query->space;
    *stats = (struct ethtool_stats){ .cmd = ETHTOOL_GSTATS };
    int rc = ask(query, stats);
    if (rc)
        return rc;

    /* After a rename the old series end with the values that the new ones start from. */
    if (!query->link || query->link->id != driver->link_id) {
        set_values(driver, query->block, stats);
        dps_driver_retire(driver, query->block);
    }
    if (query->link && stats->n_stats != driver->rows.n)
        rc = rebuild_rows(driver, query, stats->n_stats);
    if (!rc)
        set_values(driver, query->block, stats);
    return rc;
}

void dps_driver_retire(struct dps_driver *driver, struct dps_block *block)
{
    for (size_t i = 0; i < driver->rows.n; i++)
        dps_block_retire(block, driver->rows.at[i]);
    dps_array_free(&driver->rows);
    driver->link_id = 0;
}
