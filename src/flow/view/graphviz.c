#include "flow/view/graphviz.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/markup.h"

#define MOST_SVG_BYTES ((size_t)1 << 30)

/* Its reader gives up on a word of 16 KiB, and a character may take six bytes. */
#define LONGEST_TEXT 2000

void dps_dot_put(struct dps_buf *buf, struct dps_slice text)
{
    struct dps_buf escaped = { 0 };
    dps_markup_put(&escaped, dps_slice_take(text, LONGEST_TEXT));
    for (size_t i = 0; i < escaped.len; i++) {
        /* \N and the like would be replaced. */
        if (escaped.data[i] == '\\')
            dps_buf_putc(buf, '\\');
        dps_buf_putc(buf, escaped.data[i]);
    }
    dps_buf_puts(buf, text.len > LONGEST_TEXT ? "..." : "");
    buf->failed |= escaped.failed;
    dps_buf_free(&escaped);
}

static int run_dot(int input, int output, struct dps_error *err)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions))
        return dps_no_memory(err);
    pid_t pid = 0;
    int rc = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    rc = rc ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    rc = rc
             ?: posix_spawnp(&pid, "dot", &actions, NULL, (char *[]){ "dot", "-Tsvg", NULL },
                             environ);
    posix_spawn_file_actions_destroy(&actions);
    if (rc) {
        dps_fail(err, -rc, "cannot run dot");
        dps_error_remedy(err, "install Graphviz, or leave out --html and --svg");
        return -rc;
    }
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status ? dps_reject(err, -EIO, "dot could not lay the graph out (narrow it with -f)")
                  : 0;
}

static int draw_through(int input, int result, struct dps_slice graph, struct dps_loaded *output,
                        struct dps_error *err)
{
    int rc = input < 0 || result < 0 ? -errno : dps_write_all(input, graph.at, graph.len);
    if (rc)
        return dps_fail(err, rc, "cannot hand the graph to dot");
    lseek(input, 0, SEEK_SET);
    rc = run_dot(input, result, err);
    lseek(result, 0, SEEK_SET);
    return rc ?: dps_load_fd(output, result, "the output of dot", MOST_SVG_BYTES, err);
}

int dps_dot_draw(struct dps_slice graph, struct dps_loaded *output, struct dps_slice *svg,
                 struct dps_error *err)
{
    /* Files rather than pipes, so that neither side can wait for the other. */
    int input = memfd_create("graph", MFD_CLOEXEC), result = memfd_create("svg", MFD_CLOEXEC);
    *output = (struct dps_loaded){ 0 };
    int rc = draw_through(input, result, graph, output, err);
    dps_close(&input);
    dps_close(&result);
    if (rc)
        return rc;
    const char *start = strstr(output->text, "<svg");
    if (!start)
        return dps_reject(err, -EIO, "dot has written no SVG");
    *svg = dps_slice_span(start, output->text + output->len);
    return 0;
}
