/* Colours as style files name them, and as terminals with 256 of them number them. */
#pragma once

#include "base/slice.h"

#define DPS_NO_COLOR (-1)

/* Reads red, grey66 and the like, #rrggbb, rgb(R,G,B) or color(N).  "default" is DPS_NO_COLOR. */
bool dps_color_read(struct dps_slice text, int *color);

/* Whether 'text' is safe as a colour in a style sheet: it cannot end its declaration. */
bool dps_color_is_css(struct dps_slice text);

/* Returns the terminal colour of a hue at full saturation.  0 degrees is red. */
int dps_color_of_hue(double degrees);

/* A page has a class for each hue, so hues come in steps of this many degrees. */
#define DPS_HUE_STEP 5

/* These give an id the same colour in every run, one that is readable on light and on dark. */
int dps_color_of_id(uint64_t id);
int dps_hue_of_id(uint64_t id);
