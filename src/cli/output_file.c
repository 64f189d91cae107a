#include "cli/output_file.h"

#include <signal.h>
#include <unistd.h>

static ss_output output; /* static, so that the signal handler can remove its temporary file */

static void remove_temporary_and_die(int signal_number)
{
    if (output.temporary[0])
        unlink(output.temporary);
    raise(signal_number);
}

static void handle_signals(void)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_temporary_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < SS_COUNT(fatal); i++) {
        struct sigaction before;
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
}

ss_status ss_cli_open_output(const char *name, ss_output **out, ss_error *err)
{
    handle_signals();
    *out = &output;
    return ss_output_open(&output, name, err);
}
