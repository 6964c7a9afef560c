// Lets Python load the opaque delegate, which has no entry points of an external delegate.

// This release's opaque delegate takes no options. But its runtime is made once, and with the first options given.
extern "C" TfLiteOpaqueDelegate* tflite_plugin_create_delegate(char** keys, char** values, size_t count, void (*report)(const char*)) {
    armnnOpaqueDelegate::ArmnnOpaqueDelegate first({keys, values, count, report});
    return TFL_TheStableDelegate.delegate_plugin->create(nullptr);
}

extern "C" void tflite_plugin_destroy_delegate(TfLiteOpaqueDelegate*) {}
