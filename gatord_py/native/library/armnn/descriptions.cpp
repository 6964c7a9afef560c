#include "descriptions.h"

#include "../stream/shared_ring.h"

namespace descriptions {
namespace {

// Its packets follow it in memory.
struct Description {
    Description* next;
    uint64_t key;
    size_t size;
};

Description* first;
Description* first_unsent;

// The pointer to the one with this key, or the null that ends the list.
Description*& place_of(uint64_t key) {
    Description** place = &first;
    while (*place && (*place)->key != key) place = &(*place)->next;
    return *place;
}

}  // namespace

bool keep(uint64_t key, const Packets& packets) {
    forget(key);
    auto* kept = packets.whole() ? static_cast<Description*>(malloc(sizeof(Description) + packets.size())) : nullptr;
    if (!kept) return false;
    *kept = {nullptr, key, packets.size()};
    memcpy(kept + 1, packets.data(), packets.size());
    place_of(key) = kept;
    if (!first_unsent) first_unsent = kept;
    return true;
}

bool is_kept(uint64_t key) { return place_of(key); }

bool forget(uint64_t key) {
    Description*& place = place_of(key);
    Description* found = place;
    if (!found) return false;
    place = found->next;
    if (first_unsent == found) first_unsent = found->next;
    free(found);
    return true;
}

void mark_unsent() { first_unsent = first; }

bool send_unsent() {
    for (; first_unsent && ring.room() >= first_unsent->size; first_unsent = first_unsent->next) {
        ring.append(first_unsent + 1, first_unsent->size);
        ring.publish();
    }
    return !first_unsent;
}

}  // namespace descriptions
