// The packets that have yet to be sent, and the few layouts of the protocol that this library needs to know.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "basics.h"

namespace {

enum Family { CONTROL = 0, TIMELINE = 1, COUNTERS = 3 };
constexpr int FAMILY_SHIFT = 26;
constexpr uint32_t METADATA_TYPE = 0;
constexpr uint32_t TIMELINE_MESSAGES_TYPE = TIMELINE << FAMILY_SHIFT | 1 << 16;
constexpr size_t LARGEST_PACKET = 4096;

struct Header {
    uint32_t type;
    uint32_t length;  // of the body that follows
};

Header header_of(const char* packet) {
    Header header;
    memcpy(&header, packet, sizeof header);
    return header;
}

struct Metadata {
    Header header;
    uint32_t magic, version, largest_body, pid;
    uint32_t info_offset;  // from the start of the body
    char rest[LARGEST_PACKET + 256];
};

// A packet that declares one label. Any reader of the protocol accepts that.
struct [[gnu::packed]] Notice {
    Header header{TIMELINE_MESSAGES_TYPE, 0};
    uint32_t declare_label = 0;
    uint64_t guid = 0xE761746F72642D70;
    uint32_t text_size = 0;  // with its NUL, but not its padding to whole words
    char text[104] = {};
};

// A ring of whole packets. A position counts bytes from the start of the stream.
struct Queue {
    static constexpr uint64_t CAPACITY = 16 << 20;

    char* memory;
    uint64_t origin;       // the position that lies at the start of `memory`
    uint64_t sent;         // the socket has taken everything before this
    uint64_t next_packet;  // the first packet of which nothing has been sent
    uint64_t written;

    void clear() { origin = sent = next_packet = written = 0; }
    uint64_t size() const { return written - sent; }
    size_t index(uint64_t position) const { return (position - origin) % CAPACITY; }
    bool fits(size_t bytes) const { return size() + bytes <= CAPACITY; }

    // What can be sent in one piece.
    const char* front() const { return memory + index(sent); }
    size_t front_size() const { return least(size(), CAPACITY - index(sent)); }

    void append(const void* packet, size_t bytes) {
        if (size() == 0) origin = written;  // so that the far pages are touched only by a backlog
        size_t before_wrap = least<size_t>(bytes, CAPACITY - index(written));
        memcpy(memory + index(written), packet, before_wrap);
        memcpy(memory, static_cast<const char*>(packet) + before_wrap, bytes - before_wrap);
        written += bytes;
    }

    template <class... Values> void append_notice(const char* format, Values... values) {
        Notice notice;
        int length = snprintf(notice.text, sizeof notice.text, format, static_cast<unsigned long long>(values)...);
        notice.text_size = length + 1;
        size_t bytes = sizeof notice - sizeof notice.text + (notice.text_size + 3) / 4 * 4;
        notice.header.length = bytes - sizeof(Header);
        if (fits(bytes)) append(&notice, bytes);
    }

    void mark_sent(size_t bytes) {
        sent += bytes;
        while (next_packet < sent) {
            char header[sizeof(Header)];
            for (size_t at = 0; at < sizeof header; ++at) {
                header[at] = memory[index(next_packet + at)];
            }
            next_packet += sizeof(Header) + header_of(header).length;
        }
    }

    // Keeps only the rest of a packet that is partly sent. Returns how many bytes went.
    uint64_t discard_unsent_packets() {
        uint64_t bytes = written - next_packet;
        written = next_packet;
        return bytes;
    }
};

}  // namespace
