/* UTF-8, whatever the locale is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decodes one character of a string and returns its length in bytes, or 0 if it is not UTF-8. */
size_t dps_utf8_decode(const char *text, uint32_t *code);
