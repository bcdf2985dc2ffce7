/* claims top */
#include "apps/claims/command.h"
#include "apps/claims/report.h"
#include "apps/claims/text.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const short COLOURS[] = {COLOR_CYAN,    COLOR_YELLOW, COLOR_GREEN,
                                COLOR_MAGENTA, COLOR_BLUE,   COLOR_RED};
enum { COLOUR_COUNT = sizeof COLOURS / sizeof *COLOURS };

struct screen {
    struct page page; /* first, so that put_on_screen() can find the rest */
    int first_line, line;
    unsigned column;
};

static attr_t attributes_of(unsigned ink)
{
    return ink == INK_PLAIN ? A_NORMAL : ink == INK_FAINT ? A_DIM : A_BOLD;
}

static short colour_of(unsigned ink)
{
    return (short)(ink < INK_PROCESS ? 0 : 1 + (ink - INK_PROCESS) % COLOUR_COUNT);
}

static void put_on_screen(struct page *page, unsigned ink, const char *text)
{
    struct screen *screen = (struct screen *)page;
    int row = screen->line - screen->first_line;
    if (strcmp(text, "\n") == 0) {
        screen->line++;
        screen->column = 0;
    } else if (row >= 0 && row < LINES - 1 && screen->column < page->width) {
        attr_set(attributes_of(ink), colour_of(ink), NULL);
        mvaddnstr(row, (int)screen->column, text,
                  (int)text_fitting(text, page->width - screen->column));
        screen->column += text_columns(text);
    }
}

static void draw(struct screen *screen, const struct survey *survey)
{
    screen->page.width = (unsigned)COLS;
    screen->line = 0;
    erase();
    report_survey(&screen->page, survey);
    attr_set(A_DIM, 0, NULL);
    mvaddnstr(LINES - 1, 0, screen->line < LINES ? "q quits" : "q quits; the arrow keys scroll",
              COLS - 1);
}

/* Moves by `lines`, as far as there is something to show. True if it moved. */
static bool scroll_by(struct screen *screen, int lines)
{
    int before = screen->first_line, last = screen->line - (LINES - 1);
    screen->first_line = before + lines < last ? before + lines : last;
    if (screen->first_line < 0)
        screen->first_line = 0;
    return screen->first_line != before;
}

static int lines_for(int key)
{
    switch (key) {
    case KEY_DOWN:
        return 1;
    case KEY_UP:
        return -1;
    case KEY_NPAGE:
        return LINES - 2;
    case KEY_PPAGE:
        return 2 - LINES;
    default:
        return 0;
    }
}

static void watch(int interval_ms)
{
    struct screen screen = {.page.put = put_on_screen};
    struct survey survey = {0};
    timeout(interval_ms);
    /* A terminal that has hung up fails each getch() at once, and is no terminal any more. */
    for (int key = ERR; key != 'q' && key != 'Q' && isatty(STDIN_FILENO); key = getch()) {
        /* A failure is shown as the page, and the next survey tries again. */
        (void)survey_take(&survey);
        scroll_by(&screen, lines_for(key));
        draw(&screen, &survey);
        if (scroll_by(&screen, 0))
            draw(&screen, &survey);
        /* An observer that stayed would keep a manager that nobody uses from exiting. */
        survey_hang_up(&survey);
    }
    survey_finish(&survey);
}

static void set_up_screen(void)
{
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    if (!has_colors() || start_color() == ERR)
        return;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int i = 0; i < COLOUR_COUNT; i++)
        init_pair((short)(i + 1), COLOURS[i], background);
}

static int run_top(int argc, char **argv)
{
    static const struct option options[] = {
        {"interval", required_argument, NULL, 'i'}, HELP_OPTION, {0}};
    double interval = 0.5;
    while (command_option(&top_command, argc, argv, "i:", options) == 'i') {
        char *end;
        interval = strtod(optarg, &end);
        if (*end || !(interval >= 0.01 && interval <= 3600))
            return command_misuse(&top_command, "'%s' is not a time from 0.01 to 3600 seconds",
                                  optarg);
    }
    if (optind < argc)
        return command_misuse(&top_command, "'%s' was not expected", argv[optind]);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return command_failure("top needs a terminal; 'claims status' prints the same once");

    text_use_utf8();
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        return command_failure("TERM names no terminal that ncurses knows");
    set_up_screen();
    watch((int)(interval * 1000));
    endwin();
    delscreen(terminal);
    return EXIT_SUCCESS;
}

const struct command top_command = {
    .name = "top",
    .arguments = "[--interval SECONDS]",
    .summary = "Show who holds which core, live",
    .details = "The arrow and page keys scroll, and q quits. It starts no manager.\n\n"
               "  -i, --interval SECONDS   the time between updates (0.5)\n",
    .run = run_top,
};
