// Preloaded, it springs in one call of `cosf`, which TFLite's COS makes, or of `tanhf`, which CpuRef's TANH makes.
// TRAP is the function, the number of the call, and for how many seconds to sleep. Unless that is positive, it then aborts.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static float called(const char* function, float value) {
    static int calls;
    char wanted[16];
    int call, seconds;
    if (sscanf(getenv("TRAP"), "%15s %d %d", wanted, &call, &seconds) != 3 || strcmp(wanted, function)) return value;
    if (++calls != call) return value;
    sleep(abs(seconds));
    if (seconds <= 0) abort();
    return value;
}

float cosf(float value) { return called("cosf", value); }
float tanhf(float value) { return called("tanhf", value); }
