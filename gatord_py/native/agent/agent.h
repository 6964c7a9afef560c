// The agent is the part of gatord-py that runs on a board. It carries bytes between its standard input and output
// and the board's sockets, rings, processes and files. What to carry, and what the bytes mean, is for Python to say.
// It is one thread around one poll, in main.c.
#pragma once
#include "frames.h"
#include "system.h"

enum { LARGEST_BODY = 1 << 20, MOST_CHANNELS = 300 };

// queue.c: frames on their way out. Most wait for a moment, so that the link is woken seldom.
extern char scratch[LARGEST_BODY];  // for whoever is putting a body together
extern bool link_is_open;
void send_greeting(void);
void send_frame(enum kind kind, uint32_t channel, const void* body, size_t size);
void send_done(uint32_t channel, int32_t result);
void send_soon(void);
bool queue_is_full(void);        // what can wait or be dropped should be
bool queue_has_reserve(void);    // there is room for one more DATA frame, even so
int64_t queue_due(void);
void write_queue(void);
void close_link(void);

// channels.c: the descriptors that are read, and what is done with their bytes.
enum role { UNUSED, LISTENER, CLIENT, RING_OFFER, RING, PROCESS_INPUT, PROCESS_OUTPUT };

struct packet_place {
    uint8_t header[8];
    uint32_t header_filled, body_left;
    bool dropping, order_known, big_endian;
};

struct channel {
    enum role role;
    enum manner manner;
    uint32_t number, pid, reads;
    int file;
    bool paused, draining, must_stay_open;
    int64_t began;
    uint64_t dropped;
    uint8_t farewell[32], farewell_length;
    struct packet_place packet;
};

extern struct channel channels[MOST_CHANNELS];
struct channel* new_channel(enum role role, uint32_t number, int file);
struct channel* find_channel(uint32_t number);
bool has_room(const struct channel* channel);
bool wants_reading(const struct channel* channel);
bool read_channel(struct channel* channel);  // true if there may be more
void write_channel(struct channel* channel, const char* data, size_t size);
void let_go(struct channel* channel);
void end_channel(struct channel* channel);
void collect_channels(void);

// listeners.c
int start_listening(uint32_t number, const struct listen* request, size_t farewell_length);
bool accept_client(struct channel* listener);

// rings.c
void take_ring(struct channel* offer);
void answer_doorbell(struct channel* channel);
void read_ring(struct channel* channel, bool is_last);  // which may end the channel
void write_ring(struct channel* channel, const char* commands, size_t size);
void unmap_ring(struct channel* channel);
int64_t rings_due(void);
void read_rings(void);

// processes.c
int start_process(uint32_t number, const struct start* request, char* strings, size_t size);
int signal_process(const struct signal* request);  // returns how many there were
int signal_everything(int number);
void reap_processes(void);

// files.c
void read_files(uint32_t number, const struct read* request, const char* patterns, size_t size);
void stop_watching(uint32_t number);
void read_watched_files(bool due_or_not);
int64_t files_due(void);
void for_each_name(const char* folder, void (*visit)(const char* name, void* context), void* context);
