#include "connector/server/snowflake/sign_in.h"

#include "base/clock.h"
#include "base/encoding.h"
#include "base/rsa.h"

#include <jansson.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

/* In seconds. */
enum { LIFETIME = 3600, CLOCK_SKEW = 60 };

#define SCOPED_ISSUER "penstock"
#define TICKET_ISSUER "penstock-session"
#define FINGERPRINT_MARK ".SHA256:"

/* Snowflake takes times in seconds or in milliseconds. No time in seconds is this large. */
#define LEAST_MILLISECONDS 1e11

#define refuse(error, ...) error_set(error, ERROR_USAGE, __VA_ARGS__)

/* A scoped token is a JWT too, since clients read its `exp` to know when to renew it. */
typedef struct {
    json_t *header;
    json_t *claims;
    Text signed_part;
    Text signature;
} Jwt;

/* No data if it is not base64. */
static Text decode_base64_url(Text text, Arena *arena) {
    Buffer bytes = {0};
    bool ok = base64url_decode(text, &bytes);
    Text result = ok ? arena_copy(arena, buffer_text(&bytes)) : (Text){0};
    buffer_free(&bytes);
    return result;
}

static json_t *decode_part(Text part, Arena *arena) {
    Text json = decode_base64_url(part, arena);
    return json.data ? json_loadb(json.data, json.size, JSON_REJECT_DUPLICATES, NULL) : NULL;
}

static bool read_jwt(Text text, Arena *arena, Jwt *jwt) {
    Text rest = text;
    Text parts[4];
    size_t count = 0;
    while (count < COUNT_OF(parts) && text_next_part(&rest, '.', &parts[count]))
        count++;
    if (count != 3)
        return false;
    *jwt = (Jwt){decode_part(parts[0], arena), decode_part(parts[1], arena),
                 (Text){text.data, parts[0].size + 1 + parts[1].size},
                 decode_base64_url(parts[2], arena)};
    return json_is_object(jwt->header) && json_is_object(jwt->claims) && jwt->signature.data;
}

static const char *string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static double seconds_at(const json_t *claims, const char *key) {
    double time = json_number_value(json_object_get(claims, key));
    return time >= LEAST_MILLISECONDS ? time / 1000 : time;
}

static bool check_times(const json_t *claims, Error *error) {
    double now = (double)clock_wall() / SECOND;
    double issued = seconds_at(claims, "iat");
    double expires = seconds_at(claims, "exp");
    if (issued <= 0 || expires <= 0)
        return refuse(error, "the JWT needs an iat and an exp");
    if (expires <= now)
        return refuse(error, "the token has expired");
    if (issued > now + CLOCK_SKEW || seconds_at(claims, "nbf") > now + CLOCK_SKEW)
        return refuse(error, "the JWT is not valid yet; check the client's clock");
    return expires - issued <= LIFETIME + CLOCK_SKEW ||
           refuse(error, "the JWT's exp may be at most an hour after its iat");
}

static const char *find_key(const Authority *authority, const Identity *identity) {
    UserKeys keys = engine_user_keys(authority->engine, text_of(identity->user), authority->arena);
    for (size_t i = 0; i < USER_KEY_COUNT; i++) {
        Error ignored;
        const char *fingerprint =
            keys.keys[i] ? rsa_fingerprint(keys.keys[i], authority->arena, &ignored) : NULL;
        if (fingerprint && strcmp(fingerprint, identity->fingerprint) == 0)
            return keys.keys[i];
    }
    return NULL;
}

/* A stranger is not told which users exist. Any account's name will do. */
static bool check_key_pair(const Authority *authority, const Jwt *jwt, Identity *identity,
                           Error *error) {
    const char *subject = string_at(jwt->claims, "sub");
    Text issuer = text_of(string_at(jwt->claims, "iss"));
    const char *dot = strchr(subject, '.');
    if (!dot || !text_starts_with(issuer, subject) ||
        !text_starts_with(text_from(issuer, strlen(subject)), FINGERPRINT_MARK))
        return refuse(error, "the JWT's sub must be ACCOUNT.USER, and its iss "
                             "ACCOUNT.USER.SHA256:FINGERPRINT");
    *identity =
        (Identity){arena_copy_string(authority->arena, dot + 1),
                   arena_copy_string(authority->arena, issuer.data + strlen(subject) + 1), false};
    const char *key = find_key(authority, identity);
    return (key && rsa_verify(key, jwt->signed_part, jwt->signature)) ||
           refuse(error, "the JWT is not signed with the key of an enabled user of that name; "
                         "compare its fingerprint with that in DESCRIBE USER");
}

static Text sign(const Authority *authority, Text message) {
    unsigned char *code = arena_alloc(authority->arena, EVP_MAX_MD_SIZE);
    unsigned size = 0;
    HMAC(EVP_sha256(), authority->secret, (int)strlen(authority->secret),
         (const unsigned char *)message.data, message.size, code, &size);
    return (Text){(const char *)code, size};
}

static bool check_scoped(const Authority *authority, const Jwt *jwt, Identity *identity,
                         Error *error) {
    Text expected = sign(authority, jwt->signed_part);
    if (!expected.size || expected.size != jwt->signature.size ||
        CRYPTO_memcmp(expected.data, jwt->signature.data, expected.size) != 0)
        return refuse(error, "the scoped token is not one of this server's");
    Arena *arena = authority->arena;
    *identity = (Identity){.is_scoped = true};
    if (!json_object_get(jwt->claims, "sub"))
        return true;
    identity->user = arena_copy_string(arena, string_at(jwt->claims, "sub"));
    identity->fingerprint = arena_copy_string(arena, string_at(jwt->claims, "key"));
    return find_key(authority, identity) ||
           refuse(error, "the user no longer has the key that it signed in with");
}

bool sign_in(const Authority *authority, Text credential, Identity *identity, Error *error) {
    Jwt jwt = {0};
    bool ok = read_jwt(credential, authority->arena, &jwt) ||
              refuse(error, "the token is missing or wrong; send the one in server.json, a "
                            "key-pair JWT or a scoped token as 'Authorization: Bearer TOKEN'");
    const char *algorithm = string_at(jwt.header, "alg");
    if (ok && strcmp(algorithm, "RS256") == 0)
        ok = check_key_pair(authority, &jwt, identity, error);
    else if (ok && strcmp(algorithm, "HS256") == 0 &&
             strcmp(string_at(jwt.claims, "iss"), SCOPED_ISSUER) == 0)
        ok = check_scoped(authority, &jwt, identity, error);
    else if (ok)
        ok = refuse(error, "a JWT must be signed with RS256");
    ok = ok && check_times(jwt.claims, error);
    json_decref(jwt.header);
    json_decref(jwt.claims);
    return ok;
}

/* It releases the claims. */
static const char *write_jwt(const Authority *authority, json_t *claims) {
    char *text = json_dumps(claims, JSON_COMPACT);
    Buffer token = {0};
    base64url_encode(text_of("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"), &token);
    buffer_append_char(&token, '.');
    base64url_encode(text_of(text ? text : "{}"), &token);
    Text signature = sign(authority, buffer_text(&token));
    buffer_append_char(&token, '.');
    base64url_encode(signature, &token);
    free(text);
    json_decref(claims);
    return buffer_finish(&token, authority->arena);
}

const char *sign_in_scoped_token(const Authority *authority, const Identity *identity) {
    json_int_t now = clock_wall() / SECOND;
    json_t *claims = json_pack("{ss ss* ss* sI sI}", "iss", SCOPED_ISSUER, "sub", identity->user,
                               "key", identity->fingerprint, "iat", now, "exp", now + LIFETIME);
    return write_jwt(authority, claims);
}

const char *sign_in_write_ticket(const Authority *authority, const Ticket *ticket) {
    return write_jwt(authority,
                     json_pack("{ss ss* ss* si ss sb sI}", "iss", TICKET_ISSUER, "sub",
                               ticket->identity.user, "key", ticket->identity.fingerprint, "kind",
                               (int)ticket->kind, "for", ticket->subject, "writes",
                               ticket->access == ACCESS_FULL, "until",
                               (json_int_t)ticket->expires_at));
}

TicketCheck sign_in_read_ticket(const Authority *authority, Text text, Ticket *ticket) {
    Jwt jwt = {0};
    Error ignored;
    TicketCheck check = TICKET_MALFORMED;
    if (read_jwt(text, authority->arena, &jwt) &&
        strcmp(string_at(jwt.claims, "iss"), TICKET_ISSUER) == 0)
        check =
            check_scoped(authority, &jwt, &ticket->identity, &ignored) ? TICKET_VALID : TICKET_VOID;
    if (check == TICKET_VALID) {
        ticket->kind = (TicketKind)json_integer_value(json_object_get(jwt.claims, "kind"));
        ticket->subject = arena_copy_string(authority->arena, string_at(jwt.claims, "for"));
        ticket->access =
            json_is_true(json_object_get(jwt.claims, "writes")) ? ACCESS_FULL : ACCESS_READ_ONLY;
        ticket->expires_at = json_integer_value(json_object_get(jwt.claims, "until"));
    }
    json_decref(jwt.header);
    json_decref(jwt.claims);
    return check;
}
