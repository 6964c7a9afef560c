// Reading the files that Python names, once or again and again. Only the start of each is read.
#include "agent.h"

enum { MOST_WATCHES = 4, FILE_BYTES = 16384, PATH_BYTES = 4096 };

static struct watch {
    uint32_t number;  // 0 if this place is free
    struct read request;
    int64_t due;
    uint64_t skipped;
    size_t size;
    char patterns[16384];
} watches[MOST_WATCHES];

// The reading that is under way: the path so far, and how much of `scratch` has been filled.
static char path[PATH_BYTES];
static size_t filled;
static bool only_programs;

void for_each_name(const char* folder, void (*visit)(const char* name, void* context), void* context) {
    struct __attribute__((packed)) entry {
        uint64_t inode, next;
        uint16_t length;
        uint8_t type;
        char name[];
    };
    char entries[4096] __attribute__((aligned(8)));
    int file = open_file(folder, O_RDONLY | O_NONBLOCK);
    if (file < 0) return;
    for (long size; (size = sys(getdents64, file, entries, sizeof entries)) > 0;) {
        for (struct entry* each = (void*)entries; (char*)each < entries + size; each = (void*)((char*)each + each->length))
            if (each->name[0] != '.') visit(each->name, context);
    }
    sys(close, file);
}

static void add_file(size_t path_length) {
    enum { X_OK = 1 };
    char* contents = scratch + filled + sizeof(struct file) + path_length;
    if (contents + FILE_BYTES > scratch + sizeof scratch) return;
    if (only_programs && sys(faccessat, AT_FDCWD, path, X_OK) < 0) return;
    int file = open_file(path, O_RDONLY | O_NONBLOCK);
    if (file < 0 && !only_programs) return;  // a program may be one that can be run but not read
    // A file of /proc comes a page at a time, so only a read that nearly fills one can have more behind it.
    long length = 0, got;
    do length += (got = sys(read, file, contents + length, FILE_BYTES - length)) > 0 ? got : 0;
    while (got > 2048 && length < FILE_BYTES);
    sys(close, file);
    if (got == -EISDIR) return;
    *(struct file*)(scratch + filled) = (struct file){path_length, length};
    memcpy(contents - path_length, path, path_length);
    filled = contents - scratch + length;
}

static void expand(const char* pattern, size_t length);

struct wildcard {
    const char *start, *end;  // of the name's known beginning, in the pattern
    size_t folder_length;
};

static void expand_if_it_matches(const char* name, void* context) {
    const struct wildcard* wildcard = context;
    for (const char *wanted = wildcard->start, *found = name; wanted < wildcard->end; ++wanted, ++found)
        if (*wanted != *found) return;
    size_t length = strlen(name);
    memcpy(path + wildcard->folder_length, name, length);
    expand(wildcard->end + 1, wildcard->folder_length + length);
}

static bool is_first_of_its_process(const struct channel* client) {
    const struct channel* first = channels;
    while (first->role == UNUSED || first->draining || first->pid != client->pid) ++first;
    return first == client;
}

static bool is_watched(const struct channel* channel) { return channel->role != UNUSED && !channel->draining && channel->pid; }

// Adds each file whose path is the first `length` bytes of `path`, and then the pattern.
static void expand(const char* pattern, size_t length) {
    enum { LONGEST_NAME = 256 };
    const char* name = pattern;
    for (; *pattern && *pattern != ANY_ENDING && *pattern != EACH_CLIENT; ++pattern) {
        if (length + 2 * LONGEST_NAME >= PATH_BYTES) return;
        path[length++] = *pattern;
        if (*pattern == '/') name = pattern + 1;
    }
    if (length + 2 * LONGEST_NAME >= PATH_BYTES) return;
    if (*pattern == ANY_ENDING) {
        struct wildcard wildcard = {name, pattern, length - (pattern - name)};
        path[wildcard.folder_length] = 0;
        for_each_name(path, expand_if_it_matches, &wildcard);
    } else if (*pattern == EACH_CLIENT) {
        for (const struct channel* each = channels; each < channels + MOST_CHANNELS; ++each)
            if (is_watched(each) && is_first_of_its_process(each))
                expand(pattern + 1, length + write_number(path + length, each->pid));
    } else {
        path[length] = 0;
        add_file(length);
    }
}

static void send_files(uint32_t number, const struct read* request, const char* patterns, size_t size) {
    int64_t now = read_clock(CLOCK_MONOTONIC);
    memcpy(scratch, &now, filled = sizeof now);
    only_programs = request->only_programs;
    for (const char* each = patterns; each < patterns + size; each += strlen(each) + 1) expand(each, 0);
    send_frame(FILES, number, scratch, filled);
}

static struct watch* watch_numbered(uint32_t number) {
    for (struct watch* each = watches; each < watches + MOST_WATCHES; ++each)
        if (each->number == number) return each;
    return NULL;
}

void read_files(uint32_t number, const struct read* request, const char* patterns, size_t size) {
    if (!request->period_ms) {
        send_files(number, request, patterns, size);
        return send_soon();
    }
    // It takes the place of one with the same number, and keeps its time.
    struct watch* watch = watch_numbered(number);
    if (!watch && (watch = watch_numbered(0))) watch->due = watch->skipped = 0;
    if (!watch || size > sizeof watch->patterns) return;
    watch->number = number;
    watch->request = *request;
    memcpy(watch->patterns, patterns, watch->size = size);
}

void stop_watching(uint32_t number) {
    struct watch* watch = watch_numbered(number);
    if (watch) watch->number = 0;
}

void read_watched_files(bool due_or_not) {
    for (struct watch* each = watches; each < watches + MOST_WATCHES; ++each) {
        int64_t now = read_clock(CLOCK_MONOTONIC);
        if (!each->number || (!due_or_not && now < each->due)) continue;
        int64_t cpu_before = read_clock(CLOCK_THREAD_CPU);
        if (queue_is_full()) ++each->skipped;
        else send_files(each->number, &each->request, each->patterns, each->size);
        if (each->skipped && !queue_is_full()) {
            send_frame(DROPPED, each->number, &each->skipped, sizeof each->skipped);
            each->skipped = 0;
        }
        int64_t rest = (read_clock(CLOCK_THREAD_CPU) - cpu_before) * each->request.rest_factor;
        int64_t period = each->request.period_ms * MILLISECOND;
        each->due = now + (rest > period ? rest : period);
    }
}

int64_t files_due(void) {
    bool has_client = false;
    for (const struct channel* each = channels; each < channels + MOST_CHANNELS; ++each) has_client |= is_watched(each);
    int64_t due = NEVER;
    for (const struct watch* each = watches; has_client && each < watches + MOST_WATCHES; ++each)
        if (each->number) due = MIN(due, each->due);
    return due;
}
