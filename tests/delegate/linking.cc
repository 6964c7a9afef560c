// Code that links Arm NN's delegate, as a C++ application does. `make` calls one of its two makers.
#include <cstddef>

extern "C" void* tflite_plugin_create_delegate(char** keys, char** values, size_t count, void (*)(const char*));

namespace armnnDelegate {
struct DelegateOptions {
    DelegateOptions(const char* const* keys, const char* const* values, size_t count, void (*)(const char*));
    ~DelegateOptions();
    void* own;
};
void* TfLiteArmnnDelegateCreate(DelegateOptions options);
}  // namespace armnnDelegate

extern "C" void* make(char** keys, char** values, size_t count) {
#ifdef AS_PLUGIN
    return tflite_plugin_create_delegate(keys, values, count, nullptr);
#else
    return armnnDelegate::TfLiteArmnnDelegateCreate({keys, values, count, nullptr});
#endif
}
