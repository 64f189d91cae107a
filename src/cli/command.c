#include "cli/command.h"

#include "cli/suggestion.h"
#include "present/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const ss_option *find_long(const ss_command *command, const char *name, size_t length)
{
    for (const ss_option *option = command->options; option->name; option++)
        if (strlen(option->name) == length && strncmp(option->name, name, length) == 0)
            return option;
    return NULL;
}

/* *attached is the value in "--name=value" or "-nvalue". */
static const ss_option *find_option(const ss_command *command, const char *word, const char **attached)
{
    if (word[1] == '-') {
        size_t length = strcspn(word + 2, "=");
        *attached = word[2 + length] ? word + 3 + length : NULL;
        return find_long(command, word + 2, length);
    }
    *attached = word[2] ? word + 2 : NULL;
    for (const ss_option *option = command->options; option->name; option++)
        if (option->letter == word[1])
            return option;
    return NULL;
}

static bool is_allowed(const char *value, const char *choices)
{
    if (!strchr(choices, '|'))
        return true;
    for (const char *at = choices; *at;) {
        size_t length = strcspn(at, "|");
        if (strlen(value) == length && strncmp(at, value, length) == 0)
            return true;
        at += length + (at[length] == '|');
    }
    return false;
}

static ss_status refuse_option(const ss_command *command, const char *word, ss_error *err)
{
    const char *name = word + strspn(word, "-");
    ss_suggestion guess = {.typed = name, .length = strcspn(name, "=")};
    for (const ss_option *option = command->options; option->name; option++)
        ss_suggestion_offer(&guess, option->name);
    if (guess.best)
        return ss_fail(err, SS_ERR_USAGE, "unknown option %s; did you mean --%s?", word, guess.best);
    return ss_fail(err, SS_ERR_USAGE, "unknown option %s; see stepscope %s --help", word, command->name);
}

static ss_status take_option(ss_arguments *out, int argc, char **argv, int *index, bool *options_ended, ss_error *err)
{
    const ss_command *command = out->command;
    const char *value;
    const ss_option *option = find_option(command, argv[*index], &value);
    if (!option)
        return refuse_option(command, argv[*index], err);
    if (!option->value && value)
        return ss_fail(err, SS_ERR_USAGE, "--%s takes no value", option->name);
    if (option->value && !value && *index + 1 >= argc)
        return ss_fail(err, SS_ERR_USAGE, "--%s needs a value: %s", option->name, option->value);
    if (!value)
        value = option->value ? argv[++*index] : "";
    if (option->value && !is_allowed(value, option->value))
        return ss_fail(err, SS_ERR_USAGE, "--%s must be one of %s, not '%s'", option->name, option->value, value);
    out->values[option - command->options] = value;
    *options_ended = option->ends_options;
    return SS_OK;
}

ss_status ss_arguments_parse(const ss_command *command, int argc, char **argv, ss_arguments *out, bool *wants_help,
                             ss_error *err)
{
    *out = (ss_arguments){.command = command, .operands = argv};
    *wants_help = false;
    bool options_ended = false;
    for (int i = 0; i < argc; i++) {
        if (options_ended || argv[i][0] != '-' || !argv[i][1]) {
            argv[out->operand_count++] = argv[i];
            options_ended |= command->wraps_command;
        } else if (strcmp(argv[i], "--") == 0) {
            options_ended = true;
        } else if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            *wants_help = true;
            return SS_OK;
        } else {
            SS_TRY(take_option(out, argc, argv, &i, &options_ended, err));
        }
    }
    argv[out->operand_count] = NULL;
    if (out->operand_count > command->max_operands)
        return ss_fail(err, SS_ERR_USAGE, "unexpected argument '%s'; see stepscope %s --help",
                       argv[command->max_operands], command->name);
    return SS_OK;
}

const char *ss_argument_text(const ss_arguments *arguments, const char *name)
{
    const ss_option *option = find_long(arguments->command, name, strlen(name));
    return option ? arguments->values[option - arguments->command->options] : NULL;
}

ss_status ss_argument_number(const ss_arguments *arguments, const char *name, int64_t *value, ss_error *err)
{
    const char *text = ss_argument_text(arguments, name);
    if (!text)
        return SS_OK;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < 0)
        return ss_fail(err, SS_ERR_USAGE, "--%s needs a whole number of 0 or more, not '%s'", name, text);
    *value = number;
    return SS_OK;
}

int ss_cli_exit_status(ss_status status, const ss_error *err)
{
    if (status == SS_OK)
        return SS_EXIT_DONE;
    ss_print_line(stderr, "stepscope: %s", err->message);
    return status == SS_ERR_USAGE ? SS_EXIT_USAGE : SS_EXIT_FAILED;
}
