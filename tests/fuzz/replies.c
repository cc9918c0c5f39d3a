/* Reads the source FUZZ_SOURCE from a peer whose every reply is a piece of the input.  The linker
 * puts the functions below in the place of those that reach a socket or another program. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "fuzz.h"
#include "replies.h"
#include "source/instance.h"
#include "source/registry.h"

int __wrap_dps_peer_connect(int fd, const char *path, struct ucred *peer, struct dps_error *err);
ssize_t __wrap_send(int fd, const void *bytes, size_t len, int flags);
ssize_t __wrap_recv(int fd, void *bytes, size_t len, int flags);
int __wrap_dps_subprocess_run(char *const *argv, struct dps_slice input, struct dps_loaded *output,
                              struct dps_error *err);

static struct dps_slice script;
static dps_names made;

int __wrap_dps_peer_connect(int fd, const char *path, struct ucred *peer, struct dps_error *err)
{
    *peer = (struct ucred){ 0 };
    return strstr(path, "ovnsb_db") ? dps_fail(err, -ENOENT, "cannot connect") : 0;
}

ssize_t __wrap_send(int fd, const void *bytes, size_t len, int flags)
{
    return (ssize_t)len;
}

ssize_t __wrap_recv(int fd, void *bytes, size_t len, int flags)
{
    struct dps_slice reply = dps_slice_take(fuzz_next_reply(&script), len);
    if (reply.len)
        memcpy(bytes, reply.at, reply.len);
    return (ssize_t)reply.len;
}

int __wrap_dps_subprocess_run(char *const *argv, struct dps_slice input, struct dps_loaded *output,
                              struct dps_error *err)
{
    struct dps_slice text = input.len ? fuzz_next_reply(&script) : input;
    int fd = memfd_create("text", 0);
    REQUIRE(fd >= 0 && !dps_write_all(fd, text.at, text.len) && !lseek(fd, 0, SEEK_SET));
    int rc = dps_loaded_read(output, fd, &(struct dps_load){ argv[0], 1 << 20, err });
    close(fd);
    return rc;
}

static void remove_names(void)
{
    dps_paths_take_back(&made);
    dps_names_free(&made);
}

/* Sources look for their sockets by name, so empty directories stand in for those. */
static void make_names(void)
{
    static const char *const names[] = { "ovs-vswitchd.1.ctl/", "x/dpdk_telemetry.v2/" };
    char directory[] = "/tmp/dpscope-fuzz-XXXXXX", path[80];
    REQUIRE(mkdtemp(directory) && dps_names_add(&made, directory) && !atexit(remove_names));
    for (size_t i = 0; i < DPS_COUNT(names); i++) {
        snprintf(path, sizeof path, "%s/%s", directory, names[i]);
        REQUIRE(!dps_paths_make_parents(&made, path, &(struct dps_error){ 0 }));
    }
    REQUIRE(!setenv("OVS_RUNDIR", directory, 1) && !setenv("DPSCOPE_DPDK_DIRS", directory, 1));
}

static void read_twice(const struct dps_source_class *class, struct dps_slice input)
{
    struct dps_error err;
    struct dps_source *source;
    const struct dps_source_opts opts = { 0 };
    script = input;
    if (dps_source_open(class, &opts, &source, &err))
        return;
    for (int i = 0; i < 2; i++) {
        dps_source_read(source);
        fuzz_check_blocks(source->sample.blocks, class->n_tables);
    }
    dps_source_close(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!made.n)
        make_names();
    const struct dps_source_class *class = dps_source_named(FUZZ_SOURCE);
    for (; class; class = class->companion)
        read_twice(class, (struct dps_slice){ (const char *)data, size });
    return 0;
}
