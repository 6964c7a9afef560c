// Arm NN asks its ProfilingService whether the timeline is on, and for a writer. The library answers both questions, and
// leaves the service itself as the program set it. So Arm NN starts no thread, opens no socket and fills no buffer.
#pragma once
#include "armnn.h"

namespace service {

bool find(const Armnn& armnn);  // all that is needed; it changes nothing
void take_over();
void runtime_created(void* runtime);

}  // namespace service
