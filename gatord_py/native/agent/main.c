// The loop: take Python's requests, read what is ready, send what is due. When the link ends, leave nothing behind.
#include "agent.h"

static const int64_t GRACE = 3 * SECOND, ENDING_PERIOD = 20 * MILLISECOND;

static char requests[sizeof(struct header) + LARGEST_BODY];
static size_t requests_filled;
static int64_t last_heard, patience = 60 * SECOND;
static int signals;

static void answer_ping(uint32_t number, uint32_t patience_seconds) {
    patience = patience_seconds * SECOND;
    struct clocks clocks = {read_clock(CLOCK_MONOTONIC), read_clock(CLOCK_MONOTONIC_RAW), read_clock(CLOCK_BOOTTIME)};
    send_frame(CLOCKS, number, &clocks, sizeof clocks);
    send_soon();
}

// Python is the user's own program, and of this agent's release, so its requests are trusted.
static void obey(const struct header* header, char* body) {
    uint32_t number = header->channel, size = header->length, word = 0;
    struct channel* channel = find_channel(number);
    memcpy(&word, body, MIN(size, sizeof word));
    switch (header->kind) {
    case PING: return answer_ping(number, word);
    case LISTEN: return send_done(number, start_listening(number, (void*)body, size - sizeof(struct listen)));
    case START:
        return send_done(number, start_process(number, (void*)body, body + sizeof(struct start), size - sizeof(struct start)));
    case SIGNAL: return send_done(number, signal_process((void*)body));
    case READ: return read_files(number, (void*)body, body + sizeof(struct read), size - sizeof(struct read));
    case COLLECT: collect_channels(); return send_done(number, 0);
    }
    if (header->kind == CLOSE) stop_watching(number);
    if (!channel || channel->draining) return;  // it has just ended
    switch (header->kind) {
    case DATA: return write_channel(channel, body, size);
    case CLOSE: return let_go(channel);
    case PAUSE: channel->paused = word; return;
    case RELEASE: channel->must_stay_open = false; return;
    }
}

// It reads no further than the end of one request, so each begins at the start of the buffer.
static void take_requests(void) {
    const struct header* header = (void*)requests;
    size_t wanted = sizeof *header + (requests_filled < sizeof *header ? 0 : header->length);
    long size = wanted <= sizeof requests ? sys(read, STANDARD_INPUT, requests + requests_filled, wanted - requests_filled) : 0;
    if (size == -EAGAIN) return;
    if (size <= 0) return close_link();
    requests_filled += size;
    if (requests_filled >= sizeof *header && requests_filled == sizeof *header + header->length) {
        obey(header, requests + sizeof *header);
        requests_filled = 0;
    }
    last_heard = read_clock(CLOCK_MONOTONIC);
}

static void take_signal(void) {
    uint32_t information[32];
    if (sys(read, signals, information, sizeof information) <= 0) return;
    if (information[0] == SIGCHLD) reap_processes();
    else if (information[0] != SIGPIPE) close_link();
}

// Waits for one thing to do, or until the time, and does what can be done.
static void take_turn(int64_t until) {
    enum { SIGNALS, INPUT, OUTPUT, FIRST_CHANNEL };
    static struct pollfd files[FIRST_CHANNEL + MOST_CHANNELS];
    static struct channel* polled[FIRST_CHANNEL + MOST_CHANNELS];
    int64_t now = read_clock(CLOCK_MONOTONIC);
    bool sending = queue_due() <= now;
    files[SIGNALS] = (struct pollfd){signals, POLLIN};
    files[INPUT] = (struct pollfd){link_is_open ? STANDARD_INPUT : -1, POLLIN};
    files[OUTPUT] = (struct pollfd){sending ? STANDARD_OUTPUT : -1, POLLOUT};
    size_t count = FIRST_CHANNEL;
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        if (each->role == UNUSED || !wants_reading(each)) continue;
        polled[count] = each;
        files[count++] = (struct pollfd){each->file, POLLIN};
    }
    wait_for_files(files, count, MIN(until, sending ? NEVER : queue_due()) - now);
    for (size_t i = FIRST_CHANNEL; i < count; ++i)
        if (files[i].revents && wants_reading(polled[i])) read_channel(polled[i]);
    if (files[OUTPUT].revents && link_is_open) write_queue();
    if (files[INPUT].revents) take_requests();
    if (files[SIGNALS].revents) take_signal();
}

static void serve_link(void) {
    last_heard = read_clock(CLOCK_MONOTONIC);
    while (link_is_open) {
        int64_t files = files_due(), rings = rings_due(), gives_up = patience ? last_heard + patience : NEVER;
        take_turn(MIN(gives_up, MIN(files, rings)));
        int64_t now = read_clock(CLOCK_MONOTONIC);
        if (now >= files) read_watched_files(false);
        if (now >= rings) read_rings();
        if (patience && now >= last_heard + patience) close_link();
    }
}

// Their output is drained meanwhile, so that they end as they would on SIGTERM, and not by SIGPIPE.
static void end_processes(void) {
    int64_t deadline = read_clock(CLOCK_MONOTONIC) + GRACE, now;
    int left = signal_everything(SIGTERM);
    signal_everything(SIGCONT);
    while (left && (now = read_clock(CLOCK_MONOTONIC)) < deadline + GRACE) {
        for (int64_t next = now + ENDING_PERIOD; read_clock(CLOCK_MONOTONIC) < next;) take_turn(next);
        left = signal_everything(now < deadline ? 0 : SIGKILL);
    }
}

static bool has_clients_to_drain(void) {
    for (const struct channel* each = channels; each < channels + MOST_CHANNELS; ++each)
        if (each->role == CLIENT) return true;
    return false;
}

static void leave(void) {
    // Listeners go first, since they add the clients that were in the kernel's queue.
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each)
        if (each->role == LISTENER) let_go(each);
    for (struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) {
        if (each->role == PROCESS_OUTPUT) each->draining = true;
        else if (each->role != UNUSED) let_go(each);
    }
    end_processes();
    collect_channels();
    // The login can end only once the agent has, so a copy of it stays to drain.
    if (!has_clients_to_drain() || fork_process() > 0) return;
    sys(setsid, 0);
    sys(chdir, "/");
    for (int file = STANDARD_INPUT; file <= STANDARD_ERROR; ++file) sys(close, file);
    while (has_clients_to_drain()) take_turn(NEVER);
}

static void say_hello(void) {
    *(struct hello*)scratch = (struct hello){sys(getpid, 0), page_bytes, ticks_a_second};
    size_t size = sizeof(struct hello);
    for (char** each = environment; *each && size + strlen(*each) < sizeof scratch; size += strlen(*each++) + 1)
        memcpy(scratch + size, *each, strlen(*each) + 1);
    send_greeting();
    send_frame(HELLO, 0, scratch, size);
    send_soon();
}

int agent_main(void) {
    enum { SIG_BLOCK = 0, PR_SET_CHILD_SUBREAPER = 36 };
    static const uint64_t default_action[4];
    uint64_t taken = 1 << (SIGHUP - 1) | 1 << (SIGINT - 1) | 1 << (SIGPIPE - 1) | 1 << (SIGTERM - 1) | 1 << (SIGCHLD - 1);
    sys(rt_sigaction, SIGCHLD, default_action, NULL, sizeof taken);
    sys(rt_sigprocmask, SIG_BLOCK, &taken, NULL, sizeof taken);
    signals = sys(signalfd4, -1, &taken, sizeof taken, O_CLOEXEC | O_NONBLOCK);
    sys(prctl, PR_SET_CHILD_SUBREAPER, 1);
    sys(fcntl, STANDARD_OUTPUT, F_SETFL, O_NONBLOCK);
    sys(fcntl, STANDARD_OUTPUT, F_SETPIPE_SZ, LARGEST_BODY);  // so that a batch is one write
    say_hello();
    serve_link();
    leave();
    return 0;
}
