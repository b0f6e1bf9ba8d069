#include "tests/support/relay.h"

#include "tests/support/workers.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { CLIENT, SERVER, MOST_LINKS = 64, LOOK_INTERVAL_MS = 10 };

typedef struct {
    int ends[2];
    bool is_silent;
} Link;

struct Relay {
    pthread_t thread;
    uint16_t port;
    uint16_t server_port;
    atomic_int drops;
    atomic_bool should_forget;

    /* The thread's own. */
    int listener;
    bool is_listening;
    Link links[MOST_LINKS];
    size_t link_count;

    pthread_mutex_t lock; /* guards the rest */
    RelayFault fault;
    const char *trigger; /* NULL once the fault has begun */
    bool is_ending;
};

static struct sockaddr_in loopback_at(uint16_t port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static RelayFault current_fault(Relay *relay, Text request) {
    pthread_mutex_lock(&relay->lock);
    if (relay->trigger && request.size &&
        memmem(request.data, request.size, relay->trigger, strlen(relay->trigger)))
        relay->trigger = NULL;
    RelayFault fault = relay->trigger ? RELAY_SOUND : relay->fault;
    pthread_mutex_unlock(&relay->lock);
    return fault;
}

static void end_link(Relay *relay, size_t at, bool resets) {
    const Link *link = &relay->links[at];
    struct linger at_once = {.l_onoff = resets};
    (void)setsockopt(link->ends[CLIENT], SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(link->ends[CLIENT]);
    close(link->ends[SERVER]);
    relay->links[at] = relay->links[--relay->link_count];
}

static void accept_link(Relay *relay) {
    int client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = loopback_at(relay->server_port);
    relay->links[relay->link_count++] = (Link){.ends = {client, server}};
    if (connect(server, (struct sockaddr *)&address, sizeof address) != 0)
        end_link(relay, relay->link_count - 1, true);
}

/* Kafka writes an address as the host, and then the port in four bytes. */
static void readdress(const Relay *relay, char *reply, size_t size) {
    char address[] = "127.0.0.1\0\0\0";
    in_port_t ports[] = {htons(relay->server_port), htons(relay->port)};
    size_t port_at = sizeof address - sizeof ports[0];
    memcpy(address + port_at, &ports[0], sizeof ports[0]);
    for (char *found; (found = memmem(reply, size, address, sizeof address));)
        memcpy(found + port_at, &ports[1], sizeof ports[1]);
}

static void pass_on(Relay *relay, size_t at, int from) {
    Link *link = &relay->links[at];
    char bytes[64 * KIB];
    ssize_t size = recv(link->ends[from], bytes, sizeof bytes, 0);
    if (size <= 0) {
        end_link(relay, at, false);
        return;
    }
    bool is_request = from == CLIENT;
    RelayFault fault = current_fault(relay, is_request ? (Text){bytes, (size_t)size} : (Text){0});
    link->is_silent |= fault == (is_request ? RELAY_SILENT_REQUESTS : RELAY_SILENT_REPLIES);
    if (link->is_silent)
        return;
    if (!is_request)
        readdress(relay, bytes, (size_t)size);
    if (fault == RELAY_CUTS_LONG_REPLIES && (size_t)size > KIB)
        fault = RELAY_DROPS_REPLIES;
    bool drops =
        fault == RELAY_DOWN || fault == (is_request ? RELAY_DROPS_REQUESTS : RELAY_DROPS_REPLIES);
    relay->drops += drops;
    if (drops)
        size = is_request ? 0 : size / 2;
    if (send(link->ends[!from], bytes, (size_t)size, MSG_NOSIGNAL) != size || drops)
        end_link(relay, at, true);
}

/* A socket that is shut down keeps the port that it asked for by number, and can listen again. */
static void follow_downtime(Relay *relay) {
    bool is_down = current_fault(relay, (Text){0}) == RELAY_DOWN;
    if (is_down && relay->is_listening)
        relay->is_listening = shutdown(relay->listener, SHUT_RD) != 0;
    if (!is_down && !relay->is_listening)
        relay->is_listening = listen(relay->listener, MOST_LINKS) == 0;
    while (is_down && relay->link_count)
        end_link(relay, 0, true);
}

static void forget_if_asked(Relay *relay) {
    if (!relay->should_forget)
        return;
    for (size_t i = 0; i < relay->link_count; i++)
        relay->links[i].is_silent = true;
    relay->should_forget = false;
}

static void step(Relay *relay) {
    follow_downtime(relay);
    forget_if_asked(relay);
    struct pollfd watched[2 * MOST_LINKS + 1];
    size_t count = 0;
    for (size_t i = 0; i < relay->link_count; i++) {
        const Link *link = &relay->links[i];
        watched[count++] = (struct pollfd){link->ends[CLIENT], POLLIN, 0};
        /* Not even the server's hanging up gets through a silent link. */
        watched[count++] = (struct pollfd){link->is_silent ? -1 : link->ends[SERVER], POLLIN, 0};
    }
    bool accepts = relay->is_listening && relay->link_count < MOST_LINKS;
    watched[count] = (struct pollfd){accepts ? relay->listener : -1, POLLIN, 0};
    if (poll(watched, count + 1, LOOK_INTERVAL_MS) <= 0)
        return;
    if (current_fault(relay, (Text){0}) == RELAY_FROZEN) {
        clock_sleep(LOOK_INTERVAL_MS * MILLISECOND);
        return;
    }
    /* From the back, since ending a link puts the last in its place. */
    for (size_t i = count / 2; i-- > 0;) {
        if (watched[2 * i + CLIENT].revents)
            pass_on(relay, i, CLIENT);
        else if (watched[2 * i + SERVER].revents)
            pass_on(relay, i, SERVER);
    }
    if (watched[count].revents)
        accept_link(relay);
}

static void *run(void *context) {
    Relay *relay = context;
    for (bool is_ending = false; !is_ending;) {
        step(relay);
        pthread_mutex_lock(&relay->lock);
        is_ending = relay->is_ending;
        pthread_mutex_unlock(&relay->lock);
    }
    return NULL;
}

Relay *relay_start(const char *server) {
    Relay *relay = memory_zeroed(sizeof *relay);
    pthread_mutex_init(&relay->lock, NULL);
    relay->server_port = (uint16_t)strtol(strrchr(server, ':') + 1, NULL, 10);
    relay->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    assert_true(relay->listener >= 0);
    for (bool is_bound = false; !is_bound;) {
        relay->port = (uint16_t)lasting_port();
        struct sockaddr_in address = loopback_at(relay->port);
        is_bound = bind(relay->listener, (struct sockaddr *)&address, sizeof address) == 0;
    }
    /* Or else connections that linger on the port would keep it from listening again. */
    int yes = 1;
    assert_int_equal(setsockopt(relay->listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes), 0);
    assert_int_equal(listen(relay->listener, MOST_LINKS), 0);
    relay->is_listening = true;
    assert_int_equal(pthread_create(&relay->thread, NULL, run, relay), 0);
    return relay;
}

void relay_free(Relay *relay) {
    pthread_mutex_lock(&relay->lock);
    relay->is_ending = true;
    pthread_mutex_unlock(&relay->lock);
    pthread_join(relay->thread, NULL);
    while (relay->link_count)
        end_link(relay, 0, true);
    close(relay->listener);
    pthread_mutex_destroy(&relay->lock);
    free(relay);
}

int relay_port(const Relay *relay) {
    return relay->port;
}

void relay_fail(Relay *relay, RelayFault fault, const char *trigger) {
    pthread_mutex_lock(&relay->lock);
    relay->fault = fault;
    relay->trigger = trigger;
    pthread_mutex_unlock(&relay->lock);
}

void relay_forget_connections(Relay *relay) {
    relay->should_forget = true;
    eventually(!relay->should_forget);
}

int relay_drops(Relay *relay) {
    return relay->drops;
}

bool relay_has_failed(Relay *relay) {
    return current_fault(relay, (Text){0}) != RELAY_SOUND;
}
