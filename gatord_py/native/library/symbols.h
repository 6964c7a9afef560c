// Replacing a function by its mangled name, and finding the one that it replaces.
#pragma once
#include <dlfcn.h>

#include "basics.h"

// The parts of a mangled name that depend on the size of a pointer.
#if __SIZEOF_POINTER__ == 8
#define SIZE_T "m"
#define UINT64 "m"
#define SECOND_BASE "_ZThn8_"
#else
#define SIZE_T "j"
#define UINT64 "y"
#define SECOND_BASE "_ZThn4_"
#endif

// Begins the definition of a function that the loader knows as `symbol`.
#define REPLACE(symbol, result, name, ...) \
    [[gnu::visibility("default")]] result name(__VA_ARGS__) asm(symbol); \
    result name(__VA_ARGS__)

// Calls Arm NN's own version of the replacement `name`.
#define CALL_ORIGINAL(symbol, name, inside_armnn, ...) ({ \
    static CachedOriginal cached; \
    reinterpret_cast<decltype(&name)>(cached.get(symbol, inside_armnn))(__VA_ARGS__); })

namespace {

// Arm NN's own function. RTLD_NEXT cannot see a libarmnn that Python loaded, so an address inside it finds it too.
void* original(const char* symbol, void* inside_armnn) {
    if (void* found = dlsym(RTLD_NEXT, symbol)) return found;
    Dl_info library;
    if (!dladdr(inside_armnn, &library)) return nullptr;
    void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlsym(handle, symbol) : nullptr;
}

template <class Function> bool find_original(Function& function, const char* symbol, void* inside_armnn) {
    function = reinterpret_cast<Function>(original(symbol, inside_armnn));
    return function != nullptr;
}

// The search is slow, so its first result is kept. A second copy of Arm NN in the process is searched each time.
struct CachedOriginal {
    void* function;
    void* found_from;

    void* get(const char* symbol, void* inside_armnn) {
        if (load(found_from) == inside_armnn) return function;
        void* found = original(symbol, inside_armnn);
        if (store_if_null(function, found)) store(found_from, inside_armnn);
        return found;
    }
};

// An address inside the library that defines this object's class.
void* vtable(void* object) { return *static_cast<void**>(object); }

}  // namespace
