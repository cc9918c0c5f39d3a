#include "ovs/flow/style/color.h"

#include <math.h>

#include "base/array.h"
#include "ovs/flow/parse/number.h"

#define FIRST_OF_CUBE 16
#define LAST_OF_CUBE 231

/* xterm's names, by number.  Where it has a name twice, "-" is the one that style files do not
 * mean. */
static const char names[] =
    "black red green yellow blue magenta cyan white bright_black bright_red bright_green "
    "bright_yellow bright_blue bright_magenta bright_cyan bright_white grey0 navy_blue dark_blue "
    "- blue3 blue1 dark_green - - deep_sky_blue4 dodger_blue3 dodger_blue2 green4 spring_green4 "
    "turquoise4 - deep_sky_blue3 dodger_blue1 - - dark_cyan light_sea_green deep_sky_blue2 "
    "deep_sky_blue1 green3 spring_green3 - cyan3 dark_turquoise turquoise2 green1 spring_green2 "
    "spring_green1 medium_spring_green cyan2 cyan1 - - - purple4 purple3 blue_violet - grey37 "
    "medium_purple4 - slate_blue3 royal_blue1 chartreuse4 - pale_turquoise4 steel_blue "
    "steel_blue3 cornflower_blue - dark_sea_green4 - cadet_blue sky_blue3 - chartreuse3 - "
    "sea_green3 aquamarine3 medium_turquoise steel_blue1 - sea_green2 - sea_green1 - "
    "dark_slate_grey2 dark_red - - dark_magenta - - orange4 light_pink4 plum4 - medium_purple3 "
    "slate_blue1 - wheat4 grey53 light_slate_grey medium_purple light_slate_blue yellow4 - "
    "dark_sea_green - light_sky_blue3 sky_blue2 chartreuse2 - pale_green3 - dark_slate_grey3 "
    "sky_blue1 chartreuse1 - light_green - aquamarine1 dark_slate_grey1 - deep_pink4 "
    "medium_violet_red - dark_violet purple - - - medium_orchid3 medium_orchid - dark_goldenrod - "
    "rosy_brown grey63 medium_purple2 medium_purple1 - dark_khaki navajo_white3 grey69 "
    "light_steel_blue3 light_steel_blue - dark_olive_green3 dark_sea_green3 - light_cyan3 "
    "light_sky_blue1 green_yellow dark_olive_green2 pale_green1 dark_sea_green2 - pale_turquoise1 "
    "red3 - deep_pink3 - magenta3 - dark_orange3 indian_red hot_pink3 hot_pink2 orchid - orange3 "
    "light_salmon3 light_pink3 pink3 plum3 violet gold3 light_goldenrod3 tan misty_rose3 thistle3 "
    "plum2 yellow3 khaki3 - light_yellow3 grey84 light_steel_blue1 yellow2 - dark_olive_green1 "
    "dark_sea_green1 honeydew2 light_cyan1 red1 deep_pink2 - deep_pink1 magenta2 magenta1 "
    "orange_red1 - indian_red1 - hot_pink medium_orchid1 dark_orange salmon1 light_coral "
    "pale_violet_red1 orchid2 orchid1 orange1 sandy_brown light_salmon1 light_pink1 pink1 plum1 "
    "gold1 - light_goldenrod2 navajo_white1 misty_rose1 thistle1 yellow1 light_goldenrod1 khaki1 "
    "wheat1 cornsilk1 grey100 grey3 grey7 grey11 grey15 grey19 grey23 grey27 grey30 grey35 grey39 "
    "grey42 grey46 grey50 grey54 grey58 grey62 grey66 grey70 grey74 grey78 grey82 grey85 grey89 "
    "grey93";

/* rint() rounds halves to the even side, as Python's round() does for ovs-flowviz. */
static int cube_step(int level)
{
    return (int)rint(level < 95 ? level / 95.0 : 1 + (level - 95) / 40.0);
}

static int from_rgb(int red, int green, int blue)
{
    double high = DPS_MAX(red, DPS_MAX(green, blue)) / 255.0;
    double low = DPS_MIN(red, DPS_MIN(green, blue)) / 255.0;
    double lightness = (high + low) / 2;
    if (high > low && (high - low) / (lightness <= 0.5 ? high + low : 2 - high - low) >= 0.15)
        return FIRST_OF_CUBE + 36 * cube_step(red) + 6 * cube_step(green) + cube_step(blue);
    int grey = (int)rint(lightness * 25);
    return !grey ? FIRST_OF_CUBE : LAST_OF_CUBE + grey % 25;
}

static bool read_bytes(struct dps_slice text, size_t n_bytes, int *bytes)
{
    if (dps_slice_last(text) != ')')
        return false;
    text.len--;
    for (size_t i = 0; i < n_bytes; i++) {
        uint64_t number;
        if (!dps_read_u64(dps_slice_trim(dps_slice_cut(&text, ',')), &number) || number > UINT8_MAX)
            return false;
        bytes[i] = (int)number;
    }
    return !text.len;
}

static bool read_hex(struct dps_slice text, int *color)
{
    char digits[] = "0xrrggbb";
    uint64_t rgb;
    if (text.len != 3 && text.len != 6)
        return false;
    for (size_t i = 0; i < 6; i++)
        digits[2 + i] = text.at[i * text.len / 6];
    if (!dps_read_u64(dps_slice_of(digits), &rgb))
        return false;
    *color = from_rgb((int)(rgb >> 16), (uint8_t)(rgb >> 8), (uint8_t)rgb);
    return true;
}

static bool read_name(struct dps_slice text, int *color)
{
    char name[32] = { 0 };
    if (text.len < 2 || text.len >= sizeof name)
        return false;
    char *gray = strcasestr(memcpy(name, text.at, text.len), "gray");
    if (gray)
        gray[2] = 'e';
    *color = dps_slice_index(dps_slice_of(name), names);
    return *color >= 0 || !strcasecmp(name, "default");
}

bool dps_color_read(struct dps_slice text, int *color)
{
    int rgb[3];
    if (dps_slice_eat(&text, "#"))
        return read_hex(text, color);
    if (dps_slice_eat(&text, "color("))
        return read_bytes(text, 1, color);
    if (!dps_slice_eat(&text, "rgb("))
        return read_name(text, color);
    if (!read_bytes(text, 3, rgb))
        return false;
    *color = from_rgb(rgb[0], rgb[1], rgb[2]);
    return true;
}

bool dps_color_is_css(struct dps_slice text)
{
    int depth = 0;
    for (size_t i = 0; i < text.len && depth >= 0; i++) {
        if (!dps_is_alnum(text.at[i]) && !dps_is_one_of(text.at[i], "#(),.%/- "))
            return false;
        depth += (text.at[i] == '(') - (text.at[i] == ')');
    }
    return text.len && !depth;
}

static int hue_level(double degrees, double offset)
{
    double sextant = fmod(degrees / 60 + offset, 6);
    return (int)(255 * (1 - DPS_CLAMP(DPS_MIN(sextant, 4 - sextant), 0, 1)));
}

int dps_color_of_hue(double degrees)
{
    return from_rgb(hue_level(degrees, 5), hue_level(degrees, 3), hue_level(degrees, 1));
}

/* Neighbouring ids, as recirculation has them, land far apart. */
static unsigned scatter(uint64_t id, unsigned n_places)
{
    return (unsigned)(((id + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32) * n_places >> 32);
}

int dps_color_of_id(uint64_t id)
{
    static const uint8_t middling[] = {
        160, 166, 172, 136, 142, 106, 70,  34,  35,  36,  37,  38,
        32,  33,  69,  63,  99,  135, 129, 164, 170, 162, 168, 167
    };
    return middling[scatter(id, DPS_COUNT(middling))];
}

int dps_hue_of_id(uint64_t id)
{
    return (int)scatter(id, 360) / DPS_HUE_STEP * DPS_HUE_STEP;
}
