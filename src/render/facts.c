#include "render/facts.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "render/json.h"

void dps_facts_say(struct dps_facts *facts, const char *separator, const char *format, ...)
{
    if (facts->words.len)
        dps_buf_puts(&facts->words, separator);
    va_list arguments;
    va_start(arguments, format);
    dps_buf_vprintf(&facts->words, format, arguments);
    va_end(arguments);
}

bool dps_facts_key(struct dps_facts *facts, const char *key)
{
    if (dps_slice_index(dps_slice_of(key), dps_buf_str(&facts->keys)) >= 0)
        return false;
    dps_buf_printf(&facts->keys, "%s ", key);
    if (!facts->json.len)
        dps_json_open(&facts->json, NULL, '{');
    return true;
}

void dps_facts_text(struct dps_facts *facts, const char *key, const char *text)
{
    if (text && *text && dps_facts_key(facts, key))
        dps_json_string(&facts->json, key, text);
}

void dps_facts_number(struct dps_facts *facts, const char *key, double number)
{
    if (isfinite(number) && dps_facts_key(facts, key))
        dps_json_double(&facts->json, key, number);
}

void dps_facts_digits(struct dps_facts *facts, const char *key, const char *digits)
{
    char *end = NULL;
    double number = digits && *digits ? strtod(digits, &end) : NAN;
    dps_facts_number(facts, key, end && !*end ? number : NAN);
}

void dps_facts_texts(struct dps_facts *facts, const char *key, const char *const *texts, size_t n)
{
    if (n && dps_facts_key(facts, key))
        dps_json_strings(&facts->json, key, texts, n);
}

void dps_facts_put_json(struct dps_buf *out, const char *key, const struct dps_facts *facts)
{
    dps_json_open(out, key, '{');
    if (facts->json.len && !facts->json.failed)
        dps_buf_add(out, facts->json.data + 1, facts->json.len - 1);
    if (facts->words.len)
        dps_json_string(out, "text", dps_facts_words(facts));
    dps_json_close(out, '}');
}

void dps_facts_copy(struct dps_facts *facts, const struct dps_facts *other)
{
    dps_buf_append(&facts->words, &other->words);
    dps_buf_append(&facts->json, &other->json);
    dps_buf_append(&facts->keys, &other->keys);
}

void dps_facts_clear(struct dps_facts *facts)
{
    dps_buf_clear(&facts->words);
    dps_buf_clear(&facts->json);
    dps_buf_clear(&facts->keys);
}

void dps_facts_free(struct dps_facts *facts)
{
    dps_buf_free(&facts->words);
    dps_buf_free(&facts->json);
    dps_buf_free(&facts->keys);
}
