#include "source/common/program.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "source/common/procfs.h"

/* Leaves 'exe' empty without the right to trace the process. */
static void read_exe(pid_t pid, char exe[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t len = readlink(link, exe, PATH_MAX - 1);
    exe[len < 0 ? 0 : len] = '\0';
}

/* An exec names a process after the start of its file's name.  A title can be the source of a name
 * too, so the word must look like a path: a long one without a slash may be anything. */
static bool is_path_of(const char *word, const char *name)
{
    return !strncmp(basename(word), name, DPS_PROCESS_NAME_LEN) && !strpbrk(word, ":=") &&
           (strchr(word, '/') || !strcmp(word, name));
}

/* For a script the kernel runs "INTERPRETER [OPTION] SCRIPT ...", under the script's name. */
static const char *find_script(const struct dps_buf *words, const char *name)
{
    const char *word = words->data, *end = words->data + words->len;
    for (int i = 0; i < 2 && (word += strlen(word) + 1) < end; i++) {
        if (is_path_of(word, name))
            return word;
    }
    return NULL;
}

/* Changes 'words', and may return a part of it. */
static const char *choose_path(struct dps_buf *words, const char *name, const char *exe)
{
    char *first = words->data, *blank = strpbrk(first, " \t\n");
    if (blank) {
        *blank = '\0';
        return *exe ? exe : is_path_of(first, name) ? first : name;
    }
    if (is_path_of(first, name))
        return first;
    return find_script(words, name) ?: *exe ? exe : name;
}

void dps_program_path(pid_t pid, const char *name, bool reads_exe, struct dps_buf *path)
{
    char exe[PATH_MAX] = "";
    if (reads_exe)
        read_exe(pid, exe);
    struct dps_buf words = { 0 };
    dps_buf_clear(path);
    if (!dps_proc_read_of(pid, "cmdline", &words) && words.len)
        dps_buf_puts(path, choose_path(&words, name, exe));
    dps_buf_free(&words);
}

size_t dps_title_word_len(const char *title)
{
    size_t len = strcspn(title, " \t\n:=");
    return len + (title[len] == ':');
}

void dps_program_cut_title(pid_t pid, char *name, struct dps_buf *text)
{
    size_t len = dps_title_word_len(name);
    if (!name[len])
        return;
    /* The title may have changed since the name was read, or have gone with the process. */
    bool has_title = !dps_proc_read_of(pid, "cmdline", text) && text->len;
    if (has_title && strncmp(text->data, name, len + 1) != 0)
        return;
    char exe[PATH_MAX];
    read_exe(pid, exe);
    if (strncmp(basename(exe), name, DPS_PROCESS_NAME_LEN) != 0)
        name[len] = '\0';
}
