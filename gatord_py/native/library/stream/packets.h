// Writing packets of Arm NN's protocol, and the timeline messages in them.
#pragma once
#include "../basics.h"

constexpr uint32_t packet_type(uint32_t family, uint32_t id) { return family << 26 | id << 16; }

enum PacketType : uint32_t {
    METADATA = packet_type(0, 0),
    ACKNOWLEDGEMENT = packet_type(0, 1),
    COUNTER_DIRECTORY = packet_type(0, 2),
    REQUEST_DIRECTORY = packet_type(0, 3),
    COUNTER_SELECTION = packet_type(0, 4),
    ACTIVATE_TIMELINE = packet_type(0, 6),
    DEACTIVATE_TIMELINE = packet_type(0, 7),
    TIMELINE_DIRECTORY = packet_type(1, 0),
    TIMELINE_MESSAGES = packet_type(1, 1),
    COUNTER_SAMPLE = packet_type(3, 0),
};

struct PacketHeader {
    uint32_t type;
    uint32_t length;  // of the body that follows
};

enum LinkKind : uint32_t { RETENTION_LINK, EXECUTION_LINK, DATA_LINK, LABEL_LINK };

enum MessageId : uint32_t { LABEL, ENTITY, EVENT_CLASS, LINK, EVENT };
constexpr uint32_t LABEL_BYTES = 16 /* and its text */, ENTITY_BYTES = 12, LINK_BYTES = 40, EVENT_BYTES = 24;

constexpr size_t LONGEST_LABEL = 2047;

// With its NUL, and padded to whole words.
constexpr size_t padded(size_t text_size) { return (text_size + 4) & ~size_t(3); }

// `Sink::room_for_message(bytes)` gives the place for the next message, or null if it is to be left out.
template <class Sink> struct MessageWriter {
    void label(uint64_t guid, const char* text, size_t size) {
        size = least(size, LONGEST_LABEL);
        if (char* rest = write(padded(size), LABEL, guid, uint32_t(size + 1))) {
            memset(rest + size, 0, padded(size) - size);
            memcpy(rest, text, size);
        }
    }
    void label(uint64_t guid, const char* text) { label(guid, text, strlen(text)); }
    void entity(uint64_t guid) { write(0, ENTITY, guid); }
    void event_class(uint64_t guid, uint64_t name) { write(0, EVENT_CLASS, guid, name); }
    void link(uint32_t kind, uint64_t guid, uint64_t head, uint64_t tail, uint64_t attribute) {
        write(0, LINK, kind, guid, head, tail, attribute);
    }
    void event(uint64_t time, int thread, uint64_t guid) { write(0, EVENT, time, thread, guid); }

private:
    // Returns the place of the `spare` bytes that follow the fields.
    template <class... Fields> char* write(size_t spare, Fields... fields) {
        char* place = static_cast<Sink*>(this)->room_for_message((sizeof fields + ...) + spare);
        if (place) ((memcpy(place, &fields, sizeof fields), place += sizeof fields), ...);
        return place;
    }
};

// Whole packets, in memory of their own.
class Packets : public MessageWriter<Packets> {
public:
    Packets() = default;
    Packets(const Packets&) = delete;
    // In the caller's memory, for where `malloc` is not safe.
    Packets(char* space, size_t size) : bytes(space), capacity(size), borrowed(true) {}
    ~Packets() {
        if (!borrowed) free(bytes);
    }

    const char* data() const { return bytes; }
    size_t size() const { return used; }
    bool whole() const { return !out_of_memory; }
    bool is_one_packet() const { return used && !last_packet; }
    void clear() { used = 0, in_messages = out_of_memory = false; }

    void packet(uint32_t type, const void* body, size_t size) {
        begin_packet(type);
        add(body, size);
    }

    // A packet can be put together from parts.
    void begin_packet(uint32_t type);
    void add(const void* part, size_t size);
    template <class... Fields> void add_fields(Fields... fields) { (add(&fields, sizeof fields), ...); }
    void add_string(const char* text);

    char* room_for_message(size_t size);

private:
    char* grow(size_t size);
    char* grow_packet(size_t size);

    char* bytes = nullptr;
    size_t used = 0, capacity = 0;
    bool borrowed = false;
    size_t last_packet = 0;  // where its header is
    bool in_messages = false, out_of_memory = false;
};
