#include "base/secrets.h"
#include "check.h"

/* In these cases | ends an argument. */
static void check_arguments(const char *given, const char *expected)
{
    ss_buffer arguments = {0};
    ss_buffer out = {0};
    ss_buffer_printf(&arguments, "%s|", given);
    for (size_t i = 0; i < arguments.length; i++)
        arguments.bytes[i] = arguments.bytes[i] == '|' ? 0 : arguments.bytes[i];
    ss_hide_secrets_in_arguments((const char *)arguments.bytes, arguments.length, &out);
    for (size_t i = 0; i + 1 < out.length; i++)
        out.bytes[i] = out.bytes[i] ? out.bytes[i] : '|';
    CHECK_TEXT(ss_buffer_text(&out), expected);
    ss_buffer_release(&arguments);
    ss_buffer_release(&out);
}

static void check_hidden(const char *given, const char *expected)
{
    ss_buffer scratch = {0};
    CHECK_TEXT(ss_hide_secrets(given, &scratch), expected);
    ss_buffer_release(&scratch);
}

static void check_name(const char *name, bool is_secret)
{
    static const char *const forms[] = {"a.py|--%s=%s|-v",
                                        "a.py|--%s|%s|--lr|3",
                                        "a.py|+%s=%s|b=1",
                                        "sh|-c|%s=%s python a",
                                        "sh|-c|a --%s '%s' -v",
                                        "--json|{\"%s\": \"%s\"}",
                                        "python|-c|f(%s='%s')",
                                        "https://h/?%s=%s&rev=2",
                                        "--env=%s=%s|a.py",
                                        "-c|e[\"%s\"] = \"%s\"",
                                        "{\"a\": \"{\\\"%s\\\":\\\"%s\\\"}\"}"};
    for (size_t i = 0; i < SS_COUNT(forms); i++) {
        char given[200];
        char expected[200];
        snprintf(given, sizeof given, forms[i], name, "hunter2");
        snprintf(expected, sizeof expected, forms[i], name, is_secret ? SS_HIDDEN : "hunter2");
        check_arguments(given, expected);
    }
}

static void check_names(const char *list, bool are_secret)
{
    char *names = strdup(list);
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        check_name(name, are_secret);
    free(names);
}

static void test_names(void)
{
    check_names("token hf-token hub_token HF_TOKEN key KEY api_key apikey apiKey APIKey OPENAI_API_KEY wandb.key "
                "logger.wandb.api-key password db-pass passwd PGPASSWORD clientSecret AWS_SECRET_ACCESS_KEY "
                "aws_access_key_id accesstoken auth credentials api-key-2 api_key_prod token_value key_b64 "
                "use_auth_token X-Amz-Security-Token secret_key_base github-pat api_keys data.api_key dataset-token "
                "primary_key cache_pass pass-phrase token_hf key_api",
                true);
    check_names("max-tokens max_new_tokens tokenizer tokenizer_name key-dim num_key_value_heads eos_token pad-token-id "
                "token-dropout token_mixer keypoints monkey author passes forward-pass sort_key text-key keys "
                "password-file api_key_env token-path bypass path patience lr seed chosen_key",
                false);
}

static void test_arguments(void)
{
    static const char *const cases[][2] = {
        {"--password=a b'c|x", "--password=***|x"},
        {"--password|a b,c|x", "--password|***|x"},
        {"--password|-dash|x", "--password|***|x"},
        {"--api-keys|a|b|--lr|3", "--api-keys|***|--lr|3"},
        {"--opts|WANDB.KEY|a|LR|3", "--opts|WANDB.KEY|***|LR|3"},
        {"--token-prod|a1b2c3d4e5f6a7b8c9", "--token-prod|***"},
        {"-H|Authorization: Basic YTpi|x", "-H|Authorization: ***|x"},
        {"sh|-c|curl -H 'Authorization: Bearer a' -u ada:b x", "sh|-c|curl -H 'Authorization: ***' -u *** x"},
        {"bash|-lc|TOKEN='a b' KEY=\"c\\\"d\" e --lr 3", "bash|-lc|TOKEN='***' KEY=\"***\" e --lr 3"},
        {"sh|-c|a --token 'b'\"'\"'c' d", "sh|-c|a --token *** d"},
        {"sh|-c|a --token b\\ c d", "sh|-c|a --token *** d"},
        {"sh|-c|a --token \\\n\tb \\\n c", "sh|-c|a --token \\\n\t*** \\\n c"},
        {"sh|-c|wandb login 0123456789abcdef0123 && a", "sh|-c|wandb login *** && a"},
        {"-c|hub.login('a'); setdefault('HF_TOKEN', 'b')", "-c|hub.login('***'); setdefault('HF_TOKEN', '***')"},
        {"-c|get(u, auth=('a', 'b)'), n=1)", "-c|get(u, auth=***, n=1)"},
        {"{\"pin\":1,\"password\":1234,\"lr\":3}", "{\"pin\":1,\"password\":***,\"lr\":3}"},
        {"{\"credentials\": {\"a\": [\"b\"]}, \"lr\": 3}", "{\"credentials\": ***, \"lr\": 3}"},
        {"wandb={key: a, lr: 3}", "wandb={key: ***, lr: 3}"},
        {"-k|-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END|x", "-k|-----BEGIN RSA PRIVATE KEY-----***|x"},
        {"--data=https://ada:b@h/x|--lr|3", "--data=https://***@h/x|--lr|3"},
        {"git+https://abc@h/x.git@v1", "git+https://***@h/x.git@v1"},
        {"s3://AK:a/b+c@d#e@bucket/x", "s3://***@bucket/x"},
        {"redis://:b@h:6379/0,amqp://a:1234@h", "redis://***@h"},
        {"--proxy|ada:b@1.1.1.1", "--proxy|ada:***@1.1.1.1"},
        {"--proxy|ada:b@h:3128", "--proxy|ada:***@h:3128"},
        {"https://h/x?sv=1&sig=a%2B&X-Amz-Signature=b", "https://h/x?sv=1&sig=***&X-Amz-Signature=***"},
        {"--db|Server=h;Password=a;", "--db|Server=h;Password=***;"},
        {"-p|hunter2|-k=a b|-t|c", "-p|***|-k=***|-t|***"},
        {"sh|-c|sshpass -p 'a b' scp c d", "sh|-c|sshpass -p '***' scp c d"},
        {"--wandb|0123456789abcdef0123456789abcdef01234567|--lr|3", "--wandb|***|--lr|3"},
        {"a.py|Zq81mXw0Lp2Rt7Yb4Nc9/a+b==|id=x-Zq81mXw0Lp2Rt7Yb4Nc9-d", "a.py|***|id=x-***"},
        {"https://hooks.slack.com/services/T/B/x|a", "https://hooks.slack.com/***|a"},
    };
    for (size_t i = 0; i < SS_COUNT(cases); i++)
        check_arguments(cases[i][0], cases[i][1]);
}

static void test_ordinary_arguments_stay(void)
{
    static const char *const cases[] = {
        "python|-u|train.py|--use-auth-token|--lr|3|--no-auth|data",
        "--init-method|tcp://10.0.0.1:29500|--rdzv|http://[::1]:80/a|hf://datasets/a@main",
        "--revision|0123456789abcdef0123456789abcdef01234567|--model|hf_model_with_a_long_name|sk-learn",
        "-p|10|-t|1:30:00|-k|--lr|0.1|-p|out/a|--model|AutoModelForSequenceClassification|-p",
        "--from|/hub/snapshots/0123456789abcdef0123456789abcdef01234567/model.pt|runs/20260101120000000000",
        "--class|GPT2ForSequenceClassification|Wav2Vec2ForPreTraining|Qwen2VLForConditionalGeneration",
        "-t|1e-3|-p|1,2|--metric|val:acc@1|val:mAP@0.5",
        "--image|torch:2.6@sha256:ab|docker://ubuntu:latest",
        "python|key.py|data|/runs/secret/train.py|data|--token",
        "python|-c|from multiprocessing.spawn import spawn_main; spawn_main(tracker_fd=5, pipe_handle=7)",
    };
    for (size_t i = 0; i < SS_COUNT(cases); i++)
        check_arguments(cases[i], cases[i]);
}

/* The tokens are put together here, so that no scanner takes this file for a leak. */
static void test_known_tokens_go_from_any_place(void)
{
    static const char *const prefixes[] = {"hf_", "sk-", "sk-ant-api03-", "ghp_", "glpat-", "xoxb-1-", "AKIA", "eyJ"};
    for (size_t i = 0; i < SS_COUNT(prefixes); i++) {
        char given[200];
        snprintf(given, sizeof given, "%sABCDEFGHIJ0123456789|-x|a/%sABCDEFGHIJ0123456789.b/c", prefixes[i],
                 prefixes[i]);
        check_arguments(given, "***|-x|a/***/c");
    }
}

static void test_other_text(void)
{
    check_hidden("Command '['a', '--token', 'b', '-v']' failed", "Command '['a', '--token', '***', '-v']' failed");
    check_hidden("python a.py --token b --lr 3", "python a.py --token *** --lr 3");
    check_hidden("f\nL['api_key'] == 'b'", "f\nL['api_key'] == '***'");
    check_hidden("1\tc['https://a:cut...'] (list)\tin f()", "1\tc['https://***...'] (list)\tin f()");
    check_hidden("1\tc['token=\"a']\tin f()", "1\tc['token=\"***\tin f()");
    check_hidden("cannot get https://ada:cut", "cannot get https://***");
    check_hidden("{\"password\": \"cut", "{\"password\": \"***");
    check_hidden("Cache.key (list, 3 items), key::add", "Cache.key (list, 3 items), key::add");
    ss_buffer scratch = {0};
    CHECK_TEXT(ss_hide_secrets_in_value("metadata.wandb_key", "\"a\"", &scratch), SS_HIDDEN);
    CHECK_TEXT(ss_hide_secrets_in_value("metadata.my_key", "\"a1b2c3d4e5f6a7b8\"", &scratch), SS_HIDDEN);
    CHECK_TEXT(ss_hide_secrets_in_value("metadata.my_key", "{\"key\": \"a\"}", &scratch), "{\"key\": \"a\"}");
    CHECK_TEXT(ss_hide_secrets_in_value("metadata.a", "b --key c http://h?key=d", &scratch),
               "b --key *** http://h?key=***");
    ss_buffer_release(&scratch);
}

/* With a sanitizer, this shows that no rule reads past text that stops anywhere. */
static void test_text_that_is_cut_anywhere(void)
{
    static const char whole[] =
        "a://b:c@d?key=e -u f:g -p SECRET {\\\"token\\\": [b'SECRET', (\"]\")]} '--auth', 'SECRET' login(";
    for (size_t length = 1; length < sizeof whole; length++) {
        char *part = memcpy(malloc(length), whole, length);
        ss_buffer out = {0};
        ss_hide_secrets_in_arguments(part, length, &out);
        CHECK(!strstr(ss_buffer_text(&out), "SE"));
        ss_buffer_release(&out);
        free(part);
    }
}

int main(void)
{
    test_names();
    test_arguments();
    test_ordinary_arguments_stay();
    test_known_tokens_go_from_any_place();
    test_other_text();
    test_text_that_is_cut_anywhere();
    return 0;
}
