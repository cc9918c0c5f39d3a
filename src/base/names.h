/* Lists of names or patterns that a user typed, and guesses at what a mistyped one meant. */
#pragma once

#include "base/array.h"
#include "base/slice.h"

/* Owns its strings.  All zeros is an empty list. */
typedef DPS_ARRAY(char *) dps_names;

/* These return false if memory ran out. */
bool dps_names_add(dps_names *names, const char *name);
bool dps_names_add_slice(dps_names *names, struct dps_slice name);

/* Adds the items of a list separated by commas or blanks, which may be pasted or in quotes. */
bool dps_names_split(dps_names *names, const char *list);

/* dps_names_split(), but commas and blanks between two of 'bracket' do not separate. */
bool dps_names_split_outside(dps_names *names, const char *list, char bracket);

/* The index of exactly that name, or -1. */
ptrdiff_t dps_names_index(const dps_names *names, const char *name);

/* Whether any of the shell patterns matches 'name'.  An empty list matches everything. */
bool dps_names_match(const dps_names *patterns, const char *name);

void dps_names_free(dps_names *names);

/* Start with { .typed = ... }, offer every valid name, then read 'best', which stays NULL if
 * nothing came close. */
struct dps_guess {
    const char *typed;
    const char *best;
    size_t distance;
};

void dps_guess_offer(struct dps_guess *guess, const char *name);
