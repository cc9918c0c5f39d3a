/* A spreadsheet splits a dump into cells at its commas, and a copy from there has tabs instead. */
#pragma once

#include <stddef.h>

/* Puts the commas back into the flows of cleaned text. */
void dps_restore_commas(char *text, size_t len);
