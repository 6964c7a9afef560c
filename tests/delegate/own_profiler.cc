// A delegate that gives each subgraph a profiler, as a program with one of its own does.
#include <tensorflow/lite/c/common.h>
#include <tensorflow/lite/core/api/profiler.h>

#include <cstdio>

static struct : tflite::Profiler {
    uint32_t BeginEvent(const char*, EventType, int64_t, int64_t) override { return 0; }
    void EndEvent(uint32_t) override {}
    void AddEvent(const char* tag, EventType, uint64_t, int64_t, int64_t) override { printf("own profiler: %s\n", tag); }
} profiler;

extern "C" TfLiteDelegate* tflite_plugin_create_delegate() {
    static TfLiteDelegate delegate;
    delegate.Prepare = [](TfLiteContext* context, TfLiteDelegate*) { return context->profiler = &profiler, kTfLiteOk; };
    return &delegate;
}

extern "C" void tflite_plugin_destroy_delegate() {}
