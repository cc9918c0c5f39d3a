#include "compat/rocm/naming.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

#define LONGEST_PLACEHOLDER 160

/* "../bin/prog" becomes "bin_prog". */
static void put_argument(struct dps_buf *out, const char *word)
{
    word += strspn(word, ".");
    for (word += strspn(word, "/_"); *word; word++)
        dps_buf_putc(out, *word == '/' ? '_' : *word);
}

static void put_arguments(struct dps_buf *out, char **words)
{
    for (size_t i = 0; words[i]; i++) {
        dps_buf_puts(out, i ? "_" : "");
        put_argument(out, words[i]);
    }
}

static void put_time(const struct dps_naming *naming, struct dps_buf *out)
{
    char text[256];
    struct tm local;
    localtime_r(&(time_t){ naming->unix_ns / DPS_SECOND }, &local);
    dps_buf_add(out, text, strftime(text, sizeof text, naming->plan->time_format, &local));
}

/* "tag" is COMMAND's base name, "args" its arguments, "argt" both, and "argv" all of its words.
 * "arg2" is one word.  False for any other name. */
static bool put_command_part(const struct dps_naming *naming, struct dps_slice name,
                             struct dps_buf *out)
{
    if (dps_slice_index(name, "tag argt") >= 0)
        dps_buf_puts(out, basename(*naming->command));
    if (dps_slice_index(name, "argt args") >= 0)
        put_arguments(out, naming->command + 1);
    if (dps_slice_index(name, "argv") >= 0)
        put_arguments(out, naming->command);
    if (dps_slice_index(name, "tag argt args argv") >= 0)
        return true;
    if (!dps_slice_eat(&name, "arg") || !name.len || !dps_slice_only(name, "0123456789"))
        return false;

    char **word = naming->command;
    for (unsigned long index = strtoul(name.at, NULL, 10); index && *word; index--)
        word++;
    put_argument(out, *word ?: "");
    return true;
}

static bool put_hash(struct dps_naming *naming, struct dps_slice name, struct dps_buf *out)
{
    struct dps_buf part = { 0 };
    bool known = put_command_part(naming, name, &part);
    if (known)
        dps_buf_printf(out, "%08lx", crc32_z(0, (const Bytef *)dps_buf_str(&part), part.len));
    naming->hashed |= known;
    dps_buf_free(&part);
    return known;
}

/* COMMAND stands in our place among the processes of a job. */
static bool put_identity(const struct dps_naming *naming, struct dps_slice name,
                         struct dps_buf *out)
{
    const char *rank = getenv("SLURM_PROCID") ?: getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");
    if (dps_slice_is(name, "nid"))
        name = dps_slice_of(rank ? "rank" : "pid");
    if (dps_slice_is(name, "psize"))
        name = dps_slice_of("size");
    const pid_t ids[] = { naming->pid, getppid(), getpgrp(), getsid(0) };
    const char *const texts[] = {
        getenv("SLURM_JOB_ID") ?: "0",
        rank ?: "0",
        getenv("OMPI_COMM_WORLD_SIZE") ?: getenv("PMI_SIZE") ?: "1",
    };
    int id = dps_slice_index(name, "pid ppid pgid psid");
    int text = dps_slice_index(name, "job rank size");
    if (id >= 0)
        dps_buf_put_i64(out, ids[id]);
    if (text >= 0)
        dps_buf_puts(out, texts[text]);
    return id >= 0 || text >= 0;
}

/* "env{NAME}" or "cfg{KEY}". */
static bool put_lookup(const struct dps_naming *naming, struct dps_slice name, struct dps_buf *out)
{
    int which = dps_slice_index(dps_slice_cut(&name, '{'), "env cfg");
    if (which < 0 || dps_slice_last(name) != '}')
        return false;
    name.len--;
    char variable[LONGEST_PLACEHOLDER];
    snprintf(variable, sizeof variable, "%.*s", DPS_SLICE_ARGS(name));
    const char *value = which ? dps_config_value(naming->config, name) : getenv(variable);
    for (; value && *value; value++)
        dps_buf_putc(out, which && dps_is_one_of(*value, ", \t") ? '-' : *value);
    return true;
}

static bool put_placeholder(struct dps_naming *naming, struct dps_slice name, struct dps_buf *out)
{
    if (dps_slice_ends(name, "_hash"))
        return put_hash(naming, dps_slice_take(name, name.len - strlen("_hash")), out);
    if (!dps_slice_is(name, "launch_time"))
        return put_command_part(naming, name, out) || put_identity(naming, name, out) ||
               put_lookup(naming, name, out);
    put_time(naming, out);
    return true;
}

/* Returns the length of the placeholder that 'text' starts with, or 0. */
static size_t expand_one(struct dps_naming *naming, struct dps_slice text, struct dps_buf *out)
{
    static const char letters[] = "mpjrs";
    static const char *const meanings[] = { "argt_hash", "pid", "job", "rank", "size" };
    struct dps_slice rest = dps_slice_take(dps_slice_skip(text, 1), LONGEST_PLACEHOLDER);
    const char *end = dps_slice_chr(rest, *text.at == '$' ? '}' : '%');
    if (*text.at == '$')
        return end && put_lookup(naming, dps_slice_span(rest.at, end + 1), out) ? end + 1 - text.at
                                                                                : 0;
    if (*text.at != '%')
        return 0;
    size_t len_before = out->len;
    if (end && put_placeholder(naming, dps_slice_span(rest.at, end), out)) {
        /* An argument that is not there takes its separator along. */
        bool is_absent = out->len == len_before && dps_slice_eat(&rest, "arg") &&
                         dps_is_digit(dps_slice_first(rest));
        return (size_t)(end + 1 - text.at) + (is_absent ? strspn(end + 1, "-/_") : 0);
    }
    if (!dps_is_one_of(dps_slice_first(rest), letters))
        return 0;
    put_placeholder(naming, dps_slice_of(meanings[strchr(letters, *rest.at) - letters]), out);
    return 2;
}

/* 'text' is part of a string.  What is too long for a path is left for open() to refuse. */
static void expand(struct dps_naming *naming, struct dps_slice text, struct dps_buf *out)
{
    while (text.len && out->len <= PATH_MAX) {
        size_t len = expand_one(naming, text, out);
        if (!len)
            dps_buf_putc(out, *text.at);
        text = dps_slice_skip(text, len ?: 1);
    }
}

static void end_directory(struct dps_buf *path)
{
    if (path->len && dps_slice_last(dps_buf_slice(path)) != '/')
        dps_buf_putc(path, '/');
}

static void put_front(struct dps_naming *naming, struct dps_buf *path)
{
    const struct dps_plan *plan = naming->plan;
    struct dps_slice directory = dps_slice_of(plan->output_path);
    if (dps_slice_eat(&directory, "~/"))
        dps_buf_printf(path, "%s/", getenv("HOME") ?: "~");
    expand(naming, directory, path);
    end_directory(path);
    if (plan->time_output)
        put_time(naming, path);
    end_directory(path);

    struct dps_slice prefix = dps_slice_of(plan->output_prefix);
    expand(naming, prefix, path);
    if (dps_is_alnum(dps_slice_last(prefix)))
        dps_buf_putc(path, '-');
}

void dps_naming_put(struct dps_naming *naming, const char *file, struct dps_buf *path)
{
    const char *slash = strrchr(file, '/');
    if (!slash)
        put_front(naming, path);
    const char *dot = strrchr(slash ?: file, '.');
    expand(naming, dot ? dps_slice_span(file, dot) : dps_slice_of(file), path);
    if (naming->plan->use_pid)
        dps_buf_printf(path, "-%d", naming->pid);
    dps_buf_puts(path, dot ?: ".proto");
}
