// The connection of a profiling service that is really on, because the program or a variable switched it on.
//
// If the process has a ring, and no backend has counters, the service has nothing to add. The library then answers it in
// the server's place, so that the program is reported once. Either way the service is never shown a closed socket, which
// would kill the program.
#pragma once
#include "armnn.h"

namespace own_socket {

void take_over(const Armnn& armnn);  // as far as this build has the parts

bool backend_has_counters();
bool leads_to_another_server();  // one that takes no ring, and so needs the timeline from the service itself
bool is_copied_to_file();        // the program has asked Arm NN for that, so the service needs the timeline too

}  // namespace own_socket
