#include "base/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* The kernel reads no more of a script's first line. */
#define SHEBANG_BYTES 256

static int check_program(const char *path)
{
    struct stat st;
    if (stat(path, &st))
        return errno == EACCES ? -EACCES : -ENOENT;
    return S_ISREG(st.st_mode) && !access(path, X_OK) ? 0 : -EACCES;
}

int dps_command_find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_program(path) : -ENOENT;
    int outcome = -ENOENT;
    for (const char *dir = getenv("PATH") ?: "/bin:/usr/bin"; *name && outcome; dir++) {
        int len = (int)strcspn(dir, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", len, dir, len ? "/" : "", name);
        int rc = check_program(path);
        /* A directory on the path that we may not search says nothing about the name. */
        if (!rc || (rc == -EACCES && !access(path, F_OK)))
            outcome = rc;
        dir += len;
        if (!*dir)
            break;
    }
    return outcome;
}

bool dps_command_find_interpreter(char path[PATH_MAX])
{
    char line[SHEBANG_BYTES + 1] = { 0 };
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_script = fd >= 0 && read(fd, line, SHEBANG_BYTES) > 0 && !strncmp(line, "#!", 2);
    dps_close(&fd);
    if (!is_script)
        return false;
    line[strcspn(line, "\n")] = '\0';
    char *rest, *word = strtok_r(line + 2, " \t", &rest);
    if (word && !strcmp(basename(word), "env")) {
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && (*word == '-' || strchr(word, '=')));
    }
    return word && !dps_command_find(word, path);
}
