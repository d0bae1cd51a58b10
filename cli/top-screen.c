/* Lays a list out in lines of a given width. No text in it can act on the terminal. */
#include "cli/top.h"

#include <wchar.h>

#define WIDE_TERMINAL 110
#define FLEXIBLE_LEAST 8
#define FLEXIBLE_MOST 40
#define NUMBER_SIZE 32

#define PLAIN "\033[m"
#define BOLD "\033[1m"
#define REVERSE "\033[7m"
#define RED "\033[1;31m"
#define CYAN "\033[36m"

#define KEYS "Enter open  Esc back  n nodes  j jobs  t threads  < > sort  r reverse  q quit"

struct line {
    struct buf *out;
    int room; /* in cells of the terminal */
};

static void put_spaces(struct line *line, int count)
{
    count = MAX(0, MIN(count, line->room));
    buf_printf(line->out, "%*s", count, "");
    line->room -= count;
}

/* Takes whole characters for at most `width` cells, and gives how many they fill. */
static int put_characters(struct buf *out, const char **text, int width)
{
    int used = 0;

    while (**text) {
        wchar_t character;
        size_t size = mbrtowc(&character, *text, strlen(*text), &(mbstate_t){0});
        int cells = size > MB_CUR_MAX ? -1 : wcwidth(character);

        if (used + abs(cells) > width)
            break;
        if (out)
            buf_put(out, cells < 0 ? "?" : *text, cells < 0 ? 1 : size);
        used += abs(cells);
        *text += size > MB_CUR_MAX ? 1 : size;
    }
    return used;
}

/* Fills exactly `width` cells. A text that is cut ends in '+'. */
static void put_cell(struct line *line, const char *text, int width, bool right)
{
    char printable[4 * ERROR_TEXT_SIZE];
    const char *at = text_printable(printable, sizeof(printable), text), *rest = at;
    int end, used;

    width = MIN(width, line->room);
    end = line->room - width;
    if (width <= 0)
        return;
    used = put_characters(NULL, &rest, width);
    put_spaces(line, right && !*rest ? width - used : 0);
    line->room -= put_characters(line->out, &at, *rest ? width - 1 : width);
    if (*rest) {
        buf_put_u8(line->out, '+');
        line->room--;
    }
    put_spaces(line, line->room - end);
}

static const char *format_number(char text[NUMBER_SIZE], double value, enum top_format format)
{
    static const char prefixes[] = "KMGTPE";
    long long seconds = llround(MIN(value, 1e12));
    int power = -1;

    for (; format == TOP_BYTES && value >= 999.5 && prefixes[power + 1]; power++)
        value /= 1024;
    if (power >= 0)
        snprintf(text, NUMBER_SIZE, "%.*f%c", value < 99.95, value, prefixes[power]);
    else if (format == TOP_DURATION)
        snprintf(text, NUMBER_SIZE, "%lld:%02lld:%02lld", seconds / 3600, seconds / 60 % 60,
                 seconds % 60);
    else
        snprintf(text, NUMBER_SIZE, "%.*f", format == TOP_TENTHS && value < 999.95, value);
    return text;
}

bool top_column_shown(const struct top_column *column, int width)
{
    return !column->spare || width >= WIDE_TERMINAL;
}

static int flexible_width(const struct top_column *columns, int width)
{
    int left = width + 1, count = 0;

    for (const struct top_column *column = columns; column->key; column++) {
        if (top_column_shown(column, width)) {
            left -= column->width + 1;
            count += column->width == 0;
        }
    }
    return MAX(FLEXIBLE_LEAST, MIN(left / MAX(count, 1), FLEXIBLE_MOST));
}

static const char *cell_text(char text[NUMBER_SIZE], const struct top_list *list,
                             const struct top_column *column, const json_t *row)
{
    const json_t *value = json_object_get(row, column->key);
    bool descending = (column->format != TOP_TEXT && column->format != TOP_WHOLE) != list->reversed;

    if (!row) {
        snprintf(text, NUMBER_SIZE, "%s%s", column->heading,
                 column != list->sort ? ""
                 : descending         ? "v"
                                      : "^");
        return text;
    }
    if (json_is_number(value))
        return format_number(text, json_number_value(value), column->format);
    return json_string_length(value) > 0 ? json_string_value(value) : "-";
}

/* The headings, if `row` is NULL. */
static void put_row(struct buf *out, const struct top_list *list, const json_t *row, int width)
{
    const struct top_column *columns = top_kinds[list->level].columns;
    int flexible = flexible_width(columns, width);
    struct line line = {out, width};

    for (const struct top_column *column = columns; column->key; column++) {
        char text[NUMBER_SIZE];

        if (!top_column_shown(column, width))
            continue;
        put_cell(&line, cell_text(text, list, column, row),
                 column->width ? column->width : flexible, column->format != TOP_TEXT);
        put_spaces(&line, 1);
    }
    put_spaces(&line, line.room);
}

static void put_text(struct buf *out, const char *text, int width)
{
    put_cell(&(struct line){out, width}, text, width, false);
}

static const char *style_of(const struct top_list *list, const json_t *row)
{
    const char *plain = getenv("NO_COLOR");

    if (plain && plain[0])
        return "";
    if (list->level == TOP_NODES && !text_equal(json_text_at(row, "state"), "ok"))
        return RED;
    return text_equal(json_text_at(row, "kind"), "kthread") ? CYAN : "";
}

static void start_line(struct buf *screen, int number, const char *style)
{
    buf_printf(screen, "\033[%d;1H" PLAIN "%s", number + 1, style);
}

void top_draw(struct buf *screen, struct top_list *list, int width, int height, const char *trouble)
{
    size_t room = (size_t)MAX(height - TOP_FRAME_LINES, 1), count = json_array_size(list->rows);

    list->first = MIN(list->first, MIN(list->chosen, count > room ? count - room : 0));
    if (list->chosen >= list->first + room)
        list->first = list->chosen + 1 - room;

    start_line(screen, 0, BOLD);
    put_text(screen, list->title, width);
    start_line(screen, 1, REVERSE BOLD);
    put_row(screen, list, NULL, width);
    for (size_t i = 0; i < room; i++) {
        const json_t *row = json_array_get(list->rows, list->first + i);

        start_line(screen, 2 + (int)i, row && list->first + i == list->chosen ? REVERSE : "");
        if (row) {
            buf_printf(screen, "%s", style_of(list, row));
            put_row(screen, list, row, width);
        } else {
            put_text(screen, i == 0 && list->rows ? top_kinds[list->level].advice : "", width);
        }
    }
    start_line(screen, 2 + (int)room, trouble ? RED : "");
    put_text(screen, trouble ? trouble : KEYS, width);
}

static void end_line(struct buf *text)
{
    while (text->size > 0 && text->data[text->size - 1] == ' ')
        text->size--;
    buf_put_u8(text, '\n');
}

void top_print(struct buf *text, const struct top_list *list, int width)
{
    const json_t *row;
    size_t i;

    put_text(text, list->title, width);
    end_line(text);
    put_row(text, list, NULL, width);
    end_line(text);
    json_array_foreach (list->rows, i, row) {
        put_row(text, list, row, width);
        end_line(text);
    }
}
