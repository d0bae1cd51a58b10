/* The terminal's modes, signals and keys. */
#include "cli/top-terminal.h"

#include "base/limits.h"
#include "base/text.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The other screen, no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"
#define ESCAPE '\033'
#define DELETE 0x7f

/* Signal handlers need these, and a process has one terminal. */
static struct termios before, during;
static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP};

static bool switch_to(const struct termios *modes, const char *sequence)
{
    return tcsetattr(STDIN_FILENO, TCSANOW, modes) == 0 &&
           write(STDOUT_FILENO, sequence, strlen(sequence)) >= 0;
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER}, NULL);
}

/* Lets the signal do what it would have. Only a stop returns from that. */
static void step_aside(int number)
{
    int saved = errno;

    switch_to(&before, LEAVE);
    handle(number, SIG_DFL);
    raise(number);
    handle(number, step_aside);
    switch_to(&during, ENTER);
    errno = saved;
}

static void end_the_wait(int number UNUSED)
{
}

bool terminal_usable(void)
{
    const char *type = getenv("TERM");

    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !(type && text_equal(type, "dumb"));
}

void terminal_size(int *width, int *height)
{
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *width = size.ws_col ? size.ws_col : 80;
    *height = size.ws_row ? size.ws_row : 24;
}

int terminal_open(struct error *err)
{
    if (tcgetattr(STDIN_FILENO, &before) < 0)
        return error_system(err, errno, "cannot read the terminal's modes");
    during = before;
    during.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    during.c_cc[VMIN] = 1;
    during.c_cc[VTIME] = 0;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        handle(endings[i], step_aside);
    handle(SIGWINCH, end_the_wait);
    return switch_to(&during, ENTER) ? 0 : error_system(err, errno, "cannot set the terminal up");
}

void terminal_close(void)
{
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        handle(endings[i], SIG_DFL);
    switch_to(&before, LEAVE);
}

static int next_byte(int64_t timeout)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    unsigned char byte;
    ssize_t size;

    if (poll(&input, 1, (int)(MIN(MAX(timeout, 0), DAY) / MSEC) + 1) <= 0)
        return KEY_NONE;
    size = read(STDIN_FILENO, &byte, 1);
    if (size < 0 && errno == EINTR)
        return KEY_NONE;
    return size == 1 ? byte : KEY_CLOSED;
}

/* What follows ESC [ or ESC O: parameters, then a letter or a tilde. */
static int key_of_sequence(void)
{
    static const struct {
        char letter, digit;
        int key;
    } keys[] = {
        {'A', 0, KEY_UP},      {'B', 0, KEY_DOWN},      {'C', 0, KEY_RIGHT}, {'D', 0, KEY_LEFT},
        {'H', '1', KEY_HOME},  {'F', '4', KEY_END},     {0, '7', KEY_HOME},  {0, '8', KEY_END},
        {0, '5', KEY_PAGE_UP}, {0, '6', KEY_PAGE_DOWN},
    };
    int first = next_byte(TOP_ESCAPE_WAIT), last = first, length = 1;

    for (; last < '@'; length++)
        last = next_byte(TOP_ESCAPE_WAIT);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (last == '~' ? length == 2 && first == keys[i].digit : last == keys[i].letter)
            return keys[i].key;
    }
    return KEY_NONE;
}

int terminal_key(int64_t timeout)
{
    int byte = next_byte(timeout);

    if (byte == DELETE || byte == '\b')
        return KEY_BACK;
    if (byte != ESCAPE)
        return byte;
    byte = next_byte(TOP_ESCAPE_WAIT);
    return byte == '[' || byte == 'O' ? key_of_sequence() : KEY_BACK;
}
