/* secret_names.h - whether the name of an option, a variable or a JSON member says that its value is a secret. */
#ifndef SS_BASE_SECRET_NAMES_H
#define SS_BASE_SECRET_NAMES_H

#include <stddef.h>

typedef enum ss_secrecy {
    SS_ORDINARY,     /* max_tokens, eos_token, password_file */
    SS_MAYBE_SECRET, /* key_dim, token_prod: only the value can tell */
    SS_SOME_KEY,     /* key, my_key: a secret on a command line, but in data mostly not */
    SS_SECRET        /* hf-token, wandb.key, apiKey, PGPASSWORD */
} ss_secrecy;

ss_secrecy ss_name_secrecy(const char *name, size_t length);

#endif
