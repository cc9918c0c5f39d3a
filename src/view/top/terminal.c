#include "view/top/terminal.h"

#include <curses.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/array.h"
#include "render/text.h"

#define ESCAPE_DELAY_MS 25
#define CONTROL(letter) ((letter)&0x1f)

/* There is only one, since ncurses' functions act on a global screen. */
static struct {
    SCREEN *screen;
    FILE *keyboard;
    attr_t attributes[DPS_N_STYLES];
} terminal;

static void choose_attributes(bool color)
{
    static const struct {
        attr_t attribute;
        short foreground; /* -1 is the terminal's own. */
    } styles[DPS_N_STYLES] = {
        [DPS_PLAIN] = { A_NORMAL, -1 },
        [DPS_BOLD] = { A_BOLD, -1 },
        [DPS_DIM] = { A_DIM, -1 },
        [DPS_HEADING] = { A_BOLD | A_UNDERLINE, COLOR_CYAN },
        [DPS_SELECTED] = { A_REVERSE, -1 },
        [DPS_ACCENT] = { A_NORMAL, COLOR_CYAN },
        [DPS_GRAPH] = { A_NORMAL, COLOR_GREEN },
        [DPS_ALERT] = { A_BOLD, COLOR_RED },
    };
    color = color && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int i = 0; i < DPS_N_STYLES; i++) {
        terminal.attributes[i] = styles[i].attribute;
        if (color && styles[i].foreground >= 0 &&
            init_pair((short)i, styles[i].foreground, -1) == OK)
            terminal.attributes[i] |= COLOR_PAIR(i);
    }
}

int dps_terminal_open(bool color, struct dps_error *err)
{
    terminal.keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!terminal.keyboard) {
        int rc = dps_fail(err, -errno, "cannot read keys from the terminal");
        dps_error_remedy(err, "use --once or --json");
        return rc;
    }
    terminal.screen = newterm(NULL, stdout, terminal.keyboard);
    if (!terminal.screen || !tigetstr("cup"))
        return dps_reject(err, -ENOTTY,
                          "cannot draw on a terminal of type '%s' (set TERM=xterm, or use --once)",
                          getenv("TERM") ?: "");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_attributes(color);
    return 0;
}

void dps_terminal_close(void)
{
    if (terminal.screen) {
        endwin();
        delscreen(terminal.screen);
    }
    if (terminal.keyboard && terminal.keyboard != stdin)
        fclose(terminal.keyboard);
}

int dps_terminal_fd(void)
{
    return fileno(terminal.keyboard);
}

int dps_terminal_key(void)
{
    static const int keys[][2] = {
        { ERR, DPS_KEY_NONE },
        { KEY_UP, DPS_KEY_UP },
        { KEY_DOWN, DPS_KEY_DOWN },
        { KEY_LEFT, DPS_KEY_LEFT },
        { KEY_RIGHT, DPS_KEY_RIGHT },
        { KEY_PPAGE, DPS_KEY_PAGE_UP },
        { KEY_NPAGE, DPS_KEY_PAGE_DOWN },
        { KEY_HOME, DPS_KEY_HOME },
        { KEY_END, DPS_KEY_END },
        { KEY_BTAB, DPS_KEY_BACK_TAB },
        { KEY_ENTER, DPS_KEY_ENTER },
        { KEY_BACKSPACE, DPS_KEY_BACKSPACE },
        { CONTROL('H'), DPS_KEY_BACKSPACE },
        { KEY_F(1), '?' },
    };
    int key = getch();
    for (size_t i = 0; i < DPS_COUNT(keys); i++) {
        if (key == keys[i][0])
            return keys[i][1];
    }
    if (key == CONTROL('L'))
        clearok(stdscr, TRUE);
    /* Any key that we do not know at least draws the screen again. */
    return key > 0xff || key == CONTROL('L') ? DPS_KEY_RESIZE : key;
}

void dps_terminal_size(int *width, int *height)
{
    *width = COLS;
    *height = LINES;
}

/* The length in bytes of as much of the text as fits 'room' columns, which it reduces. */
static int fitting_bytes(const char *text, const char *end, int *room)
{
    const char *at = text;
    while (at < end) {
        uint32_t code;
        size_t len = DPS_MAX(dps_utf8_decode(at, &code), 1);
        int width = code < 0x80 ? 1 : DPS_MAX(wcwidth((wchar_t)code), 0);
        if (width > *room) {
            *room = 0;
            break;
        }
        *room -= width;
        at += len;
    }
    return (int)(at - text);
}

static void paint_line(int y, const char *at, const char *end)
{
    int first_style = at < end && *at == DPS_STYLE_MARK ? at[1] - 'A' : DPS_PLAIN;
    bool bar = first_style == DPS_SELECTED || first_style == DPS_HEADING;
    int room = COLS;
    move(y, 0);
    attrset(terminal.attributes[first_style]);
    while (at < end && room > 0) {
        const char *mark = memchr(at, DPS_STYLE_MARK, (size_t)(end - at)) ?: end;
        addnstr(at, fitting_bytes(at, mark, &room));
        if (mark == end)
            break;
        int style = mark[1] - 'A';
        /* A graph drawn in reverse would read upside down. */
        bar = bar && style != DPS_GRAPH;
        attrset(terminal.attributes[bar ? first_style : style]);
        at = mark + 2;
    }
    for (; bar && room > 0; room--)
        addch(' ');
}

void dps_terminal_paint(const struct dps_buf *screen)
{
    erase();
    struct dps_slice rest = dps_buf_slice(screen);
    for (int y = 0; rest.len && y < LINES; y++) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        paint_line(y, line.at, dps_slice_end(line));
    }
    refresh();
}

int dps_key_distance(int key, int page_height)
{
    switch (key) {
    case DPS_KEY_UP:
    case 'k':
        return -1;
    case DPS_KEY_DOWN:
    case 'j':
        return 1;
    case DPS_KEY_PAGE_UP:
        return -page_height;
    case DPS_KEY_PAGE_DOWN:
        return page_height;
    case DPS_KEY_HOME:
    case 'g':
        return -INT_MAX;
    case DPS_KEY_END:
    case 'G':
        return INT_MAX;
    default:
        return 0;
    }
}
