#include "cli/command.h"

static void print_overview(FILE *out)
{
    fputs("Example:\n  stepscope run train.py\n\n"
          "stepscope records PyTorch training and says where each step's time goes, what owns the memory\n"
          "and what leaks.\n\nCommands:\n",
          out);
    for (const ss_command *const *command = ss_commands; *command; command++)
        fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->purpose);
    fputs("\nSee stepscope COMMAND --help for a command's options.\n", out);
}

static void print_option(FILE *out, const ss_option *option)
{
    enum { HELP_COLUMN = 28 };
    int width = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s %s", option->name, option->value ? option->value : "");
    if (width >= HELP_COLUMN - 1) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void ss_print_help(FILE *out, const ss_command *command)
{
    fprintf(out, "Example:\n  %s\n\nstepscope %s: %s\n\nUsage:\n  stepscope %s [OPTIONS] %s\n", command->example,
            command->name, command->purpose, command->name, command->operands);
    if (command->options->name)
        fputs("\nOptions:\n", out);
    for (const ss_option *option = command->options; option->name; option++)
        print_option(out, option);
}

static ss_status find_command(const char *name, const ss_command **out, ss_error *err)
{
    ss_suggestion guess = {.typed = name, .length = strlen(name)};
    for (const ss_command *const *command = ss_commands; (*out = *command); command++) {
        if (strcmp((*command)->name, name) == 0)
            return SS_OK;
        ss_suggestion_offer(&guess, (*command)->name);
    }
    if (ss_ends_with(name, ".py"))
        return ss_fail(err, SS_ERR_USAGE, "unknown command '%s'; to record it, use stepscope run %s", name, name);
    if (guess.best)
        return ss_fail(err, SS_ERR_USAGE, "unknown command '%s'; did you mean %s?", name, guess.best);
    return ss_fail(err, SS_ERR_USAGE, "unknown command '%s'; see stepscope --help", name);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return SS_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("stepscope " SS_VERSION);
        return SS_EXIT_DONE;
    }
    bool asks_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0;
    if (asks_help && argc == 2) {
        print_overview(stdout);
        return SS_EXIT_DONE;
    }
    ss_error err;
    const ss_command *command;
    ss_status status = find_command(argv[asks_help ? 2 : 1], &command, &err);
    if (status != SS_OK)
        return ss_report_error(status, &err);
    if (!asks_help)
        return ss_call_command(command, argv + 2, stdout);
    ss_print_help(stdout, command);
    return SS_EXIT_DONE;
}

int main(int argc, char **argv)
{
    int exit_status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return exit_status;
    ss_error err;
    return ss_report_error(ss_fail_errno(&err, "cannot write the output"), &err);
}
