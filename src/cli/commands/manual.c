#include "cli/command.h"

/* Every line starts with a zero-width character, so that roff never reads it as a request. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (const char *at = text; *at; at++) {
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else if (*at == '\n')
            fputs("\n\\&", stdout);
        else
            putchar(*at);
        while (*at == '\n' && at[1] == ' ')
            at++;
    }
}

static void print_option(const ss_option *option)
{
    fputs(".TP\n\\fB", stdout);
    if (option->letter)
        printf("\\-%c, ", option->letter);
    fputs("\\-\\-", stdout);
    print_text(option->name);
    fputs("\\fR \\fI", stdout);
    for (const char *at = option->value; at && *at; at++)
        printf("%c%s", *at, *at == '|' ? "\\:" : ""); /* a long list of choices may break there */
    fputs("\\fR\n", stdout);
    print_text(option->help);
    putchar('\n');
}

static void print_command(const ss_command *command)
{
    printf(".SS %s\n\\fBstepscope %s\\fR [OPTIONS] ", command->name, command->name);
    print_text(command->operands);
    fputs("\n.PP\n", stdout);
    print_text(command->purpose);
    fputs("\n.PP\n.RS\n.nf\n", stdout);
    print_text(command->example);
    fputs("\n.fi\n.RE\n", stdout);
    for (const ss_option *option = command->options; option->name; option++)
        print_option(option);
}

static ss_status run(ss_call *call, ss_error *err)
{
    (void)call, (void)err;
    puts(".TH STEPSCOPE 1 \"\" \"stepscope " SS_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\nstepscope \\- a flight recorder for PyTorch training\n"
         ".SH SYNOPSIS\n\\fBstepscope\\fR COMMAND [OPTIONS] [OPERANDS]\n"
         ".SH DESCRIPTION\nPut \\fBstepscope run\\fR before a training command, and it says where each step's time "
         "goes, what owns the memory and what leaks.\n"
         ".PP\nPATH is a capture, another profiler's trace, or a folder of ranks. Left out, it is the latest capture.\n"
         ".SH COMMANDS");
    for (const ss_command *const *command = ss_commands; *command; command++)
        print_command(*command);
    puts(".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nWhen it is set and not empty, no colour is used.\n"
         ".TP\n.B STEPSCOPE_USER_CODE\nParts of paths, with colons between them, that always count as your own code.\n"
         ".SH EXIT STATUS\n0 when done, 1 after a failure, 2 for wrong usage, 3 when a limit was passed.\n"
         "\\fBrun\\fR exits with the program's status.");
    return SS_OK;
}

const ss_command ss_command_manual = {
    .name = "manual",
    .purpose = "print the manual page",
    .operands = "",
    .example = "stepscope manual | man -l -",
    .options = (const ss_option[]){{0}},
    .run = run,
};
