/*
 * Every route refuses a missing or wrong token. The routes come from the server's own tables, so a
 * new one is tested as soon as it exists, and one that needs no token must be named here.
 */
#include "base/http_client.h"
#include "connector/server/snowflake/api.h"
#include "tests/support/harness.h"

#include <dirent.h>

#define READ_TOKEN "only-reads"
#define WRITING_SQL "CREATE TABLE intruded (n INT)"

static const char *const OPEN_PATHS[] = {"/healthz"};

/* These find the token in the body, where it goes between `before` and `after`. */
static const struct {
    const char *path;
    const char *before;
    const char *after;
    const char *grant; /* in the reply to a good token, and in no other; NULL for a status of 200 */
} LOGINS[] = {
    {"/oauth/token", "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=", "", NULL},
    {"/session/v1/login-request", "{\"data\":{\"LOGIN_NAME\":\"u\",\"PASSWORD\":\"", "\"}}",
     "\"success\":true"},
};

typedef struct {
    Fixture *fixture;
    ServerAddress address;
    HttpClient *client;
} Visitor;

typedef struct {
    const char *method;
    const char *path;
    const char *authorization; /* or NULL */
    const char *body;
} Knock;

typedef struct {
    int status;
    const char *body;
} Answer;

static Visitor arrive(Fixture *fixture) {
    Process *server = serve(fixture, WORDS("http.read.token=" READ_TOKEN));
    return (Visitor){fixture, server_await(fixture, server, fixture->data), http_client_new()};
}

static void leave(Visitor *visitor) {
    http_client_free(visitor->client);
    assert_contains(query(visitor->fixture, "SELECT * FROM intruded"), "does not exist");
}

/* All go over one connection while it lasts, so an earlier good token must not count later. */
static Answer knock(Visitor *visitor, Knock sent) {
    Fixture *fixture = visitor->fixture;
    const char *header =
        fixture_printf(fixture, "Authorization: %s", sent.authorization ? sent.authorization : "");
    Buffer body = {0};
    HttpRequest request = {.method = sent.method,
                           .url = fixture_printf(fixture, "%s%s", visitor->address.url, sent.path),
                           .headers = &header,
                           .header_count = sent.authorization != NULL,
                           .body = text_of(sent.body ? sent.body : ""),
                           .timeout = PATIENCE,
                           .read = http_collect,
                           .context = &body};
    Answer answer = {0};
    Error error;
    if (!http_client_send(visitor->client, &request, &answer.status, &error))
        fail_test("%s %s: %s", sent.method, sent.path, error.message);
    answer.body = buffer_finish(&body, &fixture->arena);
    return answer;
}

static void expect(Visitor *visitor, Knock sent, int status) {
    Answer answer = knock(visitor, sent);
    if (answer.status != status)
        fail_test("%s %s with '%s' gave %d, not %d: %s", sent.method, sent.path,
                  sent.authorization ? sent.authorization : "", answer.status, status, answer.body);
}

/* Then NULL. */
static const char *wrong_token(const Visitor *visitor, size_t index) {
    const char *right = visitor->address.token;
    const char *const tokens[] = {
        "",
        "wrong",
        fixture_printf(visitor->fixture, "%.*s", (int)strlen(right) - 1, right),
        fixture_printf(visitor->fixture, "%s0", right),
        (READ_TOKEN "0"),
        "e30.e30.e30",
        NULL};
    return tokens[index];
}

static void assert_guarded(Visitor *visitor, const char *method, const char *path,
                           RouteNeeds needs) {
    Fixture *fixture = visitor->fixture;
    const char *right = visitor->address.token;
    expect(visitor, (Knock){"GET", "/v1/about", fixture_printf(fixture, "Bearer %s", right), NULL},
           200);
    expect(visitor, (Knock){method, path, NULL, WRITING_SQL}, 401);
    expect(visitor,
           (Knock){method, fixture_printf(fixture, "%s?token=%s", path, right), NULL, WRITING_SQL},
           401);
    for (size_t i = 0; wrong_token(visitor, i); i++) {
        const char *wrong = wrong_token(visitor, i);
        const char *const forms[] = {fixture_printf(fixture, "Bearer %s", wrong),
                                     fixture_printf(fixture, "Snowflake Token=\"%s\"", wrong)};
        for (size_t j = 0; j < COUNT_OF(forms); j++)
            expect(visitor, (Knock){method, path, forms[j], WRITING_SQL}, 401);
    }
    if (needs == NEEDS_FULL_TOKEN)
        expect(visitor, (Knock){method, path, "Bearer " READ_TOKEN, WRITING_SQL}, 403);
}

static bool is_open(const char *path) {
    for (size_t i = 0; i < COUNT_OF(OPEN_PATHS); i++) {
        if (strcmp(OPEN_PATHS[i], path) == 0)
            return true;
    }
    return false;
}

static void our_routes_refuse_a_missing_or_wrong_token(void **state) {
    Visitor visitor = arrive(*state);
    const char *manual = fixture_read(*state, PENSTOCK_SOURCE "/docs/http.md");
    for (size_t i = 0; route_at(i); i++) {
        const Route *route = route_at(i);
        assert_contains(manual,
                        fixture_printf(visitor.fixture, "`%s %s", route->method, route->path));
        if (is_open(route->path))
            expect(&visitor, (Knock){.method = route->method, .path = route->path}, 200);
        else
            assert_guarded(&visitor, route->method, route->path, route->needs);
    }
    const char *const unknown[] = {"/other", "/console/other.js", "/console/..%2Fv1/status"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        assert_guarded(&visitor, "GET", unknown[i], NEEDS_READ_TOKEN);
        expect(&visitor, (Knock){"GET", unknown[i], "Bearer " READ_TOKEN, NULL}, 404);
    }
    expect(&visitor, (Knock){"POST", "/v1/status", "Bearer " READ_TOKEN, NULL}, 405);
    leave(&visitor);
}

static bool logs_in(Visitor *visitor, size_t login, const char *token) {
    const char *body = fixture_printf(visitor->fixture, "%s%s%s", LOGINS[login].before, token,
                                      LOGINS[login].after);
    Answer answer = knock(visitor, (Knock){"POST", LOGINS[login].path, NULL, body});
    return answer.status == 200 &&
           (!LOGINS[login].grant || strstr(answer.body, LOGINS[login].grant));
}

static void assert_login_guarded(Visitor *visitor, const char *path) {
    size_t login = 0;
    while (strcmp(LOGINS[login].path, path) != 0) {
        if (++login == COUNT_OF(LOGINS))
            fail_test("%s needs no token, and is not a known login", path);
    }
    assert_true(logs_in(visitor, login, visitor->address.token));
    for (size_t i = 0; wrong_token(visitor, i); i++)
        assert_false(logs_in(visitor, login, wrong_token(visitor, i)));
}

static void snowflakes_routes_refuse_a_missing_or_wrong_token(void **state) {
    Visitor visitor = arrive(*state);
    assert_non_null(api_route_at(0));
    for (size_t i = 0; api_route_at(i); i++) {
        const ApiRoute *route = api_route_at(i);
        char *path = (char *)fixture_printf(visitor.fixture, "%s", route->pattern);
        for (char *star; (star = strchr(path, '*'));)
            *star = 'X';
        if (route->needs == NEEDS_NO_TOKEN)
            assert_login_guarded(&visitor, path);
        else
            assert_guarded(&visitor, route->method, path, route->needs);
    }
    leave(&visitor);
}

/* They need no token because they are the checkout's files, byte for byte. */
static void the_consoles_files_are_open_and_hold_no_data(void **state) {
    Fixture *fixture = *state;
    Visitor visitor = arrive(fixture);
    DIR *folder = opendir(PENSTOCK_SOURCE "/connector/console");
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (name[0] == '.' || strstr(name, ".md") || strstr(name, ".json"))
            continue;
        const char *path =
            strcmp(name, "index.html") == 0 ? "/" : fixture_printf(fixture, "/console/%s", name);
        assert_string_equal(
            knock(&visitor, (Knock){.method = "GET", .path = path}).body,
            fixture_read(fixture,
                         fixture_printf(fixture, PENSTOCK_SOURCE "/connector/console/%s", name)));
    }
    closedir(folder);
    leave(&visitor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(our_routes_refuse_a_missing_or_wrong_token),
        FIXTURE_TEST(snowflakes_routes_refuse_a_missing_or_wrong_token),
        FIXTURE_TEST(the_consoles_files_are_open_and_hold_no_data),
    };
    return RUN_TESTS(tests);
}
