#include "base/names.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/ascii_punct.h"

#define SEPARATORS ", \t\r\n"
#define LONGEST_GUESS 63

bool dps_names_add_slice(dps_names *names, struct dps_slice name)
{
    char *copy = strndup(name.at, name.len);
    if (copy && dps_array_push(names, copy))
        return true;
    free(copy);
    return false;
}

bool dps_names_add(dps_names *names, const char *name)
{
    return dps_names_add_slice(names, dps_slice_of(name));
}

bool dps_names_split_outside(dps_names *names, const char *list, char bracket)
{
    char *copy = strdup(list);
    if (!copy)
        return false;
    struct dps_slice rest = dps_ascii_punct_unquote(dps_ascii_punct_value(copy));
    bool ok = true;
    while (ok && rest.len) {
        size_t len = 0;
        for (bool inside = false; len < rest.len && (inside || !strchr(SEPARATORS, rest.at[len]));
             len++)
            inside ^= rest.at[len] == bracket;
        struct dps_slice item = dps_ascii_punct_unquote(dps_slice_take(rest, len));
        ok = !item.len || dps_names_add_slice(names, item);
        rest = dps_slice_skip(rest, len + 1);
    }
    free(copy);
    return ok;
}

bool dps_names_split(dps_names *names, const char *list)
{
    return dps_names_split_outside(names, list, '\0');
}

ptrdiff_t dps_names_index(const dps_names *names, const char *name)
{
    for (size_t i = 0; i < names->n; i++) {
        if (!strcmp(names->at[i], name))
            return (ptrdiff_t)i;
    }
    return -1;
}

bool dps_names_match(const dps_names *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->n; i++) {
        if (!strcmp(patterns->at[i], name) || !fnmatch(patterns->at[i], name, 0))
            return true;
    }
    return patterns->n == 0;
}

void dps_names_free(dps_names *names)
{
    for (size_t i = 0; i < names->n; i++)
        free(names->at[i]);
    dps_array_free(names);
}

static size_t edit_distance(const char *a, const char *b, size_t b_len)
{
    size_t row[LONGEST_GUESS + 1];
    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_len; j++) {
            bool same = tolower((unsigned char)*a) == tolower((unsigned char)b[j - 1]);
            size_t replaced = diagonal + !same;
            diagonal = row[j];
            row[j] = DPS_MIN(replaced, DPS_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_len];
}

void dps_guess_offer(struct dps_guess *guess, const char *name)
{
    size_t len = strlen(guess->typed);
    if (len > LONGEST_GUESS)
        return;
    bool contained = len >= 3 && strstr(name, guess->typed);
    size_t distance = edit_distance(name, guess->typed, len);
    bool close = contained || distance <= (len + 2) / 3;
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = name;
        guess->distance = distance;
    }
}
