// Abstract sockets, and who connects to them.
#include "agent.h"

enum { AF_UNIX = 1, SOCK_STREAM = 1, SOL_SOCKET = 1, SO_PEERCRED = 17, BACKLOG = 1024 };
// The rest are kept for listeners, and for processes' input and output.
enum { MOST_CLIENTS = 256 };

static uint32_t next_client_number = 1u << 31;

int start_listening(uint32_t number, const struct listen* request, size_t farewell_length) {
    struct {
        uint16_t family;
        char name[sizeof request->name];
    } address = {AF_UNIX};
    memcpy(address.name, request->name, sizeof address.name);
    int file = sys(socket, AF_UNIX, SOCK_STREAM | O_CLOEXEC | O_NONBLOCK, 0);
    if (file < 0) return file;
    long result = sys(bind, file, &address, sizeof address.family + request->name_length);
    if (result == 0) result = sys(listen, file, BACKLOG);
    struct channel* listener = result == 0 ? new_channel(LISTENER, number, file) : NULL;
    if (!listener) {
        sys(close, file);
        return result ? result : -EMFILE;
    }
    listener->manner = request->manner;
    listener->farewell_length = MIN(farewell_length, sizeof listener->farewell);
    memcpy(listener->farewell, request + 1, listener->farewell_length);
    return 0;
}

static bool has_place_for_client(void) {
    size_t used = 0;
    for (const struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) used += each->role != UNUSED;
    return used < MOST_CLIENTS;
}

// With no room, newcomers wait unharmed in the kernel's queue until a channel ends.
static bool stop_accepting(struct channel* listener) {
    uint64_t one = 1;
    if (!listener->reads++) send_frame(DROPPED, listener->number, &one, sizeof one);
    listener->paused = true;
    return false;
}

bool accept_client(struct channel* listener) {
    if (!has_place_for_client()) return stop_accepting(listener);
    int file = sys(accept4, listener->file, NULL, NULL, O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return file == -EAGAIN ? false : stop_accepting(listener);
    struct {
        uint32_t pid, user, group;
    } peer = {0};
    uint32_t size = sizeof peer;
    sys(getsockopt, file, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    struct channel* client = new_channel(listener->manner == AS_RINGS ? RING_OFFER : CLIENT, next_client_number, file);
    next_client_number = (next_client_number + 1) | 1u << 31;
    client->manner = listener->manner;
    client->pid = peer.pid;
    client->must_stay_open = listener->manner == AS_PACKETS;
    client->farewell_length = listener->farewell_length;
    memcpy(client->farewell, listener->farewell, sizeof client->farewell);
    // Its files go first, so that Python knows the process from the start, however short its life.
    read_watched_files(true);
    struct opened opened = {listener->number, peer.pid};
    send_frame(OPENED, client->number, &opened, sizeof opened);
    send_soon();
    return true;
}
