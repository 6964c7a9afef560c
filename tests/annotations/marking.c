// marking FRAMES MS: a thread named `resizer` burns MS of CPU in each frame, and marks that as gator's library would.
#define _GNU_SOURCE
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static int frames, milliseconds;

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int connect_to(const char* name) {
    struct sockaddr_un address = {AF_UNIX};
    strcpy(address.sun_path + 1, name);
    int file = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(file, (void*)&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)) == 0) return file;
    puts("not connected");
    exit(0);
}

static int connect_thread(void) {
    int file = connect_to("streamline-annotate");
    char opening[20] = "ANNOTATE 5\n";
    memcpy(opening + 11, (uint32_t[]){gettid(), getpid()}, 8);
    send(file, opening, sizeof opening, MSG_NOSIGNAL);
    return file;
}

// Kind 1 is a text on channel 0, and kind 6 a marker. A number may be padded.
static void mark(int file, char kind, const char* text) {
    char message[64] = {kind};
    int64_t time = read_clock(CLOCK_MONOTONIC_RAW);
    for (int at = 0; at < 9; ++at) message[5 + at] = (time >> 7 * at & 0x7f) | (at < 8) << 7;
    char* end = stpcpy(message + 14 + (kind == 1), text);
    message[1] = end - message - 5;
    send(file, message, end - message, MSG_NOSIGNAL);
}

void shrink_picture(void) {
    int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000LL;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int step = 0; step < 50000; ++step) {}
}

static void* resize(void* unused) {
    pthread_setname_np(pthread_self(), "resizer");
    int file = connect_thread();
    for (int frame = 0; frame < frames; ++frame) {
        mark(file, 1, "resize");
        shrink_picture();
        mark(file, 1, "");
    }
    usleep(700000);  // so that it is sampled once more
    return unused;
}

int main(int count, char** arguments) {
    frames = atoi(arguments[1]), milliseconds = atoi(arguments[2]);
    connect_to("streamline-annotate-parent");
    mark(connect_thread(), 6, "ready");
    pthread_t thread;
    pthread_create(&thread, NULL, resize, NULL);
    pthread_join(thread, NULL);
}
