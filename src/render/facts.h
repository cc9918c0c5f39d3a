/* What is known of one side of a finding, its place or its owner: in words for people, and as the
 * members of a JSON object for scripts.  docs/findings.md lists the keys. */
#pragma once

#include "base/buf.h"

/* All zeros is empty. */
struct dps_facts {
    struct dps_buf words; /* Plain text, without a full stop.  The printers escape it. */
    struct dps_buf json;  /* The object, without its closing brace. */
    struct dps_buf keys;  /* The keys in it, each followed by a blank. */
};

/* Appends to the words.  'separator' goes first, unless the words are empty. */
void dps_facts_say(struct dps_facts *facts, const char *separator, const char *format, ...)
    DPS_PRINTF(3, 4);

/* These add a member.  What is unknown adds nothing: NULL, an empty text or list, or NaN.  A key
 * keeps the first value that it gets. */
void dps_facts_text(struct dps_facts *facts, const char *key, const char *text);
void dps_facts_number(struct dps_facts *facts, const char *key, double number);
void dps_facts_texts(struct dps_facts *facts, const char *key, const char *const *texts, size_t n);

/* Like dps_facts_number(), for a label that holds a number, such as a port or a pid. */
void dps_facts_digits(struct dps_facts *facts, const char *key, const char *digits);

/* Whether the key has no value yet.  If so, the caller must write that member to 'json', with
 * render/json.h. */
bool dps_facts_key(struct dps_facts *facts, const char *key);

/* The words as a terminated text. */
static inline const char *dps_facts_words(const struct dps_facts *facts)
{
    return facts->words.len && !facts->words.failed ? facts->words.data : "";
}

/* Appends the members as an object, with the words as its member "text". */
void dps_facts_put_json(struct dps_buf *out, const char *key, const struct dps_facts *facts);

/* 'facts' must be empty. */
void dps_facts_copy(struct dps_facts *facts, const struct dps_facts *other);

void dps_facts_clear(struct dps_facts *facts);
void dps_facts_free(struct dps_facts *facts);
