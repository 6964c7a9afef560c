// Stands in for TFLite's headers on finding delegates by name, which Debian's package lacks.
#pragma once
#include <tensorflow/lite/c/common.h>

#include <memory>

#define TFL_STABLE_DELEGATE_ABI_VERSION "1.0.0"

struct TfLiteOpaqueDelegatePlugin {
    TfLiteOpaqueDelegate* (*create)(const void* settings);
    void (*destroy)(TfLiteOpaqueDelegate*);
    int (*error)(TfLiteOpaqueDelegate*);
};

struct TfLiteStableDelegate {
    const char *abi_version, *name, *version;
    const TfLiteOpaqueDelegatePlugin* delegate_plugin;
};

namespace tflite {
struct TFLiteSettings {};

namespace delegates {
using TfLiteDelegatePtr = std::unique_ptr<TfLiteDelegate, void (*)(TfLiteDelegate*)>;

struct DelegatePluginInterface {
    virtual TfLiteDelegatePtr Create() = 0;
    virtual int GetDelegateErrno(TfLiteDelegate*) = 0;
};

struct DelegatePluginRegistry {
    struct Register {
        template <class Maker> Register(const char*, Maker) {}
    };
};
}  // namespace delegates
}  // namespace tflite
