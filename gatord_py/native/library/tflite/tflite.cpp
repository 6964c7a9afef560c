// Where a TFLite application enters the library. A delegate is the only thing that TFLite shows its nodes to, so the
// library follows Arm NN's delegate, and is also a delegate itself that takes no node.
#include <dlfcn.h>
#include <link.h>

#include "../symbols.h"
#include "nodes.h"

using namespace tflite_watch;

namespace {

// An opaque delegate's `Prepare` has one more argument.
template <class... More> int prepare_watched(int (*original)(Context*, Delegate*, More...), Context* context, Delegate* delegate, More... more) {
    Subgraph* subgraph = begin_watching(context);
    if (subgraph) subgraph->offered_to_armnn = true;
    int status = original(context, delegate, more...);
    if (subgraph) finish_watching(*subgraph);
    return status;
}

int prepare_alone(Context* context, Delegate*) {
    if (Subgraph* subgraph = begin_watching(context)) finish_watching(*subgraph);
    return OK;
}

Delegate own_delegate = {nullptr, prepare_alone, nullptr, nullptr, nullptr, ALLOWS_DYNAMIC_TENSORS};

Delegate* watched(Delegate* made) {
    if (made && made->prepare) StandIns<prepare_watched<>, 4, int, Context*, Delegate*>::replace(made->prepare);
    else if (made && made->opaque && made->opaque->prepare)
        StandIns<prepare_watched<void*>, 4, int, Context*, Delegate*, void*>::replace(made->opaque->prepare);
    return made;
}

// `options` is a pointer in every release: an object with a destructor is passed as one.
Delegate* create_watched(const char* symbol, const void* caller, void* options) {
    auto create = reinterpret_cast<Delegate* (*)(void*)>(original(symbol, caller));
    return create ? watched(create(options)) : nullptr;
}

#define CREATE_CLASSIC "_ZN13armnnDelegate25TfLiteArmnnDelegateCreateENS_15DelegateOptionsE"

bool is_in_armnn_delegate(const void* function) {
    Dl_info own, maker;
    void* create = Library::holding(function).find(CREATE_CLASSIC);
    return create && dladdr(function, &own) && dladdr(create, &maker) && own.dli_fbase == maker.dli_fbase;
}

// Every external delegate has the same two names. So a program that links one would get ours, once that is preloaded.
void* linked_by(const void* caller, const char* symbol) {
    Dl_info found;
    link_map* library = nullptr;
    if (!dladdr1(caller, &found, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP)) return nullptr;
    if (*library->l_name) return Library::holding(caller).find(symbol);
    return Library{RTLD_NEXT}.find(symbol);
}

}  // namespace

#define WATCH_MAKER(name, symbol) \
    REPLACE(symbol, Delegate*, name, void* options) { return create_watched(symbol, __builtin_return_address(0), options); }

WATCH_MAKER(create_classic, CREATE_CLASSIC)
WATCH_MAKER(create_opaque_23_08, "_ZN19armnnOpaqueDelegate31TfLiteArmnnOpaqueDelegateCreateEPKv")
WATCH_MAKER(create_opaque, "_ZN19armnnOpaqueDelegate31TfLiteArmnnOpaqueDelegateCreateEN13armnnDelegate15DelegateOptionsE")

// For a program that links the library.
REPLACE("gatord_py_delegate", Delegate*, get_own_delegate) { return &own_delegate; }

#define CREATE_PLUGIN "tflite_plugin_create_delegate"
#define DESTROY_PLUGIN "tflite_plugin_destroy_delegate"

REPLACE(CREATE_PLUGIN, Delegate*, create_plugin, char** keys, char** values, size_t count, void* report_error) {
    const void* caller = __builtin_return_address(0);
    void* other = count ? original(CREATE_PLUGIN, caller) : linked_by(caller, CREATE_PLUGIN);  // ours has no options
    if (!other) return &own_delegate;
    Delegate* made = reinterpret_cast<decltype(&create_plugin)>(other)(keys, values, count, report_error);
    return is_in_armnn_delegate(other) ? watched(made) : made;  // a symbolic build did not call our maker
}

REPLACE(DESTROY_PLUGIN, void, destroy_plugin, Delegate* delegate) {
    void* other = delegate == &own_delegate ? nullptr : original(DESTROY_PLUGIN, __builtin_return_address(0));
    if (other) reinterpret_cast<decltype(&destroy_plugin)>(other)(delegate);
}
