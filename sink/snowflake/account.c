#include "sink/snowflake/account.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/json_write.h"
#include "base/rsa.h"

#include <inttypes.h>

#define TOKEN_TYPE_HEADER "X-Snowflake-Authorization-Token-Type: "

/* Under the hour that is allowed, and dated back, in case the server's clock is behind ours. */
#define JWT_LIFETIME (30 * MINUTE)
#define JWT_BACKDATING (30 * SECOND)

struct Account {
    const SinkTarget *target;
    RsaSigner *signer; /* NULL with a token */
    const char *subject;
    const char *issuer;
    const char *advice;
    Arena arena;
};

/* The host's first label. In ACCOUNT-SUFFIX.global.… the account ends at the last dash. */
static Text account_name(const char *url) {
    const char *scheme_end = strstr(url, "://");
    Text host = text_of(scheme_end ? scheme_end + strlen("://") : url);
    Text name = {host.data, strcspn(host.data, ".:/")};
    const char *dash = memrchr(name.data, '-', name.size);
    if (dash && text_starts_with(text_from(host, name.size), ".global."))
        name.size = (size_t)(dash - name.data);
    return name;
}

static bool read_key(Account *account, Error *error) {
    const SinkTarget *target = account->target;
    Arena *arena = &account->arena;
    if (!target->user)
        return error_set(error, ERROR_USAGE, "private.key needs user.name");
    account->signer = rsa_signer_new(target->private_key, error);
    if (!account->signer)
        return error_wrap(error, "private.key ");
    Buffer subject = {0};
    Text name = account_name(target->url);
    buffer_printf(&subject, "%.*s.%s", TEXT_ARGS(name), target->user);
    for (size_t i = 0; i < subject.size; i++)
        subject.data[i] = ascii_upper(subject.data[i]);
    account->subject = buffer_finish(&subject, arena);
    const char *fingerprint = rsa_signer_fingerprint(account->signer, arena);
    account->issuer = arena_printf(arena, "%s.%s", account->subject, fingerprint);
    account->advice = arena_printf(
        arena, "check user.name, this machine's clock, and that DESCRIBE USER %s shows %s",
        target->user, fingerprint);
    return true;
}

Account *account_new(const SinkTarget *target, Error *error) {
    Account *account = memory_zeroed(sizeof *account);
    account->target = target;
    account->advice = "check that `token` is right, and has not expired";
    if (!target->private_key || read_key(account, error))
        return account;
    account_free(account);
    return NULL;
}

void account_free(Account *account) {
    if (!account)
        return;
    rsa_signer_free(account->signer);
    arena_free(&account->arena);
    free(account);
}

const SinkTarget *account_target(const Account *account) {
    return account->target;
}

const char *account_sign_in_advice(const Account *account) {
    return account->advice;
}

static bool write_jwt(const Account *account, Buffer *jwt, Error *error) {
    int64_t issued = clock_wall() - JWT_BACKDATING;
    Buffer part = {0};
    buffer_append_string(&part, "{\"iss\":");
    json_write_string(&part, text_of(account->issuer));
    buffer_append_string(&part, ",\"sub\":");
    json_write_string(&part, text_of(account->subject));
    buffer_printf(&part, ",\"iat\":%" PRId64 ",\"exp\":%" PRId64 "}", issued / SECOND,
                  (issued + JWT_LIFETIME) / SECOND);
    base64url_encode(text_of("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"), jwt);
    buffer_append_char(jwt, '.');
    base64url_encode(buffer_text(&part), jwt);
    buffer_truncate(&part, 0);
    bool ok = rsa_sign(account->signer, buffer_text(jwt), &part, error);
    buffer_append_char(jwt, '.');
    base64url_encode(buffer_text(&part), jwt);
    buffer_free(&part);
    return ok;
}

bool account_sign_in(const Account *account, Credential *credential, Arena *arena, Error *error) {
    if (!account->signer) {
        *credential =
            (Credential){account->target->token, TOKEN_TYPE_HEADER "PROGRAMMATIC_ACCESS_TOKEN"};
        return true;
    }
    Buffer jwt = {0};
    bool ok = write_jwt(account, &jwt, error);
    *credential = (Credential){buffer_finish(&jwt, arena), TOKEN_TYPE_HEADER "KEYPAIR_JWT"};
    return ok;
}
