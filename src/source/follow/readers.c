#include "source/follow/readers.h"

#include "base/clock.h"

#define MAX_SOUGHT 64
#define DESCRIPTORS_A_SEARCH 2000
#define DESCRIPTORS_AT_THE_END 50000

void dps_follow_readers_name(struct dps_follow_readers *readers, struct dps_socket_reader *reader)
{
    reader->process[sizeof reader->process - 1] = '\0';
    if (!reader->process[dps_title_word_len(reader->process)])
        return;
    if (reader->pid != readers->uncut.pid || strcmp(reader->process, readers->uncut.process) != 0) {
        readers->uncut = readers->cut = *reader;
        dps_program_cut_title((pid_t)reader->pid, readers->cut.process, &readers->text);
    }
    memcpy(reader->process, readers->cut.process, sizeof reader->process);
}

void dps_follow_readers_add(struct dps_follow_readers *readers,
                            const struct dps_socket_reader *reader)
{
    if (reader->socket_inode)
        readers->known[reader->socket_inode % DPS_KNOWN_READERS] = *reader;
}

static bool has_heard_of(const struct dps_follow_readers *readers, uint32_t inode)
{
    return readers->known[inode % DPS_KNOWN_READERS].socket_inode == inode;
}

const struct dps_socket_reader *dps_follow_readers_find(const struct dps_follow_readers *readers,
                                                        uint32_t inode)
{
    const struct dps_socket_reader *reader = &readers->known[inode % DPS_KNOWN_READERS];
    return inode && has_heard_of(readers, inode) && *reader->process ? reader : NULL;
}

void dps_follow_readers_seek(struct dps_follow_readers *readers, uint32_t inode, uint32_t netns)
{
    /* An entry without a process keeps the socket from being sought again. */
    if (inode && !has_heard_of(readers, inode) && readers->sought.n < MAX_SOUGHT &&
        dps_array_push(&readers->sought, (struct dps_sought_socket){ inode, netns, dps_now_ns() }))
        dps_follow_readers_add(readers, &(struct dps_socket_reader){ inode });
}

void dps_follow_readers_search(struct dps_follow_readers *readers, bool is_last)
{
    DPS_EACH (socket, &readers->sought) {
        if (!dps_follow_readers_find(readers, socket->inode))
            dps_socket_owners_want(&readers->owners, socket->inode, socket->netns, socket->since_ns,
                                   true, (struct dps_wanted_socket){ &socket->owner, &socket->fd });
    }
    bool is_done = dps_socket_owners_search(
        &readers->owners, dps_now_ns(), is_last ? DESCRIPTORS_AT_THE_END : DESCRIPTORS_A_SEARCH);

    size_t n_left = 0;
    DPS_EACH (socket, &readers->sought) {
        if (socket->owner) {
            struct dps_socket_reader reader = { socket->inode, (uint32_t)socket->owner->pid };
            memcpy(reader.process, socket->owner->name,
                   strnlen(socket->owner->name, sizeof reader.process - 1));
            dps_follow_readers_add(readers, &reader);
            dps_owner_unref(socket->owner);
        } else if (!is_done) {
            readers->sought.at[n_left++] = *socket;
        }
    }
    readers->sought.n = n_left;
}

void dps_follow_readers_free(struct dps_follow_readers *readers)
{
    dps_array_free(&readers->sought);
    dps_socket_owners_free(&readers->owners);
    dps_buf_free(&readers->text);
}
