#include "cli/command.h"

typedef struct words {
    char text[128];
} words;

/* With spaces between them. Empty for a value that is no list of choices. */
static words choices_of(const char *value)
{
    words choices = {""};
    if (value && strchr(value, '|') && !strchr(value, ' '))
        snprintf(choices.text, sizeof choices.text, "%s", value);
    for (char *bar; (bar = strchr(choices.text, '|'));)
        *bar = ' ';
    return choices;
}

/* For the inside of single quotes. The characters in `special` get a backslash. */
static void print_quoted(const char *text, const char *special)
{
    for (const char *at = text; *at; at++) {
        if (*at == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *at) ? "\\" : "", *at);
    }
}

static void print_bash_command(const ss_command *command)
{
    printf("    %s)\n        case $previous in\n", command->name);
    for (const ss_option *option = command->options; option->name; option++) {
        if (!option->value)
            continue;
        printf("        --%s", option->name);
        if (option->letter)
            printf("|-%c", option->letter);
        printf(") words='%s' ;;\n", choices_of(option->value).text);
    }
    fputs("        *) [[ $current == -* ]] && words='--help", stdout);
    for (const ss_option *option = command->options; option->name; option++)
        printf(" --%s", option->name);
    printf("' || words='%s' ;;\n        esac ;;\n", choices_of(command->operands).text);
}

static void print_bash(void)
{
    fputs("_stepscope() {\n"
          "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words=\n"
          "    if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then\n        words='",
          stdout);
    for (const ss_command *const *command = ss_commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("help --version'\n    else case ${COMP_WORDS[1]} in");
    for (const ss_command *const *command = ss_commands; *command; command++)
        print_bash_command(*command);
    puts("    esac fi\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
         "complete -o default -F _stepscope stepscope");
}

static void print_zsh_values(const char *value)
{
    if (*choices_of(value).text)
        printf("(%s)", choices_of(value).text);
    else
        fputs("_files", stdout);
}

static void print_zsh_command(const ss_command *command)
{
    printf("    %s) _arguments \\\n", command->name);
    for (const ss_option *option = command->options; option->name; option++) {
        printf("        '--%s%s[", option->name, option->value ? "=" : "");
        print_quoted(option->help, "[]:\\");
        fputs(option->value ? "]:value:" : "]", stdout);
        if (option->value)
            print_zsh_values(option->value);
        puts("' \\");
    }
    fputs("        '*:operand:", stdout);
    print_zsh_values(command->operands);
    puts("' ;;");
}

static void print_zsh(void)
{
    puts("#compdef stepscope\n_stepscope() {\n    local -a names=(");
    for (const ss_command *const *command = ss_commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_quoted((*command)->purpose, "");
        puts("'");
    }
    puts("    )\n    if ((CURRENT == 2)); then\n        _describe command names\n        return\n    fi\n"
         "    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (const ss_command *const *command = ss_commands; *command; command++)
        print_zsh_command(*command);
    puts("    esac\n}\nif [[ $funcstack[1] == _stepscope ]]; then _stepscope; else compdef _stepscope stepscope; fi");
}

static void print_fish_command(const ss_command *command)
{
    printf("complete -c stepscope -n __fish_use_subcommand -f -a %s -d '", command->name);
    print_quoted(command->purpose, "\\");
    puts("'");
    if (*choices_of(command->operands).text)
        printf("complete -c stepscope -n '__fish_seen_subcommand_from %s' -x -a '%s'\n", command->name,
               choices_of(command->operands).text);
    for (const ss_option *option = command->options; option->name; option++) {
        printf("complete -c stepscope -n '__fish_seen_subcommand_from %s' -l %s", command->name, option->name);
        if (option->letter)
            printf(" -s %c", option->letter);
        if (*choices_of(option->value).text)
            printf(" -x -a '%s'", choices_of(option->value).text);
        else if (option->value)
            fputs(" -r", stdout);
        fputs(" -d '", stdout);
        print_quoted(option->help, "\\");
        puts("'");
    }
}

static ss_status run(ss_call *call, ss_error *err)
{
    const char *shell = call->operand_count ? call->operands[0] : "";
    if (strcmp(shell, "bash") == 0)
        print_bash();
    else if (strcmp(shell, "zsh") == 0)
        print_zsh();
    else if (strcmp(shell, "fish") == 0)
        for (const ss_command *const *command = ss_commands; *command; command++)
            print_fish_command(*command);
    else
        return ss_fail(err, SS_ERR_USAGE, "completion needs a shell: bash, zsh or fish");
    return SS_OK;
}

const ss_command ss_command_completion = {
    .name = "completion",
    .purpose = "print the script that lets a shell complete commands and options",
    .operands = "bash|zsh|fish",
    .example = "source <(stepscope completion bash)",
    .options = (const ss_option[]){{0}},
    .max_operands = 1,
    .run = run,
};
