/* An option, as a row of a table that says how its text is stored in a struct.  Commands and
 * sources have such tables; cli/options.h parses command lines with them. */
#pragma once

#include "base/error.h"
#include "base/names.h"

/* Stores 'value', which is NULL for a flag, in 'field'. */
typedef int dps_option_setter(void *field, const char *value, struct dps_error *err);

struct dps_option {
    char letter; /* May be 0. */
    const char *name;
    const char *value; /* What help calls it; NULL for a flag. */
    dps_option_setter *set;
    size_t offset;    /* Of the field in the struct. */
    const char *help; /* NULL if that of another option names it. */

    /* May be NULL.  The value if the next word is not one.  A setter returns -ERANGE for a word
     * that is meant as the value, but will not do. */
    const char *implied;
    bool takes_numbers; /* Numbers that follow are values too, as in -p $(pidof nginx). */
    bool is_common;     /* Shown even by a help that has no room for the whole table. */

    /* These are for the options of sources. */
    bool is_list;         /* The field is a dps_names, which is freed with the struct. */
    bool is_internal;     /* A command may set it, but the user cannot. */
    const char *input;    /* If it names a file to read: what that is, such as "a certificate". */
    const char *variable; /* The environment variable that names the file otherwise. */
};

dps_option_setter dps_set_flag;         /* bool */
dps_option_setter dps_set_text;         /* const char *, which borrows the value */
dps_option_setter dps_set_text_or_none; /* const char *; scripts pass an empty one for NULL */
dps_option_setter dps_add_text;         /* dps_names */
dps_option_setter dps_add_list;         /* dps_names, from a list with commas */
