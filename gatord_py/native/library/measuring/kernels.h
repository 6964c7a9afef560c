// Timing the Compute Library's kernels. Nothing of it is interposed, so it does not matter how it was linked. Each
// `take_over` changes nothing unless it finds all that it needs, and nothing more once it has.
#pragma once
#include "parts.h"

inline bool kernels_declined() { return variable_is("GATORD_PY_PRELOAD_KERNELS", "0"); }

namespace cpu_kernels {

void take_over();

}  // namespace cpu_kernels

namespace gpu_kernels {

void take_over();

// A kernel's part holds its OpenCL event until one of these is called. Neither waits.
bool read_events(Parts& parts);  // false if the GPU has not finished
void release_events(Parts& parts);

}  // namespace gpu_kernels
