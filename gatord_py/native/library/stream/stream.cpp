#include "stream.h"

#include <stdio.h>

#include "../armnn/descriptions.h"
#include "../measuring/kernels.h"
#include "counters.h"
#include "opening.h"
#include "repeats.h"
#include "shared_ring.h"

// What `pthread_atfork` calls. That one is not in an old C library itself.
extern "C" int __register_atfork(void (*before)(), void (*in_parent)(), void (*in_child)(), void* library);
extern "C" [[gnu::weak]] int on_exit(void (*handler)(int status, void*), void*);  // only glibc has it
extern "C" int __cxa_atexit(void (*handler)(void*), void*, void* library);

namespace stream {
namespace {

constexpr uint64_t LOOK_EVERY = 250 * MS;
constexpr int MOST_COMMANDS_AT_ONCE = RING_COMMAND_BYTES / sizeof(PacketHeader);
constexpr const char* TIMELINE_VARIABLE = "GATORD_PY_PRELOAD_TIMELINE";

const char* armnn_software;  // null until Arm NN is reached
const char* limit_reached;
bool timeline_wanted_by_program;
bool has_inferred;
uint32_t rings_made;
uint64_t next_look;

// Of the present ring.
bool timeline_on, timeline_announced, timeline_commanded;
unsigned long long dropped_inferences, announced_drops;

void add_notice(Packets& packets, const char* kind, const char* detail) {
    char text[256];
    snprintf(text, sizeof text, "gatord-py %s%s", kind, detail);
    packets.label(NOTICE_GUID, text);
}

void add_drop_notice(Packets& packets) {
    char number[24];
    snprintf(number, sizeof number, "%llu", dropped_inferences);
    add_notice(packets, "dropped inferences=", number);
}

bool append(const Packets& packets) {
    if (!ring.attached || !packets.whole() || ring.room() < packets.size()) return false;
    ring.append(packets.data(), packets.size());
    ring.publish();
    return true;
}

void append_ending_now(const Packets& inference) {
    constexpr size_t AFTER_TIME = 12 + LINK_BYTES;  // the event's thread and GUID, and the link
    size_t rest = inference.size() - AFTER_TIME;
    ring.append(inference.data(), rest - sizeof(uint64_t));
    uint64_t end = now();
    ring.append(&end, sizeof end);
    ring.append(inference.data() + rest, AFTER_TIME);
}

// Sends what must come before the next inference. False if there is no room for it.
bool catch_up() {
    if (!timeline_announced) {
        Packets packets;
        add_timeline_directory(packets);
        well_known.declare(packets);
        if (!append(packets)) return false;
        timeline_announced = true;
    }
    return descriptions::send_unsent();
}

void switch_timeline(bool on) {
    timeline_announced = timeline_announced && on;
    timeline_on = on;
    if (on) catch_up();
}

void open_stream() {
    store(rings_made, rings_made + 1);
    dropped_inferences = announced_drops = 0;
    timeline_announced = timeline_commanded = false;
    descriptions::mark_unsent();

    Packets opening, ending;
    add_metadata(opening, armnn_software ? armnn_software : "gatord-py");
    add_counter_directory(opening, armnn_software);
    if (armnn_software) counters::restart(opening);
    if (limit_reached) add_notice(opening, "limit ", limit_reached);
    if (kernels_declined()) add_notice(opening, "no kernels", "");
    if (has_inferred) add_notice(opening, "joined late", "");
    append(opening);
    add_notice(ending, "ended", "");
    ring.lane(ENDED_LANE).hold(ending, RING_DUE_WHEN_ENDED);
    bool as_program = variable_is(TIMELINE_VARIABLE, "keep");
    switch_timeline(as_program ? timeline_wanted_by_program : !variable_is(TIMELINE_VARIABLE, "off"));
}

void obey_commands() {
    PacketHeader command;
    char body[RING_COMMAND_BYTES];
    for (int count = 0; count < MOST_COMMANDS_AT_ONCE && ring.next_command(command, body); ++count) {
        Packets answer;
        if (command.type == REQUEST_DIRECTORY) {
            add_counter_directory(answer, armnn_software);
            add_timeline_directory(answer);
        } else if (command.type == COUNTER_SELECTION) {
            counters::select(body, command.length, answer);
        } else if (command.type == ACTIVATE_TIMELINE || command.type == DEACTIVATE_TIMELINE) {
            timeline_commanded = true;
            switch_timeline(command.type == ACTIVATE_TIMELINE);
        }
        append(answer);
    }
}

// The lock is held across a fork, so that the child finds everything whole, and inherits no descriptor of ours.
THREAD_LOCAL bool locked_for_fork;

void before_fork() { locked_for_fork = Lock::take(); }

void after_fork_in_parent() {
    if (locked_for_fork) Lock::release();
}

// The child makes a ring of its own if it ever infers.
void after_fork_in_child() {
    KeepErrno keep_errno;
    known_thread_id = 0;
    ring.leave_to_parent();
    store(rings_made, rings_made + 1);
    next_look = 0;
    has_inferred = false;
    after_fork_in_parent();
}

// So a program that is done can be told from one that died. It is registered first, and so runs last.
void exiting(int status, void*) { announce_exit(status); }

[[gnu::constructor]] void watch_forks_and_exit() {
    if (!on_exit || on_exit(exiting, nullptr)) __cxa_atexit([](void*) { exiting(0, nullptr); }, nullptr, nullptr);
    __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, nullptr);
}

}  // namespace

void announce_exit(int status) {
    if (load(ring.owner) != getpid()) return;  // a child of `vfork` has its parent's memory
    Lock lock(10 * MS);                        // the thread that has it may never run again
    if (!lock || !ring.attached) return;
    char number[8], space[256];
    snprintf(number, sizeof number, "%d", status & 0xFF);
    Packets ending(space, sizeof space);
    add_notice(ending, "exited status=", number);
    add_notice(ending, "ended", "");
    ring.lane(ENDED_LANE).hold(ending, RING_DUE_WHEN_ENDED);
}

namespace locked {

void armnn_reached(const char* software, clockid_t clock, const WellKnown& guids) {
    armnn_software = software;
    store(stream_clock, clock);
    well_known = guids;
    ring.attached = false;  // a stream that has begun has another clock and other GUIDs
}

void program_wants_timeline() {
    timeline_wanted_by_program = true;
    if (ring.attached && !timeline_commanded && variable_is(TIMELINE_VARIABLE, "keep")) switch_timeline(true);
}

void look_for_reader() {
    next_look = now() + LOOK_EVERY;
    ring.check_reader();
    if (!ring.attached && ring.offer()) open_stream();
}

bool recording() {
    if (now() >= next_look) look_for_reader();
    if (!ring.attached) return false;
    obey_commands();
    return timeline_on;
}

bool records_inference() {
    bool wanted = recording();
    has_inferred = true;
    return wanted;
}

bool has_room_for(size_t bytes) {
    if (!ring.attached || (timeline_on && !catch_up()) || ring.room() < bytes) return false;
    if (announced_drops == dropped_inferences) return true;
    Packets notice;
    add_drop_notice(notice);
    if (ring.room() < notice.size() + bytes || !append(notice)) return false;
    announced_drops = dropped_inferences;
    ring.lane(DROPS_LANE).restart();
    return true;
}

bool send(const Packets& packets) { return has_room_for(packets.size()) && append(packets); }

// The notice waits in a lane until there is room for it, so that the drop is known even if nothing follows.
void count_drop() {
    if (!ring.attached) return;
    ++dropped_inferences;
    Packets notice;
    add_drop_notice(notice);
    ring.lane(DROPS_LANE).hold(notice, RING_DUE_AT_LAST_READ);
}

void report_limit(const char* what) {
    if (limit_reached == what) return;
    limit_reached = what;
    Packets notice;
    add_notice(notice, "limit ", what);
    append(notice);
}

}  // namespace locked

bool recording() {
    Lock lock;
    return lock && locked::recording();
}

bool records_inference() {
    Lock lock;
    return lock && locked::records_inference();
}

uint32_t generation() { return load(rings_made); }

bool send(const Packets& packets) {
    Lock lock;
    return lock && locked::send(packets);
}

bool send_inference(uint64_t network, const Packets& before, const Packets& inference) {
    Lock lock;
    if (!lock) return false;
    if (!inference.whole() || !locked::has_room_for(before.size() + inference.size()) || !append(before)) {
        locked::count_drop();
        return false;
    }
    const char* messages = inference.data() + sizeof(PacketHeader);
    size_t size = inference.size() - sizeof(PacketHeader);
    if (!inference.is_one_packet() || !repeats::append(network, messages, size, repeats::End::NOW)) {
        append_ending_now(inference);
    }
    ring.publish();
    return true;
}

void keep(uint64_t key, const Packets& description) {
    Lock lock;
    if (!lock) return;
    if (!descriptions::keep(key, description)) locked::report_limit("there was no memory to describe a network");
    if (locked::recording()) catch_up();
}

void forget(uint64_t key) {
    if (Lock lock; lock) descriptions::forget(key);
}

uint64_t label(const char* text) {
    uint64_t guid = guid_of_text(text);
    if (Lock lock; lock && !descriptions::is_kept(guid)) {
        Packets declaration;
        declaration.label(guid, text);
        descriptions::keep(guid, declaration);
    }
    return guid;
}

}  // namespace stream
