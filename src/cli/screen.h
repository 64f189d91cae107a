/* screen.h - takes over the terminal on stdout, and gives it back on every way out but SIGKILL. */
#ifndef SS_CLI_SCREEN_H
#define SS_CLI_SCREEN_H

#include <stdbool.h>

void ss_screen_enter(void);
void ss_screen_leave(void);
/* Shows as much of the lines as fits, with `status` on the last row. */
void ss_screen_draw(const char *lines, const char *status);
/* Returns early for a key or a change of size. False when the user has asked to leave, or the terminal has gone. */
bool ss_screen_wait(int milliseconds);

#endif
