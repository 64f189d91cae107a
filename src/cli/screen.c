#include "cli/screen.h"

#include "base/file.h"
#include "present/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { USUAL_ROWS = 24 };

static const char enter_sequence[] = "\033[?1049h\033[?25l";
static const char leave_sequence[] = "\033[?25h\033[?1049l";

/* Signal handlers need these. */
static struct termios original;
static volatile sig_atomic_t reads_keys, is_entered;

void ss_screen_leave(void)
{
    if (!is_entered)
        return;
    is_entered = false;
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
    ssize_t written = write(STDOUT_FILENO, leave_sequence, sizeof leave_sequence - 1);
    (void)written; /* the terminal may be gone */
}

static void leave_and_die(int signal_number)
{
    ss_screen_leave();
    raise(signal_number);
}

static void interrupt_wait(int signal_number)
{
    (void)signal_number;
}

void ss_screen_enter(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGSEGV, SIGBUS, SIGABRT};
    reads_keys = tcgetattr(STDIN_FILENO, &original) == 0;
    is_entered = true;
    for (size_t i = 0; i < SS_COUNT(fatal); i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = leave_and_die, .sa_flags = SA_RESETHAND}, NULL);
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = interrupt_wait, .sa_flags = SA_RESTART}, NULL);
    if (reads_keys) {
        struct termios keys = original;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        keys.c_cc[VSUSP] = _POSIX_VDISABLE; /* stopping would leave the shell on this screen */
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    ss_file_write_all(STDOUT_FILENO, enter_sequence, sizeof enter_sequence - 1);
}

static void append_row(ss_buffer *frame, size_t row, const char *text, size_t length)
{
    ss_buffer_printf(frame, "\033[%zu;1H\033[K", row);
    ss_buffer_append(frame, text, ss_text_prefix(text, length, ss_terminal_columns(stdout)));
}

void ss_screen_draw(const char *lines, const char *status)
{
    struct winsize size;
    size_t rows = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : USUAL_ROWS;
    ss_buffer frame = {0};
    for (size_t row = 1; row < rows; row++) {
        size_t length = strcspn(lines, "\n");
        append_row(&frame, row, lines, length);
        lines += length + (lines[length] != 0);
    }
    char last[160];
    snprintf(last, sizeof last, "%s%s", status, *lines ? "; top --once shows the rest" : "");
    append_row(&frame, rows, last, strlen(last));
    ss_file_write_all(STDOUT_FILENO, frame.bytes, frame.length);
    ss_buffer_release(&frame);
}

bool ss_screen_wait(int milliseconds)
{
    struct pollfd input = {reads_keys ? STDIN_FILENO : -1, POLLIN, 0};
    if (poll(&input, 1, milliseconds) <= 0)
        return true;
    char key;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}
