// What a reader must know before it can understand an inference. It is kept for as long as it holds, so that a reader who
// comes late gets it too. Use all this under the lock.
#pragma once
#include "../stream/packets.h"

namespace descriptions {

bool keep(uint64_t key, const Packets& packets);  // false if there is no memory
bool is_kept(uint64_t key);
bool forget(uint64_t key);  // false if it was not kept

void mark_unsent();
bool send_unsent();  // in order; false if the ring has no room for them all

}  // namespace descriptions
