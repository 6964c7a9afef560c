#include "packets.h"

#include "../../ring.h"

constexpr size_t FULL_PACKET = RING_LANE_BYTES - 2 * LONGEST_LABEL;  // the metadata promises no more than a lane

char* Packets::grow(size_t size) {
    if (used + size > capacity && !out_of_memory) {
        size_t wanted = 2 * (used + size) + 256;
        char* larger = borrowed ? nullptr : static_cast<char*>(realloc(bytes, wanted));
        out_of_memory = !larger;
        if (larger) bytes = larger, capacity = wanted;
    }
    if (out_of_memory) return nullptr;
    used += size;
    return bytes + used - size;
}

char* Packets::grow_packet(size_t size) {
    char* place = grow(size);
    uint32_t length = used - last_packet - sizeof(PacketHeader);
    if (place) memcpy(bytes + last_packet + sizeof(PacketHeader::type), &length, sizeof length);
    return place;
}

void Packets::begin_packet(uint32_t type) {
    PacketHeader header{type, 0};
    last_packet = used;
    in_messages = type == TIMELINE_MESSAGES;
    if (char* place = grow(sizeof header)) memcpy(place, &header, sizeof header);
}

void Packets::add(const void* part, size_t size) {
    if (char* place = size ? grow_packet(size) : nullptr) memcpy(place, part, size);
}

void Packets::add_string(const char* text) {
    size_t size = strlen(text);
    add_fields(uint32_t(size + 1));
    add(text, size);
    add("\0\0\0", padded(size) - size);
}

char* Packets::room_for_message(size_t size) {
    if (!in_messages || used - last_packet > FULL_PACKET) begin_packet(TIMELINE_MESSAGES);
    return grow_packet(size);
}
