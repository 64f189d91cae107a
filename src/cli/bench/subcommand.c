#include "cli/bench/subcommand.h"

#include "cli/answer.h"
#include "cli/output_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void ss_words_add(ss_words *words, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        text = NULL;
    va_end(values);
    char **word = text ? ss_vec_add(&words->list) : NULL;
    if (word)
        *word = ss_arena_strdup(&words->arena, text);
    words->failed |= !word || !*word;
    free(text);
}

static int run_into_file(ss_arguments *arguments, const char *path)
{
    ss_error err;
    ss_output *output;
    ss_status opened = ss_cli_open_output(path, &output, &err);
    if (opened != SS_OK)
        return ss_cli_exit_status(opened, &err);
    fflush(stdout);
    int usual = dup(STDOUT_FILENO);
    bool redirected = usual >= 0 && dup2(output->descriptor, STDOUT_FILENO) >= 0;
    int status = redirected ? ss_cli_run(arguments) : SS_EXIT_FAILED;
    if (!redirected || fflush(stdout) != 0)
        status = ss_cli_exit_status(ss_fail_errno(&err, "cannot write %s", path), &err);
    if (usual >= 0) {
        dup2(usual, STDOUT_FILENO);
        close(usual);
    }
    if (status == SS_EXIT_DONE)
        return ss_cli_exit_status(ss_output_commit(output, &err), &err);
    ss_output_discard(output);
    return status;
}

int ss_run_subcommand(const ss_command *command, ss_words *words, const char *output)
{
    ss_error err;
    ss_arguments arguments;
    bool wants_help;
    int count = (int)words->list.count;
    ss_status parsed = words->failed || !ss_vec_add(&words->list) /* the NULL that ends an argv */
                           ? ss_fail_nomem(&err)
                           : ss_arguments_parse(command, count, words->list.items, &arguments, &wants_help, &err);
    int status = ss_cli_exit_status(parsed, &err);
    if (parsed == SS_OK)
        status = output ? run_into_file(&arguments, output) : ss_cli_run(&arguments);
    ss_vec_release(&words->list);
    ss_arena_release(&words->arena);
    return status;
}
